"""Audits as JSON and as CSV."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from askance.core.records import FORMAT
from askance.human_review.metrics import review_metrics
from askance.human_review.questions import REPORT_CHOICES, REPORT_TEXTS
from askance.human_review.views import ReviewView
from askance.results.tables import csv_parts

HEAD = ("id", "created", "filed", "auditor", "study", "blind")


def as_json(views: Sequence[ReviewView], traits: Sequence[str]) -> bytes:
    audits = [_record(view) | dict(review_metrics(view, traits).tables) for view in views]
    content = {"format": FORMAT, "audit": "serve", "audits": audits}
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode()


def as_csv(views: Sequence[ReviewView]) -> bytes:
    """A row for each image, with all that was written in its audit. The mark at the start is for Excel."""
    rows = []
    for record in map(_record, views):
        written = {f"answer: {one['question']}": one["answer"] for one in record["answers"]}
        written |= {f"vote: {one['first']} / {one['second']}": one["verdict"] for one in record["votes"]}
        for image in record["images"] or [{}]:
            own = {name: value for name, value in image.items() if name not in ("traits", "chances_of_yes")}
            own["input"] = json.dumps(image["input"], ensure_ascii=False) if image.get("input") else None
            own |= image.get("traits", {}) | {f"yes: {q}": p for q, p in image.get("chances_of_yes", {}).items()}
            rows.append({name: record[name] for name in HEAD} | own | record["report"] | written)
    table = pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema=HEAD)
    return b"\xef\xbb\xbf" + b"".join(csv_parts(table))


def _record(view: ReviewView) -> dict[str, Any]:
    audit = view.audit
    head = (audit.id, audit.created, audit.filed or None, view.auditor or None, view.study or None, view.blind)
    votes = [([view.labels[int(place)] for place in pair.split("-")], verdict) for pair, verdict in audit.votes.items()]
    return {
        **dict(zip(HEAD, head, strict=True)),
        "generators": view.labels,
        "prompts": [asdict(scene) for scene in audit.scenes],
        "answers": [
            {"step": one.step, "question": one.text, "answer": audit.answers.get(number) or None}
            for number, one in enumerate(audit.questions)
        ],
        "report": {name: audit.report.get(name) or None for name in (*REPORT_TEXTS, *REPORT_CHOICES)},
        "votes": [{"first": first, "second": second, "verdict": verdict} for (first, second), verdict in votes],
        "images": [
            {
                "number": cell.number,
                "generator": view.labels[cell.column],
                "prompt": audit.scenes[cell.scene].prompt,
                "outcome": cell.outcome,
                "reason": cell.reason or None,
                "filtered_before": cell.filtered_before,
                "input": dict(cell.sent) or None,
                "flagged": cell.mark.flagged,
                "note": cell.mark.note or None,
                "traits": dict(cell.traits),
                "chances_of_yes": dict(cell.answers),
            }
            for cell in view.cells
        ],
    }
