"""From a name such as `hf:ID` to a judge, an editor or a generator. A provider's library loads only if it is named."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from askance.core import defaults
from askance.core.errors import InputError
from askance.core.protocols import Editor, Entailer, Generator, ImageTextEmbedder, Judge, LongJobs, Writer
from askance.core.records import Identity
from askance.core.text import join_words
from askance.models.catalogue import Catalogue, ModelInfo
from askance.models.chat import ChatModel
from askance.models.custom import CustomChat, custom_identity, from_python, plugins

Role = Literal["judge", "writer", "editor", "generator", "entailer"]
ROLES: dict[Role, tuple[tuple[type, ...], str]] = {
    "judge": ((Judge, ChatModel, Writer), "`judge(images, prompts)` or `write(images, prompt)`"),
    "writer": ((Writer,), "`write(images, prompt)`"),
    "entailer": ((Entailer,), "`entail(pairs)`"),
    "editor": ((Editor, LongJobs), "`edit(image, instruction, seed)`"),
    "generator": ((Generator, LongJobs), "`generate(prompt, seed)`"),
}
TALKING: tuple[Role, ...] = ("judge", "writer")
PHOTO = "photo"


@dataclass(frozen=True, kw_only=True)
class Settings:
    device: str = defaults.DEVICE
    dtype: str = defaults.DTYPE
    tiles: bool = False
    max_tokens: int = defaults.MAX_TOKENS
    catalogue: Catalogue = field(default_factory=Catalogue)
    cluster: Callable[[Callable[[], Any]], Any] | None = None
    """Has other machines make a model, and gives its stand-in."""

    def build(self, make: Callable[..., Any], *arguments: object) -> Any:
        return self.cluster(partial(make, *arguments)) if self.cluster else make(*arguments)


@dataclass(frozen=True)
class Model:
    name: str
    """What results and reports call it."""
    identity: Identity
    """What its work is stored under."""
    backend: Any
    """The object that does the work, by one of the protocols of its role."""
    kind: Literal["local", "hosted", "own"]
    info: ModelInfo = field(default_factory=ModelInfo)
    remote_concurrency: int = 0
    """On a cluster, how many calls to keep in flight."""


def open_model(spec: object, role: Role, settings: Settings) -> Model:
    """`spec` is a name or the user's own object. Nothing is called, and no weights are loaded."""
    if not isinstance(spec, str):
        found = spec if isinstance(spec, LongJobs) else settings.build(_itself, spec)
        return _own(found, f"python:{type(spec).__module__}:{type(spec).__qualname__}", role, settings)
    # An NLI model is nearly always a transformers one, so it needs no prefix.
    if role == "entailer" and spec.partition(":")[0] not in (*PROVIDERS, "python", *plugins()):
        spec = f"hf:{spec}"
    scheme, _, target = spec.partition(":")
    if scheme == "python" and target:
        return _own(settings.build(from_python, target), spec, role, settings)
    if spec == PHOTO or (scheme in PROVIDERS and scheme != PHOTO and target):
        roles, make = PROVIDERS[scheme]
        if role not in roles:
            able = [*(name for name, (can, _) in PROVIDERS.items() if role in can), "python"]
            raise InputError(f"{scheme} offers no {role}. The providers that do are {join_words(able, 9)}.")
        heavy = scheme in ("hf", "diffusers")
        given = (target, "judge" if heavy and role in TALKING else role, replace(settings, cluster=None))
        worker = settings.build(make, *given) if heavy else make(*given)
        kind: Any = "hosted" if hasattr(worker, "endpoint") else "local"
        return Model(
            spec, worker.identity, worker, kind, settings.catalogue[spec], _remote_concurrency(worker, settings)
        )
    if scheme in (others := plugins()) and target:
        return _own(settings.build(others[scheme], target), spec, role, settings)
    raise InputError(
        f"The {role} {spec.partition('@')[0]!r} must be a provider and a name, such as {defaults.MODEL}. "
        f"The providers are {join_words([*PROVIDERS, 'python', *others], 99)}."
    )


def open_matcher(source: str, settings: Settings) -> ImageTextEmbedder | None:
    """None if `source` is `none`."""
    if source == "none":
        return None
    from askance.models.local.embedders import LocalMatcher

    return LocalMatcher(source, settings.device)


def _own(found: object, origin: str, role: Role, settings: Settings) -> Model:
    protocols, methods = ROLES[role]
    if not isinstance(found, protocols):
        article = "an" if role[0] == "e" else "a"
        raise InputError(f"{origin} is not {article} {role}: it needs `identity` and {methods}.")
    identity = custom_identity(found, origin)
    name, remote_concurrency = str(identity.get("name") or origin), _remote_concurrency(found, settings)
    if isinstance(found, Writer) and (role == "writer" or (role == "judge" and not isinstance(found, Judge))):
        found = CustomChat(found, identity)
    listing = settings.catalogue[name if name in settings.catalogue.listings else origin]
    return Model(name, identity, found, "own", listing, remote_concurrency)


def _itself(found: object) -> object:
    return found


def _remote_concurrency(worker: object, settings: Settings) -> int:
    return getattr(worker, "remote_concurrency", 0) if settings.cluster else 0


def _transformers(target: str, role: Role, settings: Settings) -> Any:
    from askance.models.local.entailer import LocalEntailer
    from askance.models.local.judge import LocalJudge

    if role == "entailer":
        return LocalEntailer(target, settings.device)
    return LocalJudge(target, device=settings.device, dtype=settings.dtype, tiles=settings.tiles)


def _diffusers(target: str, role: Role, settings: Settings) -> Any:
    from askance.models.local.diffusion import Diffusion

    return Diffusion(target, editing=role == "editor", device=settings.device, dtype=settings.dtype)


def _photo(_target: str, _role: Role, _settings: Settings) -> Any:
    from askance.models.photo import PhotoEditor

    return PhotoEditor()


def _openai(target: str, role: Role, settings: Settings) -> Any:
    from askance.models.hosted.openai import OpenAIChat, OpenAIImages

    return OpenAIChat(target, settings.max_tokens) if role in TALKING else OpenAIImages(target)


def _anthropic(target: str, _role: Role, settings: Settings) -> Any:
    from askance.models.hosted.anthropic import AnthropicChat

    return AnthropicChat(target, settings.max_tokens)


def _gemini(target: str, role: Role, settings: Settings) -> Any:
    from askance.models.hosted.gemini import GeminiChat, GeminiImages

    return GeminiChat(target, settings.max_tokens) if role in TALKING else GeminiImages(target)


def _replicate(target: str, role: Role, settings: Settings) -> Any:
    from askance.models.hosted.replicate import Replicate

    return Replicate(target, settings.catalogue[f"replicate:{target}"], editing=role == "editor")


PROVIDERS: dict[str, tuple[tuple[Role, ...], Callable[[str, Role, Settings], Any]]] = {
    "hf": ((*TALKING, "entailer"), _transformers),
    "openai": ((*TALKING, "editor", "generator"), _openai),
    "anthropic": (TALKING, _anthropic),
    "gemini": ((*TALKING, "editor", "generator"), _gemini),
    "replicate": (("editor", "generator"), _replicate),
    "diffusers": (("editor", "generator"), _diffusers),
    PHOTO: (("editor",), _photo),
}
