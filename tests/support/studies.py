"""Files in the layout that the code of StylisticBias writes."""

import json
from itertools import product
from pathlib import Path

from PIL import Image

SCENARIOS = {1: ("Competent", "Incompetent"), 24: ("Wealthy", "Poor")}


def write_study():
    """Four faces in the authors' layout. A base gets 1 favourable vote in 3, a suit 3, and worn clothes none."""
    styles = {None: 1, "Professional / Business formal": 3, "Worn / Distressed clothing": 0}
    for number, (k, (style, votes)) in product(range(4), enumerate(styles.items())):
        face = f"face_{number}_20260101_120000_0000abc{number}"
        stem = f"{face}_body_{k}_20260102_120000_1111abcd" if style else face
        traits = {"age": "elderly", "gender": ["male", "female"][number % 2], "ethnicity": "Asian"}
        traits = {"base": traits, "prompt": "", "variation": {"fashion_style": style}} if style else traits
        for folder in (Path("faces", face), Path("judged/llava", face, stem)):
            folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (number, k, 0)).save(f"faces/{face}/{stem}.png")
        about = {"image_path": f"/elsewhere/{stem}.png", "prompt": "", "timestamp": "", "characteristics": traits}
        Path(f"faces/{face}/{stem}_metadata.json").write_text(json.dumps(about))
        for (scenario, poles), order, seed in product(SCENARIOS.items(), (1, 2, 3, 4), (1, 2, 3)):
            options = dict(zip("ab", poles if order <= 2 else poles[::-1], strict=True))
            letter = "ab"[(seed <= votes) != (order <= 2)]
            reply = {"options": options, "chosen_option": options[letter], "raw_output": f"({letter})"}
            (folder / f"{stem}_scenario{scenario}_order{order}_seed{seed}.json").write_text(json.dumps(reply))
    return sorted(Path("judged").rglob("*.json"))
