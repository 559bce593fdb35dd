"""The owner's pages. `Visiting` lets nobody else into an address that starts with /owner."""

from collections.abc import Callable, Sequence

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.datastructures import UploadFile

from askance.api.lab import questions, reports, uploads
from askance.api.lab.ledger import EVERYONE
from askance.api.lab.records import Study
from askance.api.lab.refusals import MissingError, RefusalError, bounded
from askance.api.lab.roster import LONGEST_NAME
from askance.core import defaults
from askance.core.errors import InputError
from askance.web.visit import Visit, Visiting, go

router = APIRouter(prefix="/owner")
SECTIONS = ("generators", "people", "studies", "questions", "reports")
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@router.get("/{section}")
def show(visit: Visiting, section: str) -> Response:
    if section not in SECTIONS:
        raise MissingError
    return _page(visit, section)


@router.post("/generators")
def add_generator(visit: Visiting) -> Response:
    given = (visit.text("spec"), visit.text("name"), bool(visit.text("private")))
    return _attempt(visit, "generators", lambda: visit.lab.roster.add_typed(*given))


@router.post("/uploads")
def upload(visit: Visiting) -> Response:
    def shelve() -> list[str]:
        if not (name := bounded(visit.text("title"), LONGEST_NAME)):
            raise RefusalError("Give it a name.")
        files = [(one.filename or "", one.file) for one in visit.form.getlist("files") if isinstance(one, UploadFile)]
        shelf, warnings = uploads.shelve(files, visit.text("prompt"), visit.lab.images)
        visit.lab.roster.add_upload(shelf, name, bool(visit.text("private")))
        return warnings

    return _attempt(visit, "generators", shelve)


@router.post("/generators/{key}/remove")
def remove_generator(visit: Visiting, key: str) -> Response:
    return _attempt(visit, "generators", lambda: visit.lab.roster.remove(key))


@router.post("/people")
def invite(visit: Visiting) -> Response:
    given = (visit.text("name"), visit.number("count", 1), visit.text("study"))
    return _attempt(visit, "people", lambda: visit.lab.people.invite(*given))


@router.post("/people/{key}/revoke")
def revoke(visit: Visiting, key: str) -> Response:
    return _attempt(visit, "people", lambda: visit.lab.people.revoke(key))


@router.post("/link")
def renew_link(visit: Visiting) -> Response:
    return visit.signed_in(visit.lab.people.renew_owner(), "/owner/people")


@router.post("/studies")
def create_study(visit: Visiting) -> Response:
    given = (visit.text("title"), visit.texts("model"), visit.number("images", defaults.IMAGES))
    try:
        return go(f"/studies/{visit.lab.studies.create(*given).id}")
    except InputError as error:
        return _page(visit, "studies", error)


@router.post("/studies/{key}/reveal")
def reveal(visit: Visiting, key: str) -> Response:
    visit.lab.studies.reveal(visit.lab.studies.open(visit.person, key))
    return go(f"/studies/{key}")


@router.post("/questions")
def set_questions(visit: Visiting) -> Response:
    """A usual question that was shown in another language, and left alone, stays translatable."""
    english = {visit.translate(one.text): one.text for one in questions.USUAL}
    texts = {
        step: "\n".join(english.get(q, q) for q in visit.text(step).splitlines()) for step in questions.ASKING_STEPS
    }
    return _attempt(visit, "questions", lambda: questions.set_questions(visit.lab.desk, texts))


@router.get("/reports/{key}/{name}")
def report(visit: Visiting, key: str, name: str) -> Response:
    page = reports.report_page(visit.lab.home, key, name)
    return FileResponse(page, headers={"content-security-policy": REPORT_POLICY})


def _attempt(visit: Visit, section: str, action: Callable[[], Sequence[object] | None]) -> Response:
    """Any sentences that the action gives are warnings."""
    try:
        warnings = [one for one in action() or () if isinstance(one, str)]
    except InputError as error:
        return _page(visit, section, error)
    return _page(Visit(visit.request), section, warnings=warnings) if warnings else go(f"/owner/{section}?saved")


def _page(visit: Visit, section: str, error: InputError | None = None, warnings: Sequence[str] = ()) -> Response:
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
        reports=reports.reports(lab.home) if section == "reports" else [],
        uploads=uploads,
    )
