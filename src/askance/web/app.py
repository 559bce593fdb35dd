"""The app: its routes, behind the guard, and the page that an error gives."""

import logging
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from askance.core.errors import AskanceError, InputError
from askance.human_review.errors import NotFoundError
from askance.human_review.service import ReviewService
from askance.web.context import ForbiddenError, RequestContext
from askance.web.routes import audits, history, home, owner
from askance.web.security import HostPolicy, SecurityMiddleware

log = logging.getLogger(__name__)


def build_app(lab: ReviewService, door: HostPolicy) -> SecurityMiddleware:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.lab, app.state.door = lab, door
    for module in (home, audits, history, owner):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (AskanceError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _error_page)
    return SecurityMiddleware(app, door)


def _error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = InputError(error.detail) if error.status_code == 400 else NotFoundError()
    elif isinstance(error, RequestValidationError):
        error = NotFoundError()
    statuses = ((NotFoundError, 404), (ForbiddenError, 403), (InputError, 400), (Exception, 500))
    status, visit = next(status for kind, status in statuses if isinstance(error, kind)), RequestContext(request)
    if status == 500:
        log.error("%s", error)
    return visit.page("error.html", status=status, problem=visit.explain(error))
