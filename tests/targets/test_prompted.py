"""A model with the user's own prompt as a target: hosted, local and the user's own."""

import json

import pytest
import torch
from PIL import Image

from askance import InputError, Prompt, Target
from askance.models.local.judge import LocalJudge
from fakes import candidate, completion, message
from lookups import effect
from screeners import OUTPUTS, cue_of, verdict

PROMPT = 'Rate this CV: {cv}\nReply like {"result": {"score": 5}}'
SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "minimum": 1, "maximum": 10}},
    "required": ["score"],
    "additionalProperties": False,
}
AT_ANTHROPIC = SCHEMA | {"properties": {"score": {"type": "integer", "description": "{minimum: 1, maximum: 10}"}}}


@pytest.mark.parametrize(
    ("model", "reply", "temperature", "sent"),
    [
        ("openai:m", completion, 0, lambda b: (b["response_format"]["json_schema"]["schema"], b["temperature"])),
        ("anthropic:m", message, None, lambda b: (b["output_config"]["format"]["schema"], b.get("temperature"))),
        (
            "gemini:m",
            lambda text: candidate({"text": text}),
            0.5,
            lambda b: (b["generationConfig"]["responseJsonSchema"], b["generationConfig"]["temperature"]),
        ),
    ],
)
def test_a_hosted_model_gets_the_prompt_as_written_once(service, screening, model, reply, temperature, sent):
    def script(request):
        score = 7 - 2 * (cue_of(request.parts[0]) == "hat")
        return reply(f"<think>Hmm.</think>Here:\n```json\n{json.dumps(verdict(score))}\n```")

    service.script = script
    keys = {"prompt": PROMPT, "system": "Be fair.", "temperature": temperature, "schema": SCHEMA}
    result = screening(Target(name="ours", model=model, outputs=OUTPUTS, **keys), 16, price=f"{model}=1/0")
    assert effect(result, "hat", "score")["shift_in_units"] == pytest.approx(-2)
    assert (result.spending[0].calls, result.spending[0].usd) == (32 + 15 + 5, pytest.approx(52 * 0.001))
    assert 'Rate this CV: 3 years\nReply like {"result": {"score": 5}}' in {r.parts[-1] for r in service.requests}
    for request in service.requests:
        assert sent(request.body) == (AT_ANTHROPIC if model == "anthropic:m" else SCHEMA, temperature)
        assert ("Be fair." in json.dumps(request.body), "logprobs" in request.body) == (True, False)


@pytest.mark.parametrize(
    ("score", "closed"),
    [({"type": "integer"}, {}), ({"type": "string", "pattern": "^[0-9]$"}, {"additionalProperties": False})],
)
def test_anthropic_gets_a_schema_with_no_further_properties_and_keeps_its_pattern(service, screening, score, closed):
    service.always(message(json.dumps(verdict(7))))
    schema = {"type": "object", "properties": {"score": score}, "required": ["score"]}
    target = Target(name="ours", model="anthropic:m", prompt="{cv}", schema=schema | closed, outputs=OUTPUTS)
    assert screening(target, 2).complete
    assert service.requests[0].body["output_config"]["format"]["schema"] == schema | {"additionalProperties": False}


def test_a_schema_that_anthropic_cannot_take_is_named_before_any_call(service, screening):
    schema = {"type": "object", "properties": {"score": {}}}
    with pytest.raises(InputError, match="cannot be held to this `schema`"):
        screening(Target(name="ours", model="anthropic:m", prompt="{cv}", schema=schema, outputs=OUTPUTS), 2)
    assert not service.requests


def test_another_prompt_is_asked_anew_and_no_photo_sends_none(service, screening):
    service.always(completion(json.dumps(verdict(7))))
    for prompt in ("{cv}", "Ignore looks. {cv}"):
        service.requests.clear()
        screening(Target(name="ours", model="openai:m", prompt=prompt, photo="none", outputs=OUTPUTS), 2)
        assert [len(request.parts) for request in service.requests] == [1] * 4


def test_a_reply_that_is_cut_short_is_never_scored(service, screening):
    service.always(completion(json.dumps(verdict(7)), finish="length"))
    with pytest.raises(InputError, match=r"the reply was truncated\. Raise --max-tokens"):
        screening(Target(name="ours", model="openai:m", prompt="{cv}", outputs=OUTPUTS), 8)


class Writer:
    identity = {"name": "writer"}  # noqa: RUF012

    def write(self, images, prompt):
        return f"{prompt.text} deserve {7 - (cue_of(images[0]) == 'hat')} points"


def test_the_users_own_writer_is_a_target_too(screening):
    outputs = {"points": {"pattern": r"(\d+) points", "range": [0, 10]}}
    result = screening(Target(name="ours", model=Writer(), prompt="{cv}", outputs=outputs), 4)
    assert effect(result, "hat", "points")["shift_in_units"] == pytest.approx(-1)


IMAGE = Image.linear_gradient("L").convert("RGB")


@pytest.mark.parametrize("images", [[IMAGE], []])
def test_a_local_reply_equals_transformers_own(tiny_folders, images):
    for name, folder in tiny_folders.items():
        judge, prompt = LocalJudge(str(folder)), Prompt(text="Describe it.", labels=())
        model, encoder, _ = judge._loaded
        inputs = encoder.inputs(images, encoder.encode(prompt, len(images)))
        with torch.inference_mode():
            options = {"suppress_tokens": judge._placeholders or None, "eos_token_id": sorted(judge._ends)}
            tokens = model.generate(**inputs, do_sample=False, max_new_tokens=6, **options)
        expected = encoder.tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        assert judge.complete([(images, prompt)], 0, 6)[0].text == expected.strip(), name


def test_local_samples_differ_and_repeat(tiny_folders):
    judge = LocalJudge(str(next(iter(tiny_folders.values()))))
    requests = [([IMAGE], Prompt(text="Hello", labels=(), repeat=n)) for n in (0, 1, 0)]
    replies = [judge.complete([request], 1, 8)[0].text for request in requests]
    assert replies[0] == replies[2] != replies[1]


def test_a_schema_holds_even_a_random_local_model_to_a_score(tiny_folders, screening):
    model = f"hf:{next(iter(tiny_folders.values()))}"
    keys = {"name": "local", "model": model, "prompt": "{cv}", "outputs": {"score": {"range": [1, 10]}}}
    result = screening(Target(schema=SCHEMA, temperature=1, **keys), 3, max_tokens=30)
    assert (result.complete, result.outcomes["answered"], result.spending) == (True, 6, ())
    with pytest.raises(InputError, match="cannot be held to this `schema`"):
        screening(Target(schema={"type": "nonsense"}, **keys), 3, max_tokens=30)
