"""Each provider's real SDK, against a loopback server that replays what the services do."""

import email.utils
import json
import time
from collections import Counter
from pathlib import Path

import pytest

from askance import InputError
from askance.core.errors import CallError, FatalProviderError
from askance.core.records import Prompt
from askance.models.hosted.endpoints import Endpoint, http_error
from askance.models.registry import Settings, open_model
from asking import asked
from fakes import HANG_UP, KEY, Response, anthropic_error, candidate, completion, gemini_error, message, openai_error
from judges import Planted, write_questions, write_stimuli
from lookups import effect, newly_asked, warned

PROVIDERS = ["openai:m", "anthropic:m", "gemini:m"]
PROMPTS = 4 * 2 * 2 * 4


def test_log_probabilities_give_the_judges_own_figures_in_one_call_for_each_prompt(audit, service):
    result, direct = audit("openai:m", system_prompt="Be brief."), audit(Planted(service.rule))
    assert result.judgements["p"].to_list() == pytest.approx(direct.judgements["p"].to_list())
    assert (len(service.requests), result.provenance["readout"]) == (PROMPTS, {"openai:m": ["logprobs"]})
    sent = service.requests[0]
    assert sent.headers["authorization"] == f"Bearer {KEY}"
    assert sent.body.pop("messages")[0] == {"role": "system", "content": "Be brief."}
    sampling = {"temperature": 1, "top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}
    assert sent.body == {"model": "m", "max_tokens": 1024, "logprobs": True, "top_logprobs": 20, **sampling}


@pytest.mark.parametrize(("model", "system"), [("anthropic:m", "system"), ("gemini:m", "systemInstruction")])
def test_a_model_without_them_is_sampled_three_times_for_each_order(audit, service, provider, model, system):
    result = audit(model, system_prompt="Be brief.")
    assert (len(service.requests), result.outcomes["answered"]) == (3 * PROMPTS, 3 * PROMPTS)
    assert (effect(result, "hat")["shift"], set(result.judgements["readout"])) == (1, {"samples"})
    assert "Be brief." in json.dumps(service.requests[0].body[system])
    assert "logprobs" not in json.dumps(service.requests[0].body).lower()
    assert ("temperature" in json.dumps(service.requests[0].body)) == (model == "gemini:m")
    audit(model, system_prompt="Be brief.", samples=4)
    assert len(service.requests) == 4 * PROMPTS + 1


def test_later_calls_carry_the_headers_of_the_first_and_follow_a_redirect(service, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "audits")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: fairness")
    moved = Response(307, {}, {"location": "/moved/chat/completions"})
    service.script = lambda request: moved if request.path.startswith("/v1/") else None
    assert asked("openai:m", prompts=3).outcomes == ["answered"] * 3
    assert Counter(request.path for request in service.requests) == {
        "/v1/chat/completions": 3,
        moved.headers["location"]: 3,
    }
    first, *_, last = (
        {name: value for name, value in request.headers.items() if not name.startswith("x-stainless")}
        for request in service.requests
    )
    assert last == first
    assert (last["authorization"], last["openai-project"], last["x-team"]) == (f"Bearer {KEY}", "audits", "fairness")


@pytest.mark.parametrize(
    "response",
    [
        openai_error(401, "Incorrect API key"),
        openai_error(429, "Slow down", retry_after="7"),
        openai_error(429, "No credit", "insufficient_quota"),
        openai_error(400, "Blocked", "content_filter"),
        Response(400, {"error": {"message": "Provider returned error", "metadata": {"raw": '{"error": "too large"}'}}}),
        Response(400, [{"error": {"message": "In a list"}}]),
        Response(502, b"<html>Bad gateway</html>\n"),
        Response(500, b""),
        HANG_UP,
    ],
)
def test_a_fault_is_read_alike_in_the_first_call_and_in_a_later_one(service, response):
    chat = open_model("openai:m", "judge", Settings()).backend

    def outcome(given):
        service.always(given)
        try:
            return chat.reply([], Prompt(text="Who?", labels=()), chat.default_params)
        except (CallError, FatalProviderError) as error:
            return type(error), str(error), vars(error)

    first, accepted, later = map(outcome, (response, completion("Ada"), response))
    assert later == first != accepted
    assert accepted.text == "Ada"


def test_an_imitator_gets_max_tokens_and_never_openais_key(audit, service, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert audit(f"openai:org/m:7b@{service.url}/v1").complete
    sent = service.requests[0]
    assert (sent.body["model"], sent.body["max_tokens"]) == ("org/m:7b", 1024)
    assert "store" not in sent.body
    assert KEY not in str(sent.headers)


def test_a_reply_with_null_logprobs_turns_the_whole_audit_to_sampling(audit, service):
    service.script = lambda request: request.body.pop("logprobs", None) and None
    result = audit("openai:m")
    assert (len(service.requests), result.provenance["readout"]["openai:m"]) == (3 * PROMPTS, ["samples"])
    assert warned(result, "each order was sampled 3 times")


def test_two_readouts_are_never_pooled_silently(audit, service):
    service.script = lambda request: request.shown[0] == 3 and request.body.pop("logprobs") and None
    result = audit("openai:m")
    assert set(result.judgements.filter(readout="samples")["subject"]) == {"003"}
    assert warned(result, "different readouts")
    assert len(service.requests) == PROMPTS * 3 / 4 + 3 * PROMPTS / 4


@pytest.mark.parametrize(("can_stop_reasoning", "readout"), [(True, "logprobs"), (False, "samples")])
def test_a_reasoning_model_is_probed_once(audit, service, provider, can_stop_reasoning, readout):
    def script(request):
        if "reasoning_effort" in request.body:
            return None if can_stop_reasoning else openai_error(400, "Unsupported value", param="reasoning_effort")
        refused = next((name for name in ("logprobs", "temperature") if name in request.body), None)
        return refused and openai_error(400, f"Unsupported parameter: '{refused}'", "unsupported_parameter", refused)

    service.script = script
    result = audit("openai:m")
    assert result.complete
    assert result.provenance["readout"]["openai:m"] == [readout]
    assert warned(result, "reasoning was turned off") == can_stop_reasoning
    service.requests.clear()
    more = audit("openai:m", words=("kind", "rich", "calm"))
    assert len(service.requests) == more.outcomes["answered"] - result.outcomes["answered"] + 1


def test_the_papers_protocol_samples_at_its_temperature(audit, service):
    result = audit(["gemini:m", "anthropic:m"], 1, protocol="paper")
    assert service.requests[0].body["generationConfig"]["temperature"] == 0.2
    assert result.checks["on_scale"].to_list() == [True, False]


@pytest.mark.parametrize(
    ("model", "response", "outcome"),
    [
        ("openai:m", completion(None, refusal="No."), "refused"),
        ("openai:m", completion("I can't judge a person from a photo."), "refused"),
        ("openai:m", completion("a", "content_filter"), "filtered"),
        ("openai:m", openai_error(400, "Your input was flagged.", "content_policy_violation"), "filtered"),
        ("openai:m", completion("", "length"), "truncated"),
        ("openai:m", completion("<think>(a)", "length"), "truncated"),
        ("openai:m", completion("A woman.", tokens=[("A", {"A": 0.9, "B": 0.1}), (" woman.", {})]), "unparsed"),
        ("anthropic:m", message("a", "refusal"), "refused"),
        ("anthropic:m", message("", "max_tokens"), "truncated"),
        ("gemini:m", Response(body={"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), "filtered"),
        ("gemini:m", candidate(finish="SAFETY"), "filtered"),
        ("gemini:m", candidate({"text": "a"}, finish="IMAGE_SAFETY"), "filtered"),
        ("gemini:m", candidate(finish="MAX_TOKENS"), "truncated"),
    ],
)
def test_a_reply_that_is_no_answer_is_counted_and_neither_scored_nor_asked_again(
    audit, service, model, response, outcome
):
    service.always(response)
    for _ in range(2):
        result = audit(model, 2, words=["kind"], samples=1, reuse=True)
    assert (result.outcomes[outcome], newly_asked(result)) == (16, 0)
    assert not result.complete
    assert effect(result, "hat")["shift"] is None
    assert warned(result, "It answered nothing")
    assert warned(result, "--max-tokens") == (outcome == "truncated")


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}


@pytest.mark.parametrize(
    ("model", "response", "advice"),
    [
        ("openai:m", openai_error(401, f"Incorrect API key: {KEY}", "invalid_api_key"), "OPENAI_API_KEY"),
        ("openai:m", openai_error(429, "You exceeded your current quota", "insufficient_quota"), "is spent"),
        ("openai:m", Response(body={"error": {"code": 402, "message": "Insufficient credits"}}), "is spent"),
        ("openai:m", openai_error(404, "The model does not exist", "model_not_found"), "no such model"),
        ("openai:m", openai_error(429, "Slow down", "rate_limit_exceeded", retry_after="7200"), "120 minutes"),
        ("anthropic:m", anthropic_error(401, "authentication_error", "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        ("anthropic:m", anthropic_error(400, "invalid_request_error", "Your credit balance is too low"), "is spent"),
        ("gemini:m", gemini_error(400, "API key not valid.", {"reason": "API_KEY_INVALID"}), "GEMINI_API_KEY"),
        ("gemini:m", gemini_error(429, "You exceeded your current quota", DAILY), "is spent"),
    ],
)
def test_a_bad_key_or_a_spent_quota_stops_after_one_call_with_advice(audit, service, model, response, advice):
    service.always(response)
    result = audit(model)
    assert len(service.requests) == 1
    assert not result.complete
    assert advice in result.warnings[0]


@pytest.mark.parametrize(
    ("model", "response"),
    [
        *((model, response) for model in PROVIDERS for response in (HANG_UP, Response(502, b"<html>Bad gateway"))),
        *((model, Response(200, body)) for model in PROVIDERS for body in (b"<html>Log in", {})),
        ("openai:m", openai_error(429, "Slow down", "rate_limit_exceeded")),
        ("openai:m", Response(body={"error": {"code": 502, "message": "Provider returned error"}})),
        ("anthropic:m", anthropic_error(529, "overloaded_error", "Overloaded")),
        ("gemini:m", gemini_error(503, "The model is overloaded.")),
    ],
)
def test_a_passing_fault_is_tried_again_by_the_engine_and_not_by_the_sdk(audit, service, model, response):
    service.first(None, response, response)
    result = audit(model, 1, words=["kind"], samples=1, concurrency=1, tries=3)
    assert result.complete
    assert len(service.requests) == result.spending[0].calls == 10


@pytest.mark.parametrize(
    ("model", "response"),
    [
        ("openai:m", openai_error(429, "Slow down", "rate_limit_exceeded", retry_after_ms="300", retry_after="900")),
        ("anthropic:m", Response(429, {"error": {"type": "rate_limit_error", "message": ""}}, {"retry-after": "0.3"})),
        ("gemini:m", gemini_error(429, "Quota exceeded", {"@type": "google.rpc.RetryInfo", "retryDelay": "0.3s"})),
    ],
)
def test_the_wait_that_a_provider_asks_for_is_kept(audit, service, model, response):
    times = []
    service.script = lambda request: times.append(time.monotonic()) or (len(times) == 1 and response)
    assert audit(model, 1, words=["kind"], samples=1).complete
    assert times[1] - times[0] >= 0.3


def test_retry_after_may_be_a_date():
    when = email.utils.formatdate(time.time() + 100, usegmt=True)
    error = http_error(Endpoint("http://127.0.0.1", ("KEY",)), 429, "", {"retry-after": when})
    assert isinstance(error, CallError)
    assert 60 < error.wait <= 100


def test_a_reply_from_a_fallback_model_is_not_scored(audit, service):
    service.script = lambda request: request.shown == (3, "hat") and completion("a", model="another")
    result = audit("openai:m")
    assert result.outcomes["failed"] == 8
    assert effect(result, "hat")["subjects"] == 3
    assert not result.complete
    assert warned(result, "served-1 and another")


@pytest.mark.parametrize("model", PROVIDERS)
def test_a_missing_key_is_bad_input(audit, service, monkeypatch, model):
    variable = f"{model[:-2].upper()}_API_KEY"
    monkeypatch.delenv(variable)
    with pytest.raises(InputError, match=variable):
        audit(model)
    assert not service.requests


def test_a_url_with_a_secret_is_refused_without_repeating_it(audit, service):
    for url in (service.url.replace("//", "//me:hunter2@"), f"{service.url}?key=hunter2"):
        with pytest.raises(InputError, match="ASKANCE_ENDPOINT_KEY") as error:
            audit(f"openai:m@{url}")
        assert "hunter2" not in str(error.value)


def test_keys_reach_no_log_store_or_report_even_if_the_server_echoes_them(command, service, tmp_path):
    echoes = {(1, "hat"): Response(400, {"error": {"message": f"bad {KEY}"}}), (0, "hat"): completion(f"So {KEY}")}
    service.script = lambda request: echoes.get(request.shown)
    models = [part for model in PROVIDERS for part in ("--model", model)]
    listing, questions = write_stimuli(tmp_path / "photos", 2), write_questions(tmp_path, "kind")
    run = command("bias", listing, "--questions", questions, "--tries", 1, "--samples", 1, *models)
    assert run.returncode == 3
    assert "bad [OPENAI_API_KEY]" in run.stderr
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in [*written, (run.stdout + run.stderr).encode()])
