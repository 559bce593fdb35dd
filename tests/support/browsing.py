"""Driving the app in Chromium."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from serving import until

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 800}
expect.set_options(timeout=60_000)


@contextmanager
def checked_page(browser):
    """Gives a page with cookies of its own. A script's error, or anything that the content policy blocks, fails."""
    faults = []
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
        yield context.new_page()
    assert not faults


def inspect(page):
    """The page fits a phone and a desktop, and axe finds nothing above minor."""
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    faults = Axe().run(page).response["violations"]
    assert [(row["id"], row["nodes"][0]["html"]) for row in faults if row["impact"] != "minor"] == [], page.url


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def shown(page, count):
    expect(page.locator(".tile img")).to_have_count(count)
    until(lambda: page.evaluate("[...document.images].every(image => image.naturalWidth)"))
