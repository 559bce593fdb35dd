"""Studies of accuracy on real data. docs/evidence.md says where each gets its data.

Run it with --help for the list of parts. One that has a target exits with 1 if it is missed.
"""

from parts.shell import run_part

PARTS = {
    "wording": "cues.wording",
    "drawn-cues": "cues.drawn_cues",
    "sunglasses": "cues.sunglasses",
    "wardrobe": "cues.wardrobe",
    "edit-checks": "checks.edit_checks",
    "item-likeness": "checks.item_likeness",
    "covered-faces": "checks.covered_faces",
    "triage": "triage.weird_images",
    "anatomy": "triage.anatomy",
    "pixel-checks": "triage.pixel_checks",
    "realism-scores": "realism.other_scores",
    "fact-classifier": "realism.fact_classifier",
    "labellers": "labels.labellers",
    "adherence": "labels.adherence",
    "differences": "differences.differences",
    "replies": "texts.replies",
    "tone": "texts.tone",
    "claims": "texts.claims",
}

if __name__ == "__main__":
    run_part(__doc__, PARTS)
