"""Fetches and parses web pages.

A page accepts the API key if its JSON equivalent does. Only GET is ever sent, so nothing here can store anything. Each
function returns None if the page cannot be read.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from forgehand.core.errors import Failure
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.records import without_nulls
from forgehand.core.shares import in_thread
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import CustomField, RecordKind
from forgehand.redmine.records import RawCustomValue, RawIssue

if TYPE_CHECKING:
    from bs4 import Tag

_ACCOUNT = ("my", "account")
_CUSTOM = "custom_field_values"


@dataclass(frozen=True)
class Shown:
    """A custom value as a page shows it."""

    format: str | None
    text: str


@dataclass(frozen=True)
class Form:
    """An edit form. It has controls only for the fields that this user may set."""

    _controls: Mapping[str, list["Tag"]]

    def offers(self, key: str) -> bool:
        return any(not control.has_attr("disabled") for control in self._controls.get(key, []))

    def value(self, key: str) -> str | None:
        if not self.offers(key):
            return None
        return str(self._controls[key][0].get("value"))

    def selected(self, key: str) -> str | None:
        for control in self._controls.get(key, []):
            if option := control.select_one("option[selected]"):
                return str(option.get("value", ""))
        return None

    def choices(self, key: str) -> dict[str, str]:
        return _choices(self._controls.get(key, []))

    @property
    def custom_fields(self) -> list[CustomField]:
        fields = []
        for key, controls in self._controls.items():
            field_id = key.removeprefix(f"{_CUSTOM}.")
            if field_id.isdecimal():
                fields.append(_custom_field(int(field_id), controls))
        return fields


@dataclass(frozen=True)
class WebPage:
    _root: "Tag"

    def form(self, kind: RecordKind | Literal["pref"]) -> Form | None:
        controls: dict[str, list[Tag]] = {}
        for control in self._root.select(f'form [name^="{kind}["]'):
            controls.setdefault(_key_of(control), []).append(control)
        return Form(controls) if controls else None

    def shown(self, field: RawCustomValue, row: str = "") -> Shown | None:
        """`row` selects one record of a list."""
        place = self._place_of(field, row)
        if place is None:
            return None
        for link in place.select("a[href]"):  # a value may be any text, so it has no place in a selector
            if str(link["href"]).endswith(f"/attachments/{field.value}"):
                return Shown("attachment", _text(link))
        label = _text(place.select_one(".label"))
        return Shown(_format(place), _text(place).removeprefix(label).strip())

    def filters(self) -> dict[str, object]:
        """A list's filters by key, still to be decoded."""
        scripts = "\n".join(script.get_text() for script in self._root.select("script"))
        found = re.search(r"^\s*var availableFilters = (\{.*\});", scripts, re.MULTILINE)
        if not found:
            return {}
        return dict(json.loads(found[1], object_hook=without_nulls))

    def _place_of(self, field: RawCustomValue, row: str) -> "Tag | None":
        selector = f"{row} td.cf_{field.id}" if row else f"div.attribute.cf_{field.id}, li.cf_{field.id}"
        if marked := self._root.select_one(selector):
            return marked
        # A version's page does not mark its fields.
        wanted = " ".join(f"{field.name}:".split())
        for label in self._root.select(".version-overview li > .label"):
            if label.parent and _text(label.parent.span) == wanted:
                return label.parent
        return None


async def web_page(redmine: Redmine, *path: Segment, **query: Any) -> WebPage | None:
    return await redmine.cached_in_call(("page", path, repr(query)), lambda: _load(redmine, *path, **query))


async def issue_form(redmine: Redmine, issue: RawIssue, *, fresh: bool = False) -> Form | None:
    """Read once in a call for each state of the issue, on which its fields depend."""

    async def load() -> Form | None:
        page = await _load(redmine, "issues", issue.id)
        return page.form("issue") if page else None

    if fresh:
        return await load()
    state = (issue.project.id, issue.tracker.id, issue.status.id)
    return await redmine.cached_in_call(("form", issue.id, state), load)


async def page_text(redmine: Redmine, *path: Segment, **query: Any) -> str | None:
    if path != _ACCOUNT:
        await redmine.policy.check_request("GET", path)
    try:
        response = await redmine.http.get(build_path(*path), query)
    except Failure:
        return None
    is_markup = response.is_page or response.body.startswith(b"<?xml")
    if not response.ok or not is_markup:
        return None
    return response.body.decode(errors="replace")


async def _load(redmine: Redmine, *path: Segment, **query: Any) -> WebPage | None:
    text = await page_text(redmine, *path, **query)
    if text is None:
        return None
    from bs4 import BeautifulSoup

    return WebPage(await in_thread(BeautifulSoup, text, "html.parser"))


def _key_of(control: "Tag") -> str:
    """`subject` for `issue[subject]`, and `custom_field_values.7` for `issue[custom_field_values][7][]`."""
    parts: list[str] = re.findall(r"\[(\w+)\]", str(control["name"]))
    if not parts:
        return ""
    if parts[0] == _CUSTOM:
        return ".".join(parts[:2])
    return parts[0]


def _custom_field(field_id: int, controls: list["Tag"]) -> CustomField:
    first = controls[0]
    row = first.find_parent("p") or first
    is_file = str(first["name"]).endswith("[blank]")
    field_format = "attachment" if is_file else _format(row.select_one(f".cf_{field_id}"))
    return CustomField(
        id=field_id,
        name=_text(row.select_one("label > span")),
        format=field_format,
        multiple=str(first["name"]).endswith("[]"),
        required=row.select_one("label > .required") is not None,
        choices=_choices(controls),
    )


def _choices(controls: list["Tag"]) -> dict[str, str]:
    labels = {}
    for control in controls:
        for option in control.select("option"):
            labels[option.get("value")] = _text(option)
        if control.get("type") in ("radio", "checkbox"):
            labels[control.get("value")] = _text(control.parent)
    return {str(value): label for value, label in labels.items() if value}


def _format(tag: "Tag | None") -> str | None:
    if tag is None:
        return None
    classes = tag.get_attribute_list("class")
    if tag.name == "td":
        return next((name for name in classes if not name.startswith("cf_")), None)
    return next((name.removesuffix("_cf") for name in classes if name.endswith("_cf")), None)


def _text(tag: "Tag | None") -> str:
    return " ".join(tag.get_text().split()) if tag else ""
