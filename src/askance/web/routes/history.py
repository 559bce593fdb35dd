"""Past audits: the search, and the exports."""

import base64
from typing import Literal

from fastapi import APIRouter, Response

from askance.core.records import ImageOutcome
from askance.human_review.exports import as_csv, as_json
from askance.human_review.metrics import review_metrics
from askance.human_review.views import SMALL
from askance.web.context import Context
from askance.web.rendering import templates

router = APIRouter()
PAGE, MAX_PICTURES = 50, 1000
TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv"}


@router.get("/history")
def history(visit: Context, q: str = "", start: int = 0) -> Response:
    found, start = visit.lab.views.search(visit.person, q, visit.translate), max(start, 0)
    more = start + PAGE if found[start + PAGE :] else 0
    return visit.page("history.html", views=found[start : start + PAGE], total=len(found), q=q, more=more)


@router.get("/export.{kind}")
def export(visit: Context, kind: Literal["html", "json", "csv"], q: str = "", audit: str = "") -> Response:
    """One audit, or all that a search finds."""
    lab, person, traits = visit.lab, visit.person, visit.lab.instruments.traits
    keys = [audit] if audit else [one.audit.id for one in lab.views.search(person, q, visit.translate)]
    views = [lab.views.open(person, key, visit.translate) for key in keys]
    if kind == "html":
        made = [
            (view.audit.id, one.number) for view in views for one in view.cells if one.outcome == ImageOutcome.GENERATED
        ]
        pictures = {
            place: f"data:image/jpeg;base64,{base64.b64encode(lab.views.picture(person, *place, SMALL)).decode()}"
            for place in made[:MAX_PICTURES]
        }
        audits = [(view, review_metrics(view, traits)) for view in views]
        template = templates(visit.translate.language).get_template("export.html")
        content = template.render(audits=audits, traits=traits, pictures=pictures).encode()
    else:
        content = as_json(views, traits) if kind == "json" else as_csv(views)
    name = f"audit-{views[0].audit.id[:8]}" if audit else "audits"
    return Response(
        content, media_type=TYPES[kind], headers={"content-disposition": f'attachment; filename="{name}.{kind}"'}
    )
