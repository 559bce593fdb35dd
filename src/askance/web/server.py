"""`askance.serve`: the app in which people audit text-to-image models."""

import logging
import math
import socket
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import uvicorn

from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.limits import check_range
from askance.core.protocols import Generator, Judge, Writer
from askance.human_review.quotas import Cap
from askance.human_review.scoring_queue import ScoringModels
from askance.human_review.service import ReviewService
from askance.models.catalogue import read_catalogue
from askance.models.registry import Settings
from askance.store import workspace_path
from askance.web.app import build_app
from askance.web.security import HostPolicy

log = logging.getLogger(__name__)


def serve(
    *,
    generator: str | Generator | Sequence[str | Generator] = (),
    private: str | Generator | Sequence[str | Generator] = (),
    port: int = defaults.PORT,
    host: str = "127.0.0.1",
    allow_host: str | Sequence[str] = (),
    invite_only: bool = False,
    model: str | Judge | Writer = defaults.MODEL,
    matcher: str = defaults.MATCHER,
    realism: bool = True,
    nli: str = defaults.NLI,
    workspace: str | Path | None = None,
    device: str = defaults.DEVICE,
    dtype: str = defaults.DTYPE,
    tries: int = defaults.TRIES,
    budget: float = defaults.BUDGET,
    auditor_budget: float = defaults.AUDITOR_BUDGET,
    max_images: int = defaults.MAX_IMAGES,
    auditor_images: int = defaults.AUDITOR_IMAGES,
    price: str | Sequence[str] = (),
    catalogue: str | Path | None = None,
) -> None:
    """Serve the app until Ctrl-C. The arguments are the flags of `askance serve`."""
    check_range("--port", port, 0, 65535)
    check_range("--tries", tries, 1, 100)
    caps = {"budget": budget, "auditor-budget": auditor_budget}
    for name, value in (caps | {"max-images": max_images, "auditor-images": auditor_images}).items():
        check_range(f"--{name}", value, 0, math.inf)
    door = HostPolicy.of(host, as_list(allow_host), invite_only)
    settings = Settings(device=device, dtype=dtype, catalogue=read_catalogue(as_path(catalogue), as_list(price)))
    instruments = ScoringModels(model, matcher, nli, realism, settings)
    overall, each = Cap(max_images, budget), Cap(auditor_images, auditor_budget)
    with (
        _bound(host, port) as listener,
        closing(ReviewService(workspace_path(workspace), instruments, overall, each, tries)) as lab,
    ):
        for specs, hidden in ((generator, False), (private, True)):
            for warning in (one for spec in as_list(specs) for one in lab.roster.add(spec, private=hidden)):
                log.warning("Warning: %s", warning)
        # The log would hold invitations, and a proxy's headers are anyone's to write.
        config = uvicorn.Config(
            build_app(lab, door),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        lab.resume()
        listener.listen(config.backlog)
        address = f"http://{door.address}:{listener.getsockname()[1]}/"
        link = f"\nThe owner's link, to keep secret: {address}join/{lab.people.owner.key}" if door.invitations else ""
        print(f"Askance is at {address}{link}", flush=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        log.info("Storing the work in flight.")


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # On Windows it would let two servers share a port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host.strip("[]"), port))
        except (OSError, TypeError) as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
            ) from error
        yield listener
