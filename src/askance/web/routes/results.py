"""The owner's list of results, and their reports."""

from fastapi import APIRouter, Depends, Response
from fastapi.responses import FileResponse

from askance.human_review.errors import NotFoundError
from askance.reporting.scripts import served_policy
from askance.results import index
from askance.web.context import Context, require_owner

router = APIRouter(prefix="/owner", dependencies=[Depends(require_owner)])


@router.get("/reports")
def show(context: Context) -> Response:
    """List the results."""
    return context.page("owner/reports.html", section="reports", reports=index.reports(context.service.home))


@router.get("/reports/{key}/{name}")
def report(context: Context, key: str, name: str) -> Response:
    """Send a page of a report."""
    if not (page := index.report_page(context.service.home, key, name)):
        raise NotFoundError
    return FileResponse(page, headers={"content-security-policy": served_policy(page)})
