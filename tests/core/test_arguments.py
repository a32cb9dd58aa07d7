"""Lenient on form, strict on meaning."""

import json
from dataclasses import dataclass
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgehand.core.arguments import Content, Id, parse_arguments
from forgehand.core.config.settings import load_settings
from forgehand.core.errors import InvalidInput
from forgehand.core.names import Choice, resolve, resolve_each
from forgehand.core.operations.call import Caller
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.registry import Registry
from tests.support.samples import dispatcher_of, operation_of


@dataclass(frozen=True)
class Edit:
    old: str
    new: Content


async def sample(
    issue_id: Id,
    title: str | None = None,
    content: Content | None = None,
    hours: float | None = None,
    draft: bool | None = None,
    event: Literal["REQUEST_CHANGES", "COMMENT"] | None = None,
    labels: list[str] | None = None,
    edits: list[Edit] | None = None,
) -> dict:
    return {"id": issue_id}


SAMPLE = operation_of(sample)


def parsed(**arguments):
    return parse_arguments(SAMPLE.parameters, {"issue_id": 1, **arguments})


@pytest.mark.parametrize(
    ("name", "sent", "meant"),
    [
        ("issue_id", " #7 ", 7),
        ("issue_id", 7.0, 7),
        ("title", '["a"]', '["a"]'),
        ("title", "null", "null"),
        ("title", 12, "12"),
        ("content", "", ""),
        ("hours", "1.5", 1.5),
        ("draft", "False", False),
        ("event", "request changes", "REQUEST_CHANGES"),
        ("labels", '["a", "b"]', ["a", "b"]),
        ("labels", "[WIP]", ["[WIP]"]),
        ("labels", [], []),
        ("edits", '{"OLD": "a", "new": ""}', [Edit("a", "")]),
    ],
)
def test_other_forms_mean_the_same(name, sent, meant):
    assert parsed(**{name: sent})[name] == meant


def test_filled_in_optional_arguments_are_absent():
    assert parsed(title="", content=None, hours="null", labels="", event="null", issueId=1) == {"issue_id": 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"issue_id": True}, "issue_id must be a whole number, not true"),
        ({"issue_id": 1.5}, "must be a whole number"),
        ({"issue_id": 0}, "at least 1"),
        ({"issue_id": ""}, "Missing issue_id"),
        ({"issueId": 2}, "given twice"),
        ({"titel": "a"}, "Did you mean title"),
        ({"title": "\ud800"}, "valid Unicode"),
        ({"hours": float("nan")}, "must be a number"),
        ({"hours": 10**400}, "must be a number"),
        ({"hours": "1,500"}, "must be a number"),
        ({"draft": "maybe"}, "true or false"),
        ({"event": "approve"}, "one of REQUEST_CHANGES, COMMENT"),
        ({"edits": [{"old": "a", "new": "b"}, {"old": "a"}]}, "In edits: In item 2: Missing new"),
    ],
)
def test_a_refusal_names_the_cause(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        parsed(**arguments)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4)


@given(st.sampled_from([parameter.name for parameter in SAMPLE.parameters]), VALUES)
def test_any_value_is_parsed_or_refused_by_name(name, value):
    try:
        assert parsed(**{name: value})["issue_id"] >= 1
    except InvalidInput as error:
        assert name in error.cause


def test_the_schema_is_portable():
    assert SAMPLE.input_schema["required"] == ["issue_id"]
    assert SAMPLE.input_schema["properties"]["edits"]["items"]["required"] == ["old", "new"]
    assert not any(word in json.dumps(SAMPLE.input_schema) for word in ("$ref", "anyOf", "null"))


async def test_an_effect_above_the_access_is_unlisted_and_refused():
    dispatcher = dispatcher_of(sample, effect=Effect.DESTRUCTIVE)
    reply = await dispatcher.call("sample", {"issue_id": 1}, Caller())
    assert reply.is_error and "--access full" in reply.text
    real = Registry(load_settings({"toolsets": "all"}, {"FORGEJO_URL": "a.invalid"})).listed()
    assert {entry.effect for entry in real} == {Effect.READ, Effect.WRITE}


def test_names_resolve_in_any_case_and_never_by_guess():
    labels = [Choice(1, "Bug"), Choice(2, "ui"), Choice(3, "UI"), Choice(4, "1")]
    assert [label.id for label in resolve_each("label", ["bug, UI", "#2", "1", " BUG"], labels)] == [1, 3, 2, 4]
    with pytest.raises(InvalidInput, match="More than one"):
        resolve("label", "Ui", labels)
    with pytest.raises(InvalidInput, match="Choose from: Bug, ui"):
        resolve("label", "bugs", labels)


def test_a_number_sign_names_only_a_number():
    with pytest.raises(InvalidInput, match="Choose from: main"):
        resolve("rule", "#main", [Choice("main", "main")])
