"""Files as image generators write them."""

import io
import json
from pathlib import Path

from PIL import ImageEnhance
from PIL.PngImagePlugin import PngInfo

from painters import Painter


def parameters(prompt, seed, model="base"):
    """Gives the text that Automatic1111 and Forge write."""
    return f"{prompt}\nNegative prompt: blurry\nSteps: 20, Sampler: Euler, CFG scale: 7, Seed: {seed}, Model: {model}"


def graph(prompt="a nurse", seed=7, **changed):
    """Gives ComfyUI's usual graph. Each further argument is a node, as its class and its inputs."""
    links = {"model": ["load", 0], "negative": ["bad", 0], "positive": ["good", 0], "latent_image": ["empty", 0]}
    nodes = {
        "load": ("CheckpointLoaderSimple", {"ckpt_name": "base.safetensors"}),
        "bad": ("CLIPTextEncode", {"text": "blurry", "clip": ["load", 1]}),
        "good": ("CLIPTextEncode", {"text": prompt, "clip": ["load", 1]}),
        "empty": ("EmptyLatentImage", {"batch_size": 1}),
        "sampler": ("KSampler", {"seed": seed, **links}),
        "decode": ("VAEDecode", {"samples": ["sampler", 0]}),
        "save": ("SaveImage", {"images": ["decode", 0]}),
    }
    return json.dumps(
        {key: {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in (nodes | changed).items()}
    )


def png(pattern=0, colour=1.0, compressed=False, **texts):
    """Gives a small PNG with these texts."""
    info, buffer = PngInfo(), io.BytesIO()
    for keyword, text in texts.items():
        info.add_text(keyword, text, zip=compressed)
    ImageEnhance.Color(Painter().generate("", pattern)).enhance(colour).save(buffer, "PNG", pnginfo=info)
    return buffer.getvalue()


def write_files(folder, files):
    """Writes each name's bytes or text, and gives the folder as a generator."""
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return f"folder:{folder}"
