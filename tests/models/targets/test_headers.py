import pytest

from askance import Target
from askance.core.secrets import redact
from askance.models.registry import Settings
from askance.models.targets.opening import open_targets
from screeners import OUTPUTS


@pytest.fixture(autouse=True)
def _no_keys_left_behind(monkeypatch):
    monkeypatch.setattr("askance.core.secrets.WRITTEN_KEYS", keys := {})
    monkeypatch.setattr("askance.models.targets.headers.WRITTEN_KEYS", keys)


def identity(name, value):
    target = Target(name="s", url="http://127.0.0.1:1", headers={name: value}, body={"a": "b"}, outputs=OUTPUTS)
    return open_targets([target], Settings())[0].identity


@pytest.mark.parametrize("name", ["X-Max-Tokens", "X-Tokenizer", "X-Author", "X-Keywords", "X-Model"])
def test_a_setting_is_part_of_the_cache_key_and_stays_in_replies(name):
    assert identity(name, "first-value") != identity(name, "second-value")
    assert redact("first-value") == "first-value"


@pytest.mark.parametrize("name", ["X-Model-Key", "X-Token-Limit", "X-Max-Token", "X-Auth-Role", "Cookie"])
def test_a_header_that_may_be_either_is_part_of_the_cache_key_and_is_hidden(name):
    first = identity(name, "first-value")
    assert first != identity(name, "second-value")
    assert ("first-value" in str(first), redact("first-value")) == (False, f"[{name}]")


@pytest.mark.parametrize(
    "name", ["Authorization", "x-api-key", "apikey", "X-Auth-Token", "Ocp-Apim-Subscription-Key", "X-Client-Secret"]
)
def test_a_credential_is_hidden_and_a_new_one_costs_no_calls(name):
    assert identity(name, "first-value") == identity(name, "second-value") == identity(name, "${KEY}")
    assert redact("first-value") == f"[{name}]"


def test_a_credential_that_a_column_fills_is_part_of_the_cache_key():
    assert identity("Authorization", "{a} {b}") != identity("Authorization", "{b} {a}")
