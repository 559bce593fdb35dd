"""The owner's pages. The router lets nobody else reach any of them."""

from collections.abc import Callable

from fastapi import APIRouter, Depends, Response
from starlette.datastructures import UploadFile

from askance.core import defaults
from askance.core.errors import InputError
from askance.human_review import uploads
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.generators import MAX_NAME_LENGTH
from askance.human_review.questions import ASKING_STEPS, USUAL, current_questions, store_questions
from askance.human_review.quotas import EVERYONE
from askance.human_review.records import Study
from askance.web.context import Context, redirect, require_owner

router = APIRouter(prefix="/owner", dependencies=[Depends(require_owner)])
SECTIONS = ("generators", "people", "studies", "questions")


@router.get("/{section}")
def show(context: Context, section: str) -> Response:
    """Show one section of the owner's pages."""
    if section not in SECTIONS:
        raise NotFoundError
    return _page(context, section)


@router.post("/generators")
def add_generator(context: Context) -> Response:
    """Add a model, an endpoint or a folder by its name."""
    given = (context.text("spec"), context.text("name"), bool(context.text("private")))
    return _attempt(context, "generators", lambda: context.service.generators.add_typed(*given))


@router.post("/uploads")
def upload(context: Context) -> Response:
    """Add a folder of images from the browser."""

    def add_folder() -> list[str]:
        if not (name := limit_length(context.text("title"), MAX_NAME_LENGTH)):
            raise UserError("Give it a name.")
        parts = context.form.getlist("files")
        files = [(part.filename or "", part.file) for part in parts if isinstance(part, UploadFile)]
        folder, warnings = uploads.import_upload(files, context.text("prompt"), context.service.images)
        context.service.generators.add_upload(folder, name, bool(context.text("private")))
        return warnings

    return _attempt(context, "generators", add_folder)


@router.post("/generators/{key}/remove")
def remove_generator(context: Context, key: str) -> Response:
    """Stop offering a generator."""
    return _attempt(context, "generators", lambda: context.service.generators.remove(key))


@router.post("/people")
def invite(context: Context) -> Response:
    """Make invitation links."""
    given = (context.text("name"), context.number("count", 1), context.text("study"))
    return _attempt(context, "people", lambda: context.service.users.invite(*given))


@router.post("/people/{key}/revoke")
def revoke(context: Context, key: str) -> Response:
    """End an invitation."""
    return _attempt(context, "people", lambda: context.service.users.revoke(key))


@router.post("/link")
def renew_link(context: Context) -> Response:
    """Replace the owner's link, and keep this browser signed in."""
    return context.sign_in(context.service.users.renew_owner(), "/owner/people")


@router.post("/studies")
def create_study(context: Context) -> Response:
    """Create a blind study, and go to it."""
    given = (context.text("title"), context.texts("model"), context.number("images", defaults.IMAGES))
    try:
        return context.once(lambda: redirect(f"/studies/{context.service.studies.create(*given).id}"))
    except InputError as error:
        return _page(context, "studies", error)


@router.post("/studies/{key}/reveal")
def reveal(context: Context, key: str) -> Response:
    """Reveal a study's names."""
    context.service.studies.reveal(context.service.studies.open(context.user, key))
    return redirect(f"/studies/{key}")


@router.post("/questions")
def set_questions(context: Context) -> Response:
    """Store the questions. A usual one that was shown in another language, and left alone, stays translatable."""
    english = {context.translate(question.text): question.text for question in USUAL}
    texts = {step: [english.get(line, line) for line in context.text(step).splitlines()] for step in ASKING_STEPS}
    return _attempt(context, "questions", lambda: store_questions(context.service.database, texts))


def _attempt(context: Context, section: str, action: Callable[[], list[str] | None]) -> Response:
    """Carry out a form's action once, and show its section again with the error or the warnings that it gives."""
    try:
        return context.once(lambda: context.saved(f"/owner/{section}", action() or ()))
    except InputError as error:
        return _page(context, section, error)


def _page(context: Context, section: str, error: InputError | None = None) -> Response:
    service = context.service
    return context.page(
        f"owner/{section}.html",
        error,
        section=section,
        service=service,
        everyone=service.quotas.used(EVERYONE),
        studies={study.id: study for study in service.database.all(Study)},
        questions=current_questions(service.database),
        uploads=uploads,
    )
