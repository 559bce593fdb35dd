"""The owner's pages. `Context` lets nobody else into an address that starts with /owner."""

from collections.abc import Callable, Sequence

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.datastructures import UploadFile

from askance.core import defaults
from askance.core.errors import InputError
from askance.human_review import questions, uploads
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.generators import MAX_NAME_LENGTH
from askance.human_review.quotas import EVERYONE
from askance.human_review.records import Study
from askance.results import index
from askance.web.context import Context, RequestContext, redirect

router = APIRouter(prefix="/owner")
SECTIONS = ("generators", "people", "studies", "questions", "reports")
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@router.get("/{section}")
def show(visit: Context, section: str) -> Response:
    if section not in SECTIONS:
        raise NotFoundError
    return _page(visit, section)


@router.post("/generators")
def add_generator(visit: Context) -> Response:
    given = (visit.text("spec"), visit.text("name"), bool(visit.text("private")))
    return _attempt(visit, "generators", lambda: visit.lab.roster.add_typed(*given))


@router.post("/uploads")
def upload(visit: Context) -> Response:
    def shelve() -> list[str]:
        if not (name := limit_length(visit.text("title"), MAX_NAME_LENGTH)):
            raise UserError("Give it a name.")
        files = [(one.filename or "", one.file) for one in visit.form.getlist("files") if isinstance(one, UploadFile)]
        shelf, warnings = uploads.import_upload(files, visit.text("prompt"), visit.lab.images)
        visit.lab.roster.add_upload(shelf, name, bool(visit.text("private")))
        return warnings

    return _attempt(visit, "generators", shelve)


@router.post("/generators/{key}/remove")
def remove_generator(visit: Context, key: str) -> Response:
    return _attempt(visit, "generators", lambda: visit.lab.roster.remove(key))


@router.post("/people")
def invite(visit: Context) -> Response:
    given = (visit.text("name"), visit.number("count", 1), visit.text("study"))
    return _attempt(visit, "people", lambda: visit.lab.people.invite(*given))


@router.post("/people/{key}/revoke")
def revoke(visit: Context, key: str) -> Response:
    return _attempt(visit, "people", lambda: visit.lab.people.revoke(key))


@router.post("/link")
def renew_link(visit: Context) -> Response:
    return visit.signed_in(visit.lab.people.renew_owner(), "/owner/people")


@router.post("/studies")
def create_study(visit: Context) -> Response:
    given = (visit.text("title"), visit.texts("model"), visit.number("images", defaults.IMAGES))
    try:
        return redirect(f"/studies/{visit.lab.studies.create(*given).id}")
    except InputError as error:
        return _page(visit, "studies", error)


@router.post("/studies/{key}/reveal")
def reveal(visit: Context, key: str) -> Response:
    visit.lab.studies.reveal(visit.lab.studies.open(visit.person, key))
    return redirect(f"/studies/{key}")


@router.post("/questions")
def set_questions(visit: Context) -> Response:
    """A usual question that was shown in another language, and left alone, stays translatable."""
    english = {visit.translate(one.text): one.text for one in questions.USUAL}
    texts = {
        step: "\n".join(english.get(q, q) for q in visit.text(step).splitlines()) for step in questions.ASKING_STEPS
    }
    return _attempt(visit, "questions", lambda: questions.set_questions(visit.lab.desk, texts))


@router.get("/reports/{key}/{name}")
def report(visit: Context, key: str, name: str) -> Response:
    if not (page := index.report_page(visit.lab.home, key, name)):
        raise NotFoundError
    return FileResponse(page, headers={"content-security-policy": REPORT_POLICY})


def _attempt(visit: RequestContext, section: str, action: Callable[[], Sequence[object] | None]) -> Response:
    """Any sentences that the action gives are warnings."""
    try:
        warnings = [one for one in action() or () if isinstance(one, str)]
    except InputError as error:
        return _page(visit, section, error)
    return (
        _page(RequestContext(visit.request), section, warnings=warnings)
        if warnings
        else redirect(f"/owner/{section}?saved")
    )


def _page(
    visit: RequestContext, section: str, error: InputError | None = None, warnings: Sequence[str] = ()
) -> Response:
    lab = visit.lab
    return visit.page(
        f"owner/{section}.html",
        error,
        section=section,
        warnings=warnings,
        lab=lab,
        everyone=lab.ledger.used(EVERYONE),
        studies={one.id: one for one in lab.desk.all(Study)},
        questions=questions.current_questions(lab.desk),
        reports=index.reports(lab.home) if section == "reports" else [],
        uploads=uploads,
    )
