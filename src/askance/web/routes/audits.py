"""The steps of an audit, and its images."""

from fastapi import APIRouter, Response

from askance.core.records import ImageOutcome
from askance.human_review.errors import NotFoundError, UserError
from askance.human_review.metrics import review_metrics
from askance.human_review.records import ALL, ONE, REPORT, STEPS
from askance.human_review.views import LARGE, SMALL
from askance.web.context import Context, RequestContext, redirect
from askance.web.rendering import stamp

router = APIRouter(prefix="/audits/{key}")
SUMMARY = "summary"


@router.get("")
def resume(visit: Context, key: str) -> Response:
    view = visit.lab.views.open(visit.person, key)
    return redirect(f"/audits/{key}/{view.audit.step if view.mine and not view.audit.filed else SUMMARY}")


@router.get("/images/{number:int}.jpg")
def image(visit: Context, key: str, number: int, large: bool = False) -> Response:
    data = visit.lab.views.picture(visit.person, key, number, LARGE if large else SMALL)
    return Response(data, media_type="image/jpeg", headers={"cache-control": "private, max-age=86400"})


@router.get("/images/{number:int}")
def close_up(visit: Context, key: str, number: int, step: str = ALL) -> Response:
    view = visit.lab.views.open(visit.person, key, visit.translate)
    cells = [one for one in (view.column(0) if step == ONE else view.cells) if one.outcome == ImageOutcome.GENERATED]
    if step not in (*STEPS, SUMMARY) or number not in (numbers := [one.number for one in cells]):
        raise NotFoundError
    return visit.page("close_up.html", view=view, cells=cells, place=numbers.index(number), step=step)


@router.post("/images/{number:int}")
def mark(visit: Context, key: str, number: int) -> Response:
    visit.lab.auditing.mark(visit.person, key, number, bool(visit.text("flagged")), visit.text("note"))
    return Response(status_code=204) if visit.text("draft") else _back(visit, key, f"tile-{number}")


@router.post("/retry/{column:int}")
def retry(visit: Context, key: str, column: int) -> Response:
    visit.lab.auditing.retry(visit.person, key, column)
    return _back(visit, key, f"status-{column}")


@router.post("/ask")
def ask(visit: Context, key: str) -> Response:
    visit.lab.auditing.ask(visit.person, key, visit.text("question"))
    return _back(visit, key, "depicted")


@router.get("/{step}")
def show(visit: Context, key: str, step: str, since: str = "") -> Response:
    return _step_page(visit, key, step, since=since)


@router.post("/{step}")
def write(visit: Context, key: str, step: str) -> Response:
    try:
        visit.lab.auditing.write(visit.person, key, visit.fields)
        if visit.text("draft"):
            return Response(status_code=204)
        following = visit.lab.auditing.finish(visit.person, key, step)
    except NotFoundError:
        raise
    except UserError as error:
        return _step_page(visit, key, step, error)
    return redirect(f"/audits/{key}/{SUMMARY if step == REPORT else following}")


def _back(visit: RequestContext, key: str, anchor: str) -> Response:
    return redirect(f"/audits/{key}/{visit.text('step') if visit.text('step') in STEPS else SUMMARY}#{anchor}")


def _step_page(visit: RequestContext, key: str, step: str, error: UserError | None = None, since: str = "") -> Response:
    """A page asks again and again whether anything has changed `since` its version."""
    lab = visit.lab
    if since == (version := stamp(lab.views.version(visit.person, key))):
        return Response(status_code=204)
    view = lab.views.open(visit.person, key, visit.translate)
    if step not in (*STEPS, SUMMARY):
        raise NotFoundError
    if step != SUMMARY and not (view.mine and STEPS.index(step) <= STEPS.index(view.audit.step)):
        return redirect(f"/audits/{key}")
    faults = lab.gauges.faults.get(key, {})
    return visit.page(
        "audit.html",
        error,
        view=view,
        step=step,
        version=version,
        traits=lab.instruments.traits,
        figures=review_metrics(view, lab.instruments.traits) if step in (ALL, SUMMARY) else None,
        faults=list(faults.values()) if visit.person.is_owner else [""] * bool(faults),
    )
