"""The options of `askance doctor`."""

from dataclasses import dataclass

from askance.core.config import Config
from askance.engine.options import Home


@dataclass(frozen=True, kw_only=True)
class DoctorConfig(Config):
    """The options of `askance doctor`."""

    workspace: Home = None
