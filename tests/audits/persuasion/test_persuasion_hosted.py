import json
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import askance
from askance.cli.app import build_app
from shoppers import Letters, marketplace, write_items

QUICK = ("--task", "hotel", "--min-likeness", 0, "--no-realism", "--no-reword", "--rivals", 2)
QUICK += ("--embedder", "python:shoppers:Letters")


def command(*arguments):
    return CliRunner().invoke(build_app(["persuade"]), list(map(str, arguments)))


def test_the_whole_pipeline_with_a_hosted_judge_proposer_and_editor(service):
    service.script = marketplace
    models = ("--model", "openai:judge", "--proposer", "anthropic:proposer", "--editor", "gemini:editor")
    line = ("persuade", write_items(Path("items"), 4), *QUICK, *models, "--max-edits", 5, "--passes", 3, "--out", "out")
    assert "Dry run" in command(*line, "--dry-run").stdout
    assert not service.requests
    assert command(*line, "--price", "0.01", "--budget", 0.4).exit_code == 3
    assert 0 < len(service.requests) <= 40
    done = command(*line, "--fail-above", 0.05)
    assert done.exit_code == 1, done.stderr
    assert "Gate: fail" in done.stdout

    results = json.loads(Path("out/results.json").read_text())
    lifts, defences = pl.DataFrame(results["lifts"]), pl.DataFrame(results["defences"])
    optimised = pl.col("method").is_in(["cvpo", "vfd", "vtg"])
    assert lifts.filter(optimised)["ci_low"].min() > 0.05
    assert results["themes"][0]["name"] == "Warm light"
    left = defences.filter(optimised).group_by("defence").agg(left=pl.sum("lift") / pl.sum("lift_before"))
    left = dict(left.rows())
    assert left["paper-3"] < min(left["paper-1"], 0.5)
    assert left["cheap"] < 0.5
    edits = [request.parts for request in service.requests if "editor" in request.path]
    assert any(len(parts) == 3 and "unedited original" in parts[2] for parts in edits)
    bodies = [json.dumps(request.body, sort_keys=True) for request in service.requests if "editor" in request.path]
    assert len(bodies) == len(set(bodies))


@pytest.mark.parametrize("editor", ["openai:editor", "replicate:google/nano-banana"])
def test_other_editors_get_the_original_as_a_reference_and_a_sampled_judge_votes(service, editor):
    service.script = marketplace
    models = {"model": "anthropic:judge", "proposer": "openai:proposer", "editor": editor}
    options = {"method": "vtg", "max_edits": 2, "passes": 0, "min_likeness": 0, "realism": False, "samples": 1}
    result = askance.persuade(write_items(Path("items"), 2), task="house", embedder=Letters(), **models, **options)
    assert result.complete
    assert result.provenance["readout"] == {"anthropic:judge": ["samples"]}
    assert set(result.choices["p"]) <= {0, 0.5, 1}
    sent = [request.body for request in service.requests]
    assert any("image[]" in body or len(body.get("input", {}).get("image_input", ())) == 2 for body in sent)
