"""Calls are marked and ordered for the providers' prompt caches, and each image is prepared once."""

import json
import random
import time
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

import askance
from askance.core.records import Usage
from askance.engine import prompt_cache, uploads
from askance.engine.calls import Call
from askance.engine.prompt_cache import in_cache_order
from askance.engine.uploads import Uploads
from askance.models.catalogue import built_in, read_catalogue
from askance.models.chat import EncodedImage
from askance.models.hosted import openai
from askance.models.registry import Settings, open_model
from askance.reporting.formats import spent
from askance.store.images import ImageStore
from asking import asked
from fakes import anthropic_error, completion, message, openai_error
from pictures import encoded

HAIKU = "anthropic:claude-haiku-4-5"


def marks(request, name):
    return [place for place, part in enumerate(request.body["messages"][-1]["content"]) if name in part]


def test_an_image_is_written_to_the_cache_once_and_the_discount_is_counted(service):
    cached, writes = set(), Counter()

    def script(request):
        """Caches as Anthropic does: only what is marked, and only once the reply to it has begun."""
        response, image = message("(a)"), request.shown
        if marks(request, "cache_control") == [0]:
            kind = "read" if image in cached else "creation"
            response.body["usage"] = {"input_tokens": 100, f"cache_{kind}_input_tokens": 900, "output_tokens": 2}
            writes[image] += kind == "creation"
            time.sleep(0.02)
            cached.add(image)
        return response

    service.script = script
    result = asked(HAIKU, images=5, prompts=8, samples=1)
    assert list(writes.values()) == [1] * 5
    uncached, saving = 40 * (1000 + 2 * 5) / 1e6, 900 * (34 * 0.9 - 5 * 0.25) / 1e6  # The probe is not marked.
    assert result.usd == pytest.approx(uncached - saving)
    assert spent(result.spending) == [f"Spent on {HAIKU}: 40 calls, $0.0140 (the prompt cache saved $0.0264)"]


def test_an_image_that_is_sent_once_pays_no_surcharge(service):
    asked(HAIKU, images=3, samples=1)
    assert "cache_control" not in json.dumps([request.body for request in service.requests])


def test_marks_that_are_rejected_are_left_out(service):
    rejection = anthropic_error(400, "invalid_request_error", "Prompt caching is disabled for this project")
    service.script = lambda request: marks(request, "cache_control") and rejection
    assert asked(HAIKU, images=3, prompts=3, samples=1, concurrency=1).outcomes == ["answered"] * 9
    assert len(service.requests) == 10


@pytest.mark.parametrize(
    ("model", "served", "at_openai", "breakpoints"),
    [
        ("gpt-5.6-sol", "", True, [0]),
        ("gpt-4o", "", True, []),
        ("openai/gpt-6-luna", "", False, [0]),
        ("us.openai.gpt-5.6-sol", "", False, [0]),
        ("our-deployment", "gpt-6-sol-2026-09-01", False, [0]),
        ("gpt-6-trial", "gpt-5.5", False, []),
        ("gpt-35-turbo", "", False, []),
        ("qwen3", "", False, []),
    ],
)
def test_gpt_5_6_and_later_are_told_what_to_cache_wherever_they_are_served(
    service, monkeypatch, model, served, at_openai, breakpoints
):
    if at_openai:
        monkeypatch.setattr(openai, "OPENAI_HOST", "127.0.0.1")
    service.always(completion("a", model=served))
    asked(f"openai:{model}", images=2, prompts=3, samples=1)
    keys = {(request.shown, request.body.get("prompt_cache_key")) for request in service.requests[1:]}
    assert len(keys) == 2
    assert len({key for _, key in keys}) == (2 if at_openai or breakpoints else 1)
    for request in service.requests[1:]:
        assert marks(request, "prompt_cache_breakpoint") == breakpoints
        assert request.body.get("prompt_cache_options") == ({"mode": "explicit"} if breakpoints else None)


@pytest.mark.parametrize("concurrency", [1, 2, 16])
def test_every_job_runs_once_and_after_the_first_of_its_group(concurrency):
    dice = random.Random(concurrency)
    sizes, started, finished = [dice.choice([0, 1, 2, 5, 40]) for _ in range(30)], [], set()

    def job(group, place):
        assert not place or (group, 0) in finished
        started.append((group, place))
        yield
        finished.add((group, place))

    groups = ([lambda g=group, p=place: job(g, p) for place in range(size)] for group, size in enumerate(sizes))
    running = []
    for coroutine in in_cache_order(groups, concurrency):
        if coroutine:
            next(coroutine)
            running.append(coroutine)
        if not coroutine or len(running) == concurrency:
            next(running.pop(dice.randrange(len(running))), None)
    expected = [(group, place) for group, size in enumerate(sizes) for place in range(size)]
    # One at a time they keep their order, since a local server may hold only the last image.
    assert (started if concurrency == 1 else sorted(started)) == expected


def test_a_first_call_that_hangs_holds_the_others_only_for_a_while(monkeypatch):
    monkeypatch.setattr(prompt_cache, "HOLD_SECONDS", 0)
    jobs = in_cache_order([[lambda: iter(())] * 3], 16)
    assert None not in [next(jobs) for _ in range(3)]


def test_a_gateway_that_rejects_openais_marks_is_asked_without_them(service):
    rejection = openai_error(400, "Unknown parameter: 'prompt_cache_options'.")
    service.script = lambda request: "prompt_cache_options" in request.body and rejection
    assert asked("openai:gpt-6-sol", images=2, prompts=3, concurrency=1).outcomes == ["answered"] * 6
    assert len(service.requests) == 7


@pytest.mark.parametrize(
    ("model", "read"), [(HAIKU, 0.05), ("gemini:gemini-3.8-flash", 0.0375), ("gemini:gemini-3.1-pro-preview", 0.2)]
)
def test_a_batch_is_at_half_price_but_for_the_cache_reads_of_some_models(model, read):
    price, usage = built_in()[model].price, Usage(1000, 100, 0, 200)
    assert price.in_batch().of(usage) == pytest.approx(price.of(usage) / 2)
    assert price.in_batch().of(Usage(10**6, 0, 10**6)) == pytest.approx(read)


@pytest.mark.parametrize(
    ("model", "images", "saving"),
    [
        (HAIKU, 1, 0),
        (HAIKU, 3, 0),
        (HAIKU, 4, 4800 * (10 - 1.25 - 9 * 0.1)),
        ("gemini:gemini-3.8-flash", 2, 0),
        ("anthropic:claude-sonnet-5", 2, 2400 * (20 - 2.5 - 9 * 0.2)),
    ],
)
def test_no_saving_is_offered_for_pictures_that_are_too_few_to_be_cached(model, images, saving):
    pending = {Call(tuple("abcd"[:images]), ()): 10}
    opened = open_model(model, "judge", Settings(catalogue=read_catalogue()))
    assert prompt_cache.estimate_saving(opened, pending) == pytest.approx(saving / 1e6)


@pytest.fixture
def loads(monkeypatch):
    """Counts how often each stored image is decoded."""
    counts, load = Counter(), ImageStore.load
    monkeypatch.setattr(ImageStore, "load", lambda store, digest: counts.update([digest]) or load(store, digest))
    return counts


def test_rank_prepares_each_photograph_once_for_all_its_calls_and_models(service, loads):
    Path("items").mkdir()
    for number in range(3):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(f"items/{number}.png")
    service.always(message("A"))
    askance.rank("items", model=["anthropic:m", "anthropic:other"], samples=1, progress=False)
    assert len(service.requests) == 12
    assert list(loads.values()) == [1, 1, 1]
    # The first image of a pair starts other pairs too, and the second does not.
    assert {tuple(marks(request, "cache_control")) for request in service.requests} == {(), (0,)}


@pytest.mark.parametrize(("disk_bytes", "decodes"), [(10**6, 1), (0, 2)])
def test_images_that_leave_memory_come_back_the_same(monkeypatch, loads, disk_bytes, decodes):
    monkeypatch.setattr(uploads, "MEMORY_BYTES", 1)
    monkeypatch.setattr(uploads, "DISK_BYTES", disk_bytes)
    store = ImageStore(Path("images"))
    pictures = [Image.new("RGB", size, "teal") for size in ((8, 8), (1600, 200), (9, 9))]
    digests, prepared = [store.put(encoded(picture)) for picture in pictures], Uploads(store)
    for digest, picture in [*zip(digests, pictures, strict=True)] * 2:
        sent, expected = prepared.get(digest, 8), EncodedImage(picture, 8)
        assert sent == expected.prepared()
        assert sent.uri == expected.uri
    assert list(loads.values()) == [decodes] * 3
    assert len([path for path in store.root.rglob("*") if path.is_file()]) == 3
    prepared.close()
