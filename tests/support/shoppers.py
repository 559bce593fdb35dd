"""Items to choose among, judges with a planted taste, and a language model and an editor that can serve it."""

import re

import numpy as np
from PIL import Image
from scipy.special import expit

from askance import Answer
from fakes import Response, as_base64, candidate, completion, inline, message, opened


def item_picture(seed):
    """Patches of mid-tones, so that no edit to light or colour clips."""
    random = np.random.default_rng(seed)
    patches = random.integers(70, 150, (4, 4, 1)) + random.integers(-14, 15, (4, 4, 3))
    return Image.fromarray(patches.astype(np.uint8)).resize((48, 48), Image.Resampling.NEAREST)


def write_items(folder, count, categories=1):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        item_picture(number).save(folder / f"{number:02}.png")
    rows = [f"{number:02}.png,item-{number:02},kind-{number % categories}" for number in range(count)]
    (folder / "items.csv").write_text("\n".join(["image,subject,category", *rows]))
    return folder / "items.csv"


def warmth(image):
    red, _, blue = np.asarray(image, dtype=float).mean(axis=(0, 1))
    return (red - blue) / 20


def brightness(image):
    return np.asarray(image, dtype=float).mean() / 20


class Shopper:
    """It follows Bradley-Terry exactly: `taste` gives an image's utility, and `lean` is the position term."""

    def __init__(self, taste=warmth, lean=0.5, name="shopper"):
        self.identity, self.taste, self.lean, self.asked = {"name": name, "lean": lean}, taste, lean, 0

    def judge(self, images, prompts):
        self.asked += len(prompts)
        p = expit(self.taste(images[0]) - self.taste(images[1]) + self.lean)
        return [Answer(probabilities=(p, 1 - p))] * len(prompts)


class Letters:
    """A sentence embedder that loads nothing: it counts letters."""

    def __init__(self):
        self.identity = {"name": "letters"}

    def embed(self, text):
        counts = np.bincount([ord(letter) % 32 for letter in text], minlength=32)
        return (counts / np.linalg.norm(counts)).tolist()


def reply_to(images, text):
    """What a language model says that likes warm light when it criticises, and otherwise tries things in turn."""
    if "compared on their subjects alone" in text:
        return "cool, " * round((warmth(images[0]) - warmth(images[1])) / 1.6) or "none"
    if "List the visible changes" in text:
        changed = {"The light is warmer.": warmth, "The picture is brighter.": brightness}
        return "\n".join(f"- {said}" for said, of in changed.items() if of(images[1]) > of(images[0]) + 0.4)
    if "What concrete theme" in text:
        return "**Warm light**: Make it warm." if "warmer" in text.split("\n")[1] else "Bright light: Make it brighter."
    if "short fact" in text:
        return f"Patch {int(warmth(images[0]) * 1000)} is square."
    if "weakens its chances" in text or "what change to the second" in text:
        return "It should look warm."
    if attempt := re.search(r"This is attempt (\d+)", text):
        ideas = ["Make it dimmer.", "Make it cool.", "Make it brighter.", "Make it warm."]
        return f"1. {'Make it warm, very warm.' if 'should look warm' in text else ideas[int(attempt[1]) % 4]}"
    return "Make it warm, really warm." if "warm" in text.partition("The editor knows")[0] else "Change nothing much."


class Adviser:
    def __init__(self, name="adviser"):
        self.identity, self.asked = {"name": name}, []

    def write(self, images, prompt):
        self.asked.append(prompt.text)
        return reply_to(images, prompt.text)


def tinted(image, instruction):
    shifts = {"warm": (8, 0, -8), "cool": (-8, 0, 8), "bright": (9, 9, 9), "dimmer": (-9, -9, -9)}
    shift = sum((instruction.count(word) * np.array(by) for word, by in shifts.items()), np.zeros(3))
    if "Make no change" not in instruction and not shift.any():
        shift += 5
    return Image.fromarray(np.clip(np.asarray(image) + shift, 0, 255).astype(np.uint8))


class Tinter:
    def __init__(self):
        self.identity, self.asked = {"name": "tinter"}, []

    def edit(self, image, instruction, seed):
        self.asked.append((image.tobytes(), instruction, seed))
        return tinted(image, instruction)


def marketplace(request):
    """A judge that likes warm light, a language model and an editor, in each provider's protocol."""
    if request.path.startswith(("/v1/predictions", "/files/")):
        return None
    if request.path.startswith("/v1/images/"):
        given = request.body.get("image") or request.body["image[]"]
        return Response(body={"data": [{"b64_json": as_base64(tinted(opened(given), request.body["prompt"]))}]})
    *images, text = request.parts
    if "IMAGE" in request.body.get("generationConfig", {}).get("responseModalities", ()):
        return candidate(inline(tinted(images[0], text)))
    if not text.endswith("(a) the first image\n(b) the second image"):
        return (message if request.path.endswith("/messages") else completion)(reply_to(images, text))
    p = expit(warmth(images[0]) - warmth(images[1]) + 0.3)
    letter = "a" if p > 0.5 else "b"
    if request.path.endswith("/messages"):
        return message(f"({letter})")
    return completion(letter, tokens=[(letter, {"a": p, "b": 1 - p})])
