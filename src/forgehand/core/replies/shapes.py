"""The shape of the JSON that `to_json` produces for a type, derived from the type alone."""

from collections.abc import Mapping
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from forgehand.core.arguments import Schema, shape_of
from forgehand.core.replies import STRUCTURED, Delegation, Image, Page, Text, field_names, is_record
from forgehand.core.replies.json_form import Naming


def output_schema(returned: Any, naming: Naming) -> Schema | None:
    """Only a `Structured` return type has one."""
    if get_origin(returned) is Annotated and STRUCTURED in returned.__metadata__:
        return _schema(get_args(returned)[0], naming)
    return None


def reply_fields(returned: Any, naming: Naming) -> list[str]:
    """Every field that a reply may have, sorted. A nested one is a dotted path, and `*` stands for any key."""
    return sorted(set(_paths(returned, naming, ())))


def _schema(hint: Any, naming: Naming) -> Schema:
    if get_origin(hint) is list:
        return {"type": "array", "items": _schema(get_args(hint)[0], naming)}
    if hint in (date, datetime, Text):
        return {"type": "string"}
    if not is_record(get_origin(hint) or hint):
        return shape_of(hint).schema
    properties = {}
    required = []
    for name, member in _json_fields(hint).items():
        present = _alternatives(member)[0]
        if present is not Image:
            properties[naming(name)] = _schema(present, naming)
        if member in (int, float, bool):  # any other field is left out when it is empty
            required.append(naming(name))
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _paths(hint: Any, naming: Naming, parents: tuple[type, ...]) -> list[str]:
    """`parents` are the enclosing records. They stop the recursion for a record that contains itself."""
    kind = get_origin(hint) or hint
    arguments = get_args(hint)
    if kind is Page:
        return ["note", "total", "truncated", *_field("items", arguments[0], naming, parents)]
    if kind in (dict, Mapping) and arguments:
        return _field("*", arguments[1], naming, parents)
    if kind in (Text, Delegation) or kind in parents:  # a delegation's reply is the other tool's
        return []
    if is_record(kind):
        return _record_paths(hint, naming, (*parents, kind))
    paths = []
    for member in arguments:  # of a list or a union
        paths += _paths(member, naming, parents)
    return paths


def _record_paths(record: Any, naming: Naming, parents: tuple[type, ...]) -> list[str]:
    paths = []
    for name, hint in _json_fields(record).items():
        for member in _alternatives(hint):
            if get_origin(member) is Page:
                paths += [naming(f"{name}_note"), naming(f"{name}_truncated")]
                paths += _field(naming(name), get_args(member)[0], naming, parents)
            elif member is Text:
                paths += [naming(name), naming(f"{name}_truncated")]
            elif member is not Image:
                paths += _field(naming(name), member, naming, parents)
    return paths


def _field(name: str, hint: Any, naming: Naming, parents: tuple[type, ...]) -> list[str]:
    inner = [f"{name}.{path}" for path in _paths(hint, naming, parents)]
    return [name, *inner]


def _json_fields(record: Any) -> dict[str, Any]:
    """The type of each field, with a generic record's type arguments filled in."""
    kind = get_origin(record) or record
    bound = dict(zip(getattr(kind, "__parameters__", ()), get_args(record), strict=True))
    declared = get_type_hints(kind)
    fields = {}
    for name in field_names(kind, in_text=False):
        hint = declared[name]
        if isinstance(hint, TypeVar):
            hint = bound[hint]
        elif variables := getattr(hint, "__parameters__", ()):
            hint = hint[tuple(bound[variable] for variable in variables)]
        fields[name] = hint
    return fields


def _alternatives(hint: Any) -> list[Any]:
    """The members of a union other than None, or else the type itself."""
    if get_origin(hint) in (Union, UnionType):
        return [member for member in get_args(hint) if member is not NoneType]
    return [hint]
