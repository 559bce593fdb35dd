"""Scripts that live inside a report, and the content-security policies that let only those run."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
# Without allow-same-origin the page has no origin, and so no access to the app's cookies, storage or pages.
SERVED = "frame-ancestors 'none'; sandbox allow-scripts allow-downloads allow-modals"
SCRIPT_SOURCE = re.compile(rb"; script-src 'sha256-[A-Za-z0-9+/]{43}='")
HEAD_BYTES = 1024


class InlineScript(NamedTuple):
    """A page's script element, and the page's policy. The element is empty if the page has no script."""

    element: Markup
    policy: Markup


def inline_script(environment: jinja2.Environment, names: Sequence[str]) -> InlineScript:
    """Join files from the folders of templates into one module. They are taken as they are, and hold no user's text."""
    if not names or not environment.loader:
        return InlineScript(Markup(), Markup(POLICY))
    sources = [environment.loader.get_source(environment, name)[0] for name in names]
    code = "\n".join(sources).replace("\r\n", "\n")  # A browser does the same before it checks the hash.
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    element = Markup(f'<script type="module">{code}</script>')
    return InlineScript(element, Markup(f"{POLICY}; script-src 'sha256-{digest}'"))


def served_policy(page: Path) -> str:
    """Give the Content-Security-Policy header for a report's page. Its own script may run, in a sandbox."""
    with page.open("rb") as stream:
        source = SCRIPT_SOURCE.search(stream.read(HEAD_BYTES))
    return f"{POLICY}{source[0].decode() if source else ''}; {SERVED}"
