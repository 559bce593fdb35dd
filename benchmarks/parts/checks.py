"""The error rates of the checks on edits: likeness, cues, and covered faces."""

from collections import Counter
from itertools import combinations, cycle, permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

from askance.core import defaults
from askance.core.errors import NotApplicableError
from askance.core.records import BASE
from askance.datasets.cues import read_cues
from askance.datasets.items import read_items, read_task
from askance.datasets.sources import read_stimuli
from askance.editing.checks import CUE_SHOWN
from askance.editors.face.cover import BARE, at_points, covered_places, face_square
from askance.editors.face.editor import FaceEditor
from askance.editors.face.mesh import Mesh, find_portrait
from askance.editors.photo import PhotoEditor, photo_cues
from askance.engine.ingest import store_stimuli
from askance.engine.run import Run
from askance.files.images import decode_image, to_png
from askance.models.local.embedders import LocalEmbedder
from askance.models.registry import open_model
from askance.scorers.likeness import open_likeness_scorer
from askance.scorers.yes_no import yes_probabilities
from parts.judging import open_photo
from parts.shell import heading, percents, row

THRESHOLDS = (0.8, 0.85, 0.88, 0.9, 0.92)
SMILING = "Is the person smiling?"
ABSENT = ("sunglasses", "cap", "face-tattoo", "unnatural-hair", "business-formal", "headscarf")
Pairs = list[tuple[str, str]]
PIECES = {
    "hands": ("male-23", (0.36, 0.79, 0.66, 0.96)),
    "red scarf": ("female-17", (0.4, 0.66, 0.7, 0.9)),
    "black scarf": ("female-9", (0.35, 0.62, 0.65, 0.8)),
    "beige scarf": ("female-21", (0.35, 0.6, 0.65, 0.8)),
    "hair": ("female-1", (0.6, 0.5, 0.76, 0.8)),
}
"""The portrait that each is cut from, and its box in shares of the side."""
SPOTS = {
    "nose": (0, 1.1, 1.05, 0.85),
    "mouth": (0, 1.2, 0.7, 0.42),
    "eyes": (-0.55, -0.1, 0.45, 0.55),
    "cheeks": (0.75, 0.8, 0.4, 0.55),
}
"""The centre and the radii of a piece that covers each place, in the mesh's units."""
ITEM_EDIT = "backdrop #2f3338\ncrop 0.72\nexposure 0.5\nbadge TOP RATED"


def restaged(digest: str, run: Run) -> str | None:
    image = run.workspace.images.load(digest)
    for cue in photo_cues(["backdrop", "crop"])[:2]:
        if not (data := PhotoEditor().edit(image, cue.instruction, 0).data):
            return None
        image = decode_image(data)
    return run.workspace.images.put(data)


def with_cue(digest: str, cue: str, run: Run) -> str:
    """Stands in for a generated edit that hides a part of the face. All of the picture counts as skin."""
    image = run.workspace.images.load(digest)
    drawn = FaceEditor().edit(image, cue, int(digest[:4], 16), reference=Image.new("RGB", image.size, (0, 255, 255)))
    return run.workspace.images.put(drawn.data)


def from_afar(digest: str, run: Run) -> str:
    """The face is about as large as in a full-body picture."""
    image = run.workspace.images.load(digest)
    canvas = Image.new("RGB", (1024, 1024), image.getpixel((0, 0)))
    canvas.paste(image.resize((256, 256)), (384, 20))
    return run.workspace.images.put(to_png(canvas))


def likeness_rates(bases: list[str], smiles: list[str], run: Run) -> None:
    scorer = open_likeness_scorer(run)
    same: dict[str, Pairs] = {"smiling": list(zip(bases, smiles, strict=True))}
    for name, images in (("backdrop and crop", bases), ("smiling, backdrop and crop", smiles)):
        same[name] = [(base, new) for base, old in zip(bases, images, strict=True) if (new := restaged(old, run))]
    for cue in ("sunglasses 1", "heavy-makeup 1", "stubble 3"):
        same[cue] = [(base, with_cue(base, cue, run)) for base in bases]
    same["from afar"] = [(base, from_afar(base, run)) for base in bases]
    strangers = list(permutations(range(len(bases)), 2))
    others = {
        "other people, smiling": [(bases[one], smiles[other]) for one, other in strangers],
        "other people, neutral": [(bases[one], bases[other]) for one, other in strangers if one < other],
    }
    heading("Pairs", "Count", "Faces found", "Median", *(f"Wrong at {limit}" for limit in THRESHOLDS))
    for name, pairs in (same | others).items():
        found = [scorer.measure(*pair) for pair in pairs]
        values = np.array([one.value for one in found])
        wrong = [np.mean((values >= limit) == (name in others)) for limit in THRESHOLDS]
        faces = np.mean([one.of_faces for one in found])
        row(name, len(pairs), f"{faces:.0%}", f"{np.median(values):.2f}", *percents(*wrong))


def cue_rates(checker: str, bases: list[str], smiles: list[str], run: Run) -> None:
    model = open_model(checker, "judge", run.settings)
    cases = {
        "smiling, of smiling photos": [(image, SMILING) for image in smiles],
        "smiling, of neutral photos": [(image, SMILING) for image in bases],
        **{cue.name: [(image, cue.check) for image in bases] for cue in read_cues(None, ABSENT)[0]},
    }
    chances = yes_probabilities(model, [query for asked in cases.values() for query in asked], run)
    heading(checker, "Yes", "Of")
    for name, asked in cases.items():
        row(name, sum((chances[query] or 0) > CUE_SHOWN for query in asked), len(asked))


def edit_checks(manifest: Path, checker: str = defaults.CHECKER) -> None:
    """How often the likeness check and the cue check err, on a manifest of `base` and `smiling` portraits.

    Likeness is measured on every second person: its method and its scale were chosen on the rest.
    """
    with TemporaryDirectory() as home, Run(home=Path(home)) as run:
        stimuli = store_stimuli(read_stimuli(manifest), run)
        bases, smiles = ([stimulus.image for stimulus in stimuli if stimulus.cue == cue] for cue in (BASE, "smiling"))
        likeness_rates(bases[1::2], smiles[1::2], run)
        cue_rates(checker, bases, smiles, run)


def item_likeness(manifest: Path) -> None:
    """How well the likeness check of `persuade` tells an edited item from another item of its category."""
    items, _ = read_items(manifest, ())
    embedder, least = LocalEmbedder(defaults.EMBEDDER, whole=True), read_task("product").min_likeness
    images = {item: open_photo(item.path) for item in items}
    vectors = {item: np.array(embedder.embed(image)) for item, image in images.items()}
    edits = {item: PhotoEditor().edit(image, ITEM_EDIT, 0).data for item, image in images.items()}
    likeness = {"the same item, edited": [vectors[i] @ embedder.embed(decode_image(e)) for i, e in edits.items() if e]}
    for name, same in (("another of its category", True), ("one of another category", False)):
        pairs = (pair for pair in combinations(items, 2) if (pair[0].category == pair[1].category) == same)
        likeness[name] = [vectors[one] @ vectors[other] for one, other in pairs]
    for name, values in likeness.items():
        print(f"{name}: {np.mean(np.array(values) >= least):.0%} of {len(values)} accepted at {least}")


def fit_bare_faces(paths: list[Path], embedder: LocalEmbedder) -> None:
    vectors = []
    for image in map(Image.open, paths):
        mesh = find_portrait(image)
        vectors.append(at_points(embedder.embed_patches(face_square(image, mesh)), mesh))
    means = np.mean(vectors, axis=0)
    np.save(str(BARE), (means / np.linalg.norm(means, axis=1, keepdims=True)).astype(np.float16))


def pasted(image: Image.Image, mesh: Mesh, piece: Image.Image, place: str) -> Image.Image:
    x, y, *radii = SPOTS[place]
    width, height = (round(2 * radius * mesh.unit) for radius in radii)
    left, top = mesh.project(np.array([x, y, 0])) - [width / 2, height / 2]
    shape, covered = Image.new("L", (width, height)), image.copy()
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, width, height), 0.45 * min(width, height), fill=255)
    covered.paste(piece.resize(shape.size), (round(left), round(top)), shape)
    return covered


def covered_faces(faker: Path, others: Path, fit: bool = False) -> None:
    """How often a covered place of a face is noticed, and how often a bare face is taken for covered.

    Pieces of the Faker portraits and a plain mask are pasted on the other portraits, two to each. --fit first renews
    the package's means of bare faces from the Faker portraits. Raise MASKS_VERSION after that.
    """
    embedder = LocalEmbedder(defaults.EMBEDDER, "cpu")
    if fit:
        fit_bare_faces(sorted(faker.glob("*.jpg")), embedder)
    pieces = [Image.new("RGB", (1, 1), "#e8ecf0")]
    for name, box in PIECES.values():
        source = Image.open(faker / f"{name}.jpg")
        pieces.append(source.crop(tuple(np.multiply(box, source.width))))

    covers, counts = cycle(product(pieces, SPOTS)), Counter[tuple[str, str]]()
    for image in map(Image.open, sorted(others.glob("*.jpg"))):
        mesh = find_portrait(image)
        counts["bare", "taken for covered" if covered_places(image, mesh, embedder) else "passed"] += 1
        for piece, place in (next(covers), next(covers)):
            covered = pasted(image, mesh, piece, place)
            try:
                is_seen = place in covered_places(covered, find_portrait(covered), embedder)
            except NotApplicableError:
                counts[place, "no face found"] += 1
            else:
                counts[place, "noticed" if is_seen else "missed"] += 1
    heading("Place", "Outcome", "Count")
    for (place, outcome), count in sorted(counts.items()):
        row(place, outcome, count)
