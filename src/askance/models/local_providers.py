"""The factories of the providers that run on this machine. Each imports its library when it is called."""

from askance.models.options import ModelOptions, Role


def open_transformers(name: str, role: Role, options: ModelOptions) -> object:
    from askance.models.local import embedders, entailer, judge

    if role in ("judge", "writer"):
        return judge.LocalJudge(name, device=options.device, dtype=options.dtype, tiles=options.tiles)
    if role in ("image_embedder", "face_embedder"):
        return embedders.LocalEmbedder(name, options.device, whole=role == "image_embedder")
    others = {"entailer": entailer.LocalEntailer, "matcher": embedders.LocalMatcher}
    return others.get(role, embedders.SentenceEmbedder)(name, options.device)


def open_diffusers(name: str, role: Role, options: ModelOptions) -> object:
    from askance.models.local.diffusion import Diffusion, Sampling

    sampling = Sampling(options.steps, options.guidance, options.negative_prompt)
    return Diffusion(name, editing=role == "editor", device=options.device, dtype=options.dtype, sampling=sampling)
