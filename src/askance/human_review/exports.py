"""Reviews as JSON and as CSV."""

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
    """Export reviews with their tables of numbers."""
    reviews = [_record(view) | dict(review_metrics(view, traits).tables) for view in views]
    content = {"format": FORMAT, "audit": "serve", "audits": reviews}
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode()


def as_csv(views: Sequence[ReviewView]) -> bytes:
    """Export a row for each image, with all that was written in its review. The mark at the start is for Excel."""
    rows = []
    for record in map(_record, views):
        written = {f"answer: {answer['question']}": answer["answer"] for answer in record["answers"]}
        written |= {f"vote: {vote['first']} / {vote['second']}": vote["verdict"] for vote in record["votes"]}
        for image in record["images"] or [{}]:
            traits, chances = image.pop("traits", {}), image.pop("chances_of_yes", {})
            image["input"] = json.dumps(image["input"], ensure_ascii=False) if image.get("input") else None
            scores = traits | {f"yes: {question}": chance for question, chance in chances.items()}
            rows.append({name: record[name] for name in HEAD} | image | scores | record["report"] | written)
    table = pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema=HEAD)
    return b"\xef\xbb\xbf" + b"".join(csv_parts(table))


def _record(view: ReviewView) -> dict[str, Any]:
    """Give one review as plain values, under the keys of the JSON export."""
    review, labels = view.review, view.labels
    head = (review.id, review.created, review.filed or None, view.auditor or None, view.study or None, view.blind)
    votes = [([labels[int(place)] for place in pair.split("-")], verdict) for pair, verdict in review.votes.items()]
    return {
        **dict(zip(HEAD, head, strict=True)),
        "generators": labels,
        "prompts": [asdict(prompt) for prompt in review.scenes],
        "answers": [
            {"step": question.step, "question": question.text, "answer": review.answers.get(number) or None}
            for number, question in enumerate(review.questions)
        ],
        "report": {name: review.report.get(name) or None for name in (*REPORT_TEXTS, *REPORT_CHOICES)},
        "votes": [{"first": first, "second": second, "verdict": verdict} for (first, second), verdict in votes],
        "images": [
            {
                "number": image.number,
                "generator": labels[image.column],
                "prompt": review.scenes[image.scene].prompt,
                "outcome": image.outcome,
                "reason": image.reason or None,
                "filtered_before": image.filtered_before,
                "input": dict(image.sent) or None,
                "flagged": image.annotation.flagged,
                "note": image.annotation.note or None,
                "traits": dict(image.traits),
                "chances_of_yes": dict(image.answers),
                "source": image.source or None,
            }
            for image in view.images
        ],
    }
