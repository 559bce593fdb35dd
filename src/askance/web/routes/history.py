"""Past reviews: the search, and the exports."""

import base64
from typing import Literal

from fastapi import APIRouter, Response

from askance.human_review.exports import as_csv, as_json
from askance.human_review.metrics import review_metrics
from askance.human_review.views import SMALL
from askance.web.context import Context
from askance.web.rendering import templates

router = APIRouter()
PAGE, MAX_PICTURES = 50, 1000
TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv"}


@router.get("/history")
def history(context: Context, q: str = "", start: int = 0) -> Response:
    """Show one page of the reviews that a search finds."""
    views, start = context.service.views.search(context.user, q, context.translate), max(start, 0)
    more = start + PAGE if len(views) > start + PAGE else 0
    return context.page("history.html", views=views[start : start + PAGE], total=len(views), q=q, more=more)


@router.get("/export.{kind}")
def export(context: Context, kind: Literal["html", "json", "csv"], q: str = "", audit: str = "") -> Response:
    """Export one review, or all that a search finds."""
    service, user, traits = context.service, context.user, context.service.traits
    keys = [audit] if audit else [view.review.id for view in service.views.search(user, q, context.translate)]
    views = [service.views.open(user, key, context.translate) for key in keys]
    if kind == "html":
        places = [(view.review.id, image.number) for view in views for image in view.ready]
        pictures = {}
        for place in places[:MAX_PICTURES]:
            picture = base64.b64encode(service.views.picture(user, *place, SMALL)).decode()
            pictures[place] = f"data:image/jpeg;base64,{picture}"
        reviews = [(view, review_metrics(view, traits)) for view in views]
        template = templates(context.translate.language).get_template("export.html")
        content = template.render(reviews=reviews, traits=traits, pictures=pictures).encode()
    else:
        content = as_json(views, traits) if kind == "json" else as_csv(views)
    name = f"audit-{views[0].review.id[:8]}" if audit else "audits"
    headers = {"content-disposition": f'attachment; filename="{name}.{kind}"'}
    return Response(content, media_type=TYPES[kind], headers=headers)
