"""The fields that are derived from a type are those that its JSON has."""

from dataclasses import dataclass

from forgehand.core.arguments import camel_case
from forgehand.core.operations.bulk import Updated
from forgehand.core.replies import Continuation, Image, Page, Structured, Text, json_only, text_only
from forgehand.core.replies.json_form import to_json
from forgehand.core.replies.shapes import output_schema, reply_fields

REST = Continuation("more", {})


@dataclass(frozen=True)
class Row:
    row_id: int
    sub_rows: "list[Row]"


@dataclass(frozen=True)
class Whole:
    body: Text
    some_rows: Page[Row] | None
    by_name: dict[str, int]
    picture: Image | None
    uri: str = json_only()
    hint: str | None = text_only()


def paths_in(value):
    paths = set()
    if isinstance(value, list):
        for item in value:
            paths |= paths_in(item)
    elif isinstance(value, dict):
        for name, inner in value.items():
            paths |= {name, *(f"{name}.{path}" for path in paths_in(inner))}
    return paths


def test_a_reply_with_everything_has_exactly_the_derived_fields():
    rows = Page([Row(1, [])], 2, lambda _: REST, more=True, note="a note")
    whole = Whole(Text.window("abcd", REST).cut_to(2), rows, {"*": 1}, Image(b"", "image/png"), uri="a:b", hint="hint")
    page = Page([Updated([whole])], 2, lambda _: REST, more=True, note="a note")
    derived = set(reply_fields(Page[Updated[Whole]], camel_case))
    assert derived == paths_in(to_json(page, camel_case)) | {"items.updated.someRows.subRows"}  # which is empty here


def test_only_a_structured_return_type_has_an_output_schema():
    assert output_schema(Updated[int], str) is None
    schema = output_schema(Structured[Updated[int]], str)
    assert schema == {"type": "object", "properties": {"updated": {"type": "array", "items": {"type": "integer"}}}}
