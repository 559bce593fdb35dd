"""One request: who is asking, in which language, and the form that they sent."""

import hmac
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.datastructures import FormData

from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.secrets import redact
from askance.human_review.errors import NotFoundError, UserError, translatable
from askance.human_review.records import User
from askance.human_review.service import ReviewService
from askance.human_review.uploads import MAX_FILES
from askance.web.languages import Translator, choose_language
from askance.web.rendering import templates
from askance.web.security import UPLOAD_PATH

LANGUAGE_COOKIE, YEAR = "askance-language", 365 * 86400
NO_INVITATION = translatable("You need an invitation link from the owner.")


class ForbiddenError(UserError):
    pass


@dataclass
class RequestContext:
    request: Request
    form: FormData = field(default_factory=FormData)

    @property
    def lab(self) -> ReviewService:
        lab: ReviewService = self.request.app.state.lab
        return lab

    @property
    def cookie(self) -> str:
        """Browsers share cookies among ports, so each workspace has a name of its own."""
        return f"askance-{hash_json(str(self.lab.home.resolve()))[:8]}"

    @cached_property
    def known(self) -> User | None:
        """Without invitations, a browser is the owner's unless it has opened one."""
        if self.request.app.state.door.invitations or self.cookie in self.request.cookies:
            return self.lab.people.holder(self.request.cookies.get(self.cookie, ""))
        return self.lab.people.owner

    @property
    def person(self) -> User:
        if self.known is None:
            raise ForbiddenError(NO_INVITATION)
        return self.known

    @property
    def token(self) -> str:
        """Another site cannot read it, so a form that holds it came from one of our pages."""
        return hash_json(["form", self.known.key]) if self.known else ""

    @cached_property
    def translate(self) -> Translator:
        wishes = (self.request.query_params.get("lang", ""), self.request.cookies.get(LANGUAGE_COOKIE, ""))
        return Translator(choose_language(*wishes, self.request.headers.get("accept-language", "")))

    @property
    def origin(self) -> str:
        secure = self.request.headers.get("x-forwarded-proto") == "https"
        return f"{'https' if secure else 'http'}://{self.request.headers['host']}"

    @cached_property
    def fields(self) -> dict[str, str]:
        return {name: value for name, value in self.form.items() if isinstance(value, str)}

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def texts(self, name: str) -> list[str]:
        return [value for value in self.form.getlist(name) if isinstance(value, str)]

    def number(self, name: str, usual: int) -> int:
        """Anything but a small whole number is -1, which nothing accepts."""
        text = self.text(name).strip()
        return usual if not text else int(text) if text.isdecimal() and len(text) < 7 else -1

    def explain(self, error: Exception) -> str:
        if isinstance(error, UserError):
            return self.translate(error.template, **error.values)
        if self.known and self.known.is_owner:
            return redact(str(error))
        return self.translate(translatable("Something went wrong. What was saved is kept. Tell the owner."))

    def page(self, template: str, error: InputError | None = None, status: int = 200, **values: Any) -> Response:
        """With an error, the page shows it above the form, which holds what was typed."""
        if isinstance(error, NotFoundError):
            raise error
        shared = {"visit": self, "person": self.known, "problem": self.explain(error) if error else ""}
        page = templates(self.translate.language).get_template(template).render(shared | values)
        response = HTMLResponse(page, 400 if error else status)
        if "lang" in self.request.query_params:
            response.set_cookie(LANGUAGE_COOKIE, self.translate.language, YEAR, samesite="lax", httponly=True)
        return response

    def signed_in(self, person: User, address: str) -> Response:
        response, secure = redirect(address), self.origin.startswith("https")
        response.set_cookie(self.cookie, person.key, YEAR, secure=secure, httponly=True, samesite="lax")
        return response


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


async def _visit(request: Request) -> AsyncIterator[RequestContext]:
    """Nobody's form is read before they are known to have the right to send it."""
    visit, path = RequestContext(request), request.scope["path"]
    if path.startswith("/owner") and not visit.person.is_owner:
        raise ForbiddenError(translatable("Only the owner can do this."))
    if request.method != "POST":
        yield visit
        return
    if visit.known is None:
        raise ForbiddenError(NO_INVITATION)
    async with request.form(max_files=MAX_FILES if path == UPLOAD_PATH else 0, max_fields=200) as visit.form:
        if not hmac.compare_digest(str(visit.form.get("token")).encode(errors="replace"), visit.token.encode()):
            raise ForbiddenError(translatable("This form is out of date. Go back, reload the page and send it again."))
        yield visit


Context = Annotated[RequestContext, Depends(_visit)]
