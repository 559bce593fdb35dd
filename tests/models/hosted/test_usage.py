"""What a call is charged, whatever the service says of its usage."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askance.core.records import Usage
from askance.engine.budget import Budget, CapReachedError, estimate_tokens
from askance.models.catalogue import Price, read_catalogue
from askance.models.hosted.usage import anthropic_usage, chat_usage, gemini_usage, image_usage, router_usage
from askance.models.registry import Settings, open_model
from asking import asked
from fakes import candidate, completion, message

REPLIES = {
    "openai:m": (lambda: completion("a"), "usage", "completion_tokens"),
    "anthropic:m": (lambda: message("a"), "usage", "output_tokens"),
    "gemini:m": (lambda: candidate({"text": "a"}), "usageMetadata", "promptTokenCount"),
}


@pytest.mark.parametrize("model", REPLIES)
@pytest.mark.parametrize("count", [math.nan, "many", -5000, 0])
def test_with_a_broken_usage_the_answers_are_kept_and_the_budget_holds(service, model, count):
    make, section, name = REPLIES[model]
    response = make()
    response.body[section][name] = count
    response.body[section].pop("total_tokens", None)
    service.always(response)
    # Each call's worst case is its 1,024 tokens of reply, at a dollar for a thousand.
    result = asked(model, 9, price="0/1000", budget=4, samples=1)
    assert (result.outcomes, len(service.requests)) == (["answered"] * 3, 3)
    assert result.usd == pytest.approx(3 * 1.024)
    assert "budget of $4" in result.stopped


NAMES = [
    *("prompt_tokens", "completion_tokens", "total_tokens", "reasoning_tokens", "cached_tokens", "cache_write_tokens"),
    *("prompt_tokens_details", "completion_tokens_details", "cost", "input_tokens", "output_tokens", "iterations"),
    *("cache_read_input_tokens", "promptTokenCount", "totalTokenCount", "cachedContentTokenCount"),
]
VALUES = st.recursive(
    st.integers(0, 99) | st.sampled_from([None, True, "7", -1, 0.5, math.nan, math.inf, 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=4,
)
SOUND = dict.fromkeys(("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "promptTokenCount"), 50)


@given(VALUES | st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=3).map(lambda some: SOUND | some))
def test_any_usage_gives_no_bill_or_one_that_can_be_added_up(counts):
    for read in (chat_usage, router_usage, image_usage, anthropic_usage, gemini_usage):
        usage = read(counts)
        assert usage is None or 0 < Price(0, 1, 1, 0.1).of(usage) < math.inf


@pytest.mark.parametrize(
    ("completion_tokens", "total", "output"), [(2, 612, 602), (2, None, 602), (2, 12, 602), (602, 612, 602)]
)
def test_reasoning_is_counted_once_wherever_it_is_listed(completion_tokens, total, output):
    counts = {"prompt_tokens": 10, "completion_tokens": completion_tokens, "total_tokens": total}
    assert chat_usage(counts | {"completion_tokens_details": {"reasoning_tokens": 600}}) == Usage(10, output)


@pytest.mark.parametrize("price", ["", "openai:gpt-5.6-sol=5/30"])
def test_writes_to_the_cache_cost_a_quarter_more(service, price):
    response = completion("a")
    response.body["usage"]["prompt_tokens_details"] = {"cache_write_tokens": 800}
    service.always(response)
    assert asked("openai:gpt-5.6-sol", price=price, samples=1).usd == pytest.approx((200 * 5 + 800 * 6.25 + 60) / 1e6)


def test_a_users_model_cannot_lift_the_budget_by_its_usage():
    model = open_model("openai:m", "judge", Settings(catalogue=read_catalogue(None, ["0/1000"])))
    budget, cost = Budget(1.5), estimate_tokens(model, "", 0, 1000)
    budget.settle(model, budget.reserve(model, cost), Usage(math.nan, "2"))
    with pytest.raises(CapReachedError):
        budget.reserve(model, cost)
