"""Turns a type hint into a portable JSON schema and a parser, so that the two cannot drift.

Parsing is lenient on form (`"7"` is 7) and strict on meaning (`true` is not a number). Schemas use no `$ref`, union or
type array, each of which some client refuses.
"""

import dataclasses
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from forgehand.core.errors import InvalidInput
from forgehand.core.names import spelling, suggestion

Schema = dict[str, Any]
REQUIRED: Any = inspect.Parameter.empty
_SECRET_NAME = re.compile("password|secret|token|key|header|url", re.IGNORECASE)


@dataclass(frozen=True)
class Range:
    """Bounds for a number: `Annotated[int, Range(1, 100)]`."""

    least: float
    most: float = 2**63 - 1


@dataclass(frozen=True)
class ParsedBy:
    """A string on the wire that `parse` turns into the annotated type, or refuses with `ValueError`."""

    parse: Callable[[str], Any]


class Verbatim:
    """Marks text in which `""` is the empty text rather than a missing argument."""


class Dated(Enum):
    """Marks an argument in which `today` is a day, and says what kind of value it is compared with."""

    DATE = "date"  # such as a due date
    TIME = "time"  # such as when something was created


Content = Annotated[str, Verbatim]
Id = Annotated[int, Range(1)]
Offset = Annotated[int, Range(0)]


@dataclass(frozen=True)
class Shape:
    schema: Schema
    parse: Callable[[Any], Any]
    verbatim: bool = False
    dated: Dated | None = None


@dataclass(frozen=True)
class Parameter:
    name: str
    wire_name: str
    shape: Shape
    default: Any = REQUIRED


def camel_case(name: str) -> str:
    first, *others = name.rstrip("_").split("_")
    return first + "".join(word.title() for word in others)


@cache
def typed_parameters(target: Callable[..., Any]) -> list[tuple[str, Any, Any]]:
    """The name, type hint and default of each parameter of a function or dataclass."""
    hints = get_type_hints(target, include_extras=True)
    return [(p.name, hints[p.name], p.default) for p in inspect.signature(target).parameters.values()]


def parameter(name: str, hint: Any, default: Any, *, camel: bool = False) -> Parameter:
    wire_name = camel_case(name) if camel else name.rstrip("_")
    return Parameter(name, wire_name, shape_of(hint, camel=camel), default)


def with_stated_default(given: Parameter) -> Parameter:
    """Adds the default to the description, unless it is the obvious one: nothing, false, or the first of something."""
    default = given.default
    description = given.shape.schema.get("description", "")
    is_first = type(default) is int and default == 1
    if default is REQUIRED or not default or is_first or "default" in description.lower():
        return given
    if default is True:
        default = "true"
    stated = f"Default: {default}"
    if description:
        stated = f"{description}. {stated}"
    shape = dataclasses.replace(given.shape, schema=given.shape.schema | {"description": stated})
    return dataclasses.replace(given, shape=shape)


def object_schema(parameters: Sequence[Parameter]) -> Schema:
    schema: Schema = {"type": "object", "properties": {p.wire_name: p.shape.schema for p in parameters}}
    required = [p.wire_name for p in parameters if p.default is REQUIRED]
    if required:
        schema["required"] = required
    return schema


def given_arguments(parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that have a value, under their wire names. Unknown names are refused."""
    by_spelling = {spelling(p.wire_name): p for p in parameters}
    given: dict[str, Any] = {}
    for name, value in arguments.items():
        known = by_spelling.get(spelling(name))
        if known is None:
            names = [p.wire_name for p in parameters]
            next_step = f"{suggestion(name, names)}Valid: {', '.join(names)}"
            raise InvalidInput(f"Unknown argument {_shown(name)}", next_step)
        if _is_absent(known.shape, value):
            continue
        if known.wire_name in given and given[known.wire_name] != value:
            raise InvalidInput(f"{known.wire_name} was given twice, with different values", "Pass it once")
        given[known.wire_name] = value
    return given


def parse_arguments(parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Parsed values under their Python names. Omitted arguments keep their defaults."""
    given = given_arguments(parameters, arguments)
    missing = [p.wire_name for p in parameters if p.default is REQUIRED and p.wire_name not in given]
    if missing:
        raise InvalidInput(f"Missing {', '.join(missing)}", "Pass a value that is not empty")
    parsed = {}
    for p in parameters:
        if p.wire_name in given:
            parsed[p.name] = _parsed(p.wire_name, p.shape, given[p.wire_name])
    return parsed


def shape_of(hint: Any, *, camel: bool = False) -> Shape:
    origin = get_origin(hint)
    inner = get_args(hint)
    if origin is Annotated:
        return _annotated(inner[0], inner[1:], camel)
    if origin in (Union, UnionType):
        (present,) = (member for member in inner if member is not NoneType)
        return shape_of(present, camel=camel)
    if origin is Literal:
        return Shape({"type": "string", "enum": list(inner)}, lambda value: _choice(inner, value))
    if origin is list:
        item = shape_of(inner[0], camel=camel)
        return Shape({"type": "array", "items": item.schema}, lambda value: _list(item, value))
    if origin is tuple:
        return Shape(shape_of(list[str]).schema, _words)
    if origin is dict:
        return Shape({"type": "object"}, _object)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = [parameter(*field, camel=camel) for field in typed_parameters(hint)]
        return Shape(object_schema(fields), lambda value: hint(**parse_arguments(fields, _object(value))))
    return _SCALARS[hint]


def _annotated(hint: Any, notes: Sequence[Any], camel: bool) -> Shape:
    custom = next((note for note in notes if isinstance(note, ParsedBy)), None)
    if custom:
        shape = Shape({"type": "string"}, lambda value: custom.parse(_as_typed(value)))
    else:
        shape = shape_of(hint, camel=camel)
    for note in notes:
        if isinstance(note, str):
            shape = dataclasses.replace(shape, schema={**shape.schema, "description": note})
        elif isinstance(note, Range):
            shape = _bounded(shape, note)
        elif note is Verbatim:
            shape = dataclasses.replace(shape, verbatim=True)
        elif isinstance(note, Dated):
            shape = dataclasses.replace(shape, dated=note)
    return shape


def _as_typed(value: Any) -> str:
    """Text with its own syntax may arrive as a number, such as the time span 1.5."""
    if type(value) is float:
        return str(value)
    return _string(value)


def _bounded(shape: Shape, bounds: Range) -> Shape:
    def parse(value: Any) -> Any:
        number = shape.parse(value)
        if number < bounds.least:
            raise ValueError(f"must be at least {bounds.least}")
        if number > bounds.most:
            raise ValueError(f"must be at most {bounds.most}")
        return number

    return dataclasses.replace(shape, parse=parse)


def _is_absent(shape: Shape, value: Any) -> bool:
    # Models fill in optional arguments, and some clients send null as a word.
    is_text = shape.schema["type"] == "string" and "enum" not in shape.schema
    return value is None or (value == "" and not shape.verbatim) or (value == "null" and not is_text)


def _parsed(label: str, shape: Shape, value: Any) -> Any:
    try:
        return shape.parse(value)
    except ValueError as error:
        cause = f"{label} {error}"
        if not _SECRET_NAME.search(label) and "password" not in _shown(value).lower():
            cause += f", not {_shown(value)}"
        raise InvalidInput(cause, "Correct it and try again") from None
    except InvalidInput as error:
        raise InvalidInput(f"In {label}: {error.cause}", error.next_step) from None


def _shown(value: Any) -> str:
    if isinstance(value, str):
        text = repr(value)
    else:
        text = json.dumps(value, default=str)
    if len(text) > 80:
        return f"{text[:80]}…"
    return text


def _string(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        raise ValueError("must be a string")
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise ValueError("must be valid Unicode")
    return value


def _integer(value: Any) -> int:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    if isinstance(value, str) and (digits := re.fullmatch(r"\s*#?(-?[0-9]{1,19})(\.0+)?\s*", value)):
        return int(digits[1])
    raise ValueError("must be a whole number")


def _number(value: Any) -> float:
    typed = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,19}(\.[0-9]+)?\s*", value)
    if typed or (type(value) in (int, float) and abs(value) <= sys.float_info.max):
        return float(value)
    raise ValueError("must be a number")


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def _choice(choices: Sequence[str], value: Any) -> str:
    for choice in choices:
        if isinstance(value, str) and spelling(value) == spelling(choice):
            return choice
    raise ValueError(f"must be one of {', '.join(choices)}")


def _decoded(value: Any, openers: str) -> Any:
    """Some clients send arrays and objects as JSON inside a string."""
    if isinstance(value, str) and value.lstrip().startswith(tuple(openers)):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _list(item: Shape, value: Any) -> list[Any]:
    members = _decoded(value, "[")
    if not isinstance(members, list | tuple):
        members = [members]
    return [_parsed(f"item {number}", item, member) for number, member in enumerate(members, 1)]


def _words(value: Any) -> tuple[str, ...]:
    """A list of names, which may also be written as one text with commas, semicolons or spaces."""
    text = " ".join(_list(_SCALARS[str], value))
    words = tuple(re.findall(r"[^\s,;]+", text))
    if not words:
        raise ValueError("must name something")
    return words


def _object(value: Any) -> dict[str, Any]:
    decoded = _decoded(value, "{")
    if not isinstance(decoded, dict):
        raise ValueError("must be a JSON object")
    return decoded


_SCALARS: dict[Any, Shape] = {
    str: Shape({"type": "string"}, _string),
    int: Shape({"type": "integer"}, _integer),
    float: Shape({"type": "number"}, _number),
    bool: Shape({"type": "boolean"}, _boolean),
}
