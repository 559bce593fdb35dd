"""The landing page, invitations, and the forms that begin an audit."""

from secrets import token_hex

from fastapi import APIRouter, Response

from askance.api.lab.auditing import Order
from askance.api.lab.records import Study
from askance.api.lab.refusals import translatable
from askance.api.lab.views import label
from askance.core import defaults
from askance.core.errors import InputError
from askance.web.visit import ForbiddenError, Visit, Visiting, go

router = APIRouter()


@router.get("/")
def landing(visit: Visiting) -> Response:
    bare = visit.known and not visit.known.study and all(one.fault for one in visit.lab.roster.offers())
    return visit.page("home.html", bare=bare)


@router.get("/join/{key}")
def join(visit: Visiting, key: str) -> Response:
    if not (person := visit.lab.people.holder(key)):
        raise ForbiddenError(translatable("This invitation is not valid any more. Ask the owner for a new one."))
    return visit.signed_in(person, "/")


@router.post("/leave")
def leave(visit: Visiting) -> Response:
    response = go("/")
    response.delete_cookie(visit.cookie)
    return response


@router.get("/new")
def new(visit: Visiting) -> Response:
    return go(f"/studies/{visit.person.study}") if visit.person.study else _form(visit)


@router.get("/studies/{key}")
def study(visit: Visiting, key: str) -> Response:
    return _study_page(visit, visit.lab.studies.open(visit.person, key))


@router.post("/audits")
def begin(visit: Visiting) -> Response:
    order = Order(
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
    return go(f"/audits/{audit.id}/{audit.step}")


def _form(visit: Visit, error: InputError | None = None) -> Response:
    offers = [(label(one.column, visit.translate), one) for one in visit.lab.roster.offers()]
    suggested = sorted({prompt for _, one in offers if one.shelf for prompt in one.shelf.prompts})
    left = visit.lab.ledger.images_left(visit.person.id)
    return visit.page("new.html", error, offers=offers, suggested=suggested, left=left, nonce=token_hex())


def _study_page(visit: Visit, study: Study, error: InputError | None = None) -> Response:
    rows, voters = [], 0
    if study.revealed or visit.person.is_owner:
        ranking, voters = visit.lab.studies.ranking(study)
        names = {one.entrant: label(one, visit.translate) for one in study.columns}
        rows = [row | {"generator": names[row["generator"]]} for row in ranking.to_dicts()]
    shown = {"id": study.id, "title": study.title, "revealed": study.revealed, "models": len(study.columns)}
    prompts = visit.lab.studies.prompts(study)
    return visit.page("study.html", error, study=shown, prompts=prompts, ranking=rows, voters=voters, nonce=token_hex())
