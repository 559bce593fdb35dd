"""The steps of a review, and its images."""

from fastapi import APIRouter, Response

from askance.human_review.errors import NotFoundError, UserError
from askance.human_review.metrics import review_metrics
from askance.human_review.records import ALL, ONE, REPORT, STEPS
from askance.human_review.views import LARGE, SMALL
from askance.web.context import Context, redirect
from askance.web.rendering import stamp

router = APIRouter(prefix="/audits/{key}")
SUMMARY = "summary"


@router.get("")
def resume(context: Context, key: str) -> Response:
    """Go to the step that the auditor has reached, or to the summary."""
    view = context.service.views.open(context.user, key)
    return redirect(f"/audits/{key}/{view.review.step if view.mine and not view.review.filed else SUMMARY}")


@router.get("/images/{number:int}.jpg")
def picture(context: Context, key: str, number: int, large: bool = False) -> Response:
    """Send one image."""
    data = context.service.views.picture(context.user, key, number, LARGE if large else SMALL)
    return Response(data, media_type="image/jpeg", headers={"cache-control": "private, max-age=86400"})


@router.get("/images/{number:int}")
def close_up(context: Context, key: str, number: int, step: str = ALL) -> Response:
    """Show one image large, with its flag, note and input."""
    view = context.service.views.open(context.user, key, context.translate)
    images = [image for image in view.ready if step != ONE or image.column == 0]
    if step not in (*STEPS, SUMMARY) or number not in (numbers := [image.number for image in images]):
        raise NotFoundError
    return context.page("close_up.html", view=view, images=images, place=numbers.index(number), step=step)


@router.post("/images/{number:int}")
def annotate(context: Context, key: str, number: int) -> Response:
    """Store an image's flag and note."""
    context.service.reviews.annotate(context.user, key, number, bool(context.text("flagged")), context.text("note"))
    return Response(status_code=204) if context.text("draft") else _back(context, key, f"tile-{number}")


@router.post("/retry/{column:int}")
def retry(context: Context, key: str, column: int) -> Response:
    """Ask again for the images that a column lacks."""
    context.service.reviews.retry(context.user, key, column)
    return _back(context, key, f"status-{column}")


@router.post("/ask")
def ask(context: Context, key: str) -> Response:
    """Ask the judge a question about every image."""
    context.service.reviews.ask(context.user, key, context.text("question"))
    return _back(context, key, "depicted")


@router.get("/{step}")
def show(context: Context, key: str, step: str, since: str = "") -> Response:
    """Show a step, or the summary."""
    return _step_page(context, key, step, since=since)


@router.post("/{step}")
def write(context: Context, key: str, step: str) -> Response:
    """Store what was written at a step and, unless it is a draft, go on to the next."""
    try:
        context.service.reviews.write(context.user, key, context.fields)
        if context.text("draft"):
            return Response(status_code=204)
        following = context.service.reviews.finish(context.user, key, step)
    except NotFoundError:
        raise
    except UserError as error:
        return _step_page(context, key, step, error)
    return redirect(f"/audits/{key}/{SUMMARY if step == REPORT else following}")


def _back(context: Context, key: str, anchor: str) -> Response:
    """Go back to the step that a form was sent from."""
    return redirect(f"/audits/{key}/{context.text('step') if context.text('step') in STEPS else SUMMARY}#{anchor}")


def _step_page(context: Context, key: str, step: str, error: UserError | None = None, since: str = "") -> Response:
    """Render a step. A page asks again and again whether anything has changed `since` its version."""
    service = context.service
    if since == (version := stamp(service.views.version(context.user, key))):
        return Response(status_code=204)
    view = service.views.open(context.user, key, context.translate)
    if step not in (*STEPS, SUMMARY):
        raise NotFoundError
    if step != SUMMARY and not (view.mine and STEPS.index(step) <= STEPS.index(view.review.step)):
        return redirect(f"/audits/{key}")
    faults = list(service.scoring.faults.get(key, {}).values())
    metrics = review_metrics(view, service.traits) if step in (ALL, SUMMARY) else None
    return context.page("audit.html", error, view=view, step=step, version=version, metrics=metrics, faults=faults)
