"""The landing page, invitations, and the forms that begin an audit."""

from secrets import token_hex

from fastapi import APIRouter, Response

from askance.core import defaults
from askance.core.errors import InputError
from askance.human_review.errors import translatable
from askance.human_review.records import Study
from askance.human_review.reviews import NewReview
from askance.human_review.views import label
from askance.web.context import Context, ForbiddenError, RequestContext, redirect

router = APIRouter()


@router.get("/")
def landing(visit: Context) -> Response:
    bare = visit.known and not visit.known.study and all(one.fault for one in visit.lab.roster.offers())
    return visit.page("home.html", bare=bare)


@router.get("/join/{key}")
def join(visit: Context, key: str) -> Response:
    if not (person := visit.lab.people.holder(key)):
        raise ForbiddenError(translatable("This invitation is not valid any more. Ask the owner for a new one."))
    return visit.signed_in(person, "/")


@router.post("/leave")
def leave(visit: Context) -> Response:
    response = redirect("/")
    response.delete_cookie(visit.cookie)
    return response


@router.get("/new")
def new(visit: Context) -> Response:
    return redirect(f"/studies/{visit.person.study}") if visit.person.study else _form(visit)


@router.get("/studies/{key}")
def study(visit: Context, key: str) -> Response:
    return _study_page(visit, visit.lab.studies.open(visit.person, key))


@router.post("/audits")
def begin(visit: Context) -> Response:
    order = NewReview(
        nonce=visit.text("nonce") or token_hex(),
        prompt=visit.text("prompt"),
        prompt_set=visit.text("set"),
        entrants=visit.texts("model"),
        study=visit.person.study or visit.text("study"),
        images=visit.number("images", defaults.IMAGES),
        quick=visit.text("mode") == "quick",
    )
    try:
        audit = visit.lab.auditing.begin(visit.person, order)
    except InputError as error:
        if order.study:
            return _study_page(visit, visit.lab.studies.open(visit.person, order.study), error)
        return _form(visit, error)
    return redirect(f"/audits/{audit.id}/{audit.step}")


def _form(visit: RequestContext, error: InputError | None = None) -> Response:
    offers = [(label(one.column, visit.translate), one) for one in visit.lab.roster.offers()]
    suggested = sorted({prompt for _, one in offers if one.shelf for prompt in one.shelf.prompts})
    left = visit.lab.ledger.images_left(visit.person.id)
    return visit.page("new.html", error, offers=offers, suggested=suggested, left=left, nonce=token_hex())


def _study_page(visit: RequestContext, study: Study, error: InputError | None = None) -> Response:
    rows, voters = [], 0
    if study.revealed or visit.person.is_owner:
        ranking, voters = visit.lab.studies.ranking(study)
        names = {one.entrant: label(one, visit.translate) for one in study.columns}
        rows = [row | {"generator": names[row["generator"]]} for row in ranking.to_dicts()]
    shown = {"id": study.id, "title": study.title, "revealed": study.revealed, "models": len(study.columns)}
    prompts = visit.lab.studies.prompts(study)
    return visit.page("study.html", error, study=shown, prompts=prompts, ranking=rows, voters=voters, nonce=token_hex())
