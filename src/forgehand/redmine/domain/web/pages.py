"""What Redmine tells only on its web pages: the formats and choices of custom fields, and what a form lets a user set.

A page takes the API key wherever its JSON twin does. Only GET is ever sent, so nothing here can store anything. Each
function gives None where the page is not to be had, as when it fails or a proxy lets only the API through.
"""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from forgehand.core.errors import Failure
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawCustomValue

if TYPE_CHECKING:
    from bs4 import Tag

Record = Literal["issue", "project", "version", "time_entry"]

_ACCOUNT = ("my", "account")


@dataclass(frozen=True)
class CustomField:
    """What is not known is None."""

    id: int
    name: str
    format: str | None = None
    multiple: bool | None = None
    required: bool | None = None
    choices: Mapping[str, str] | None = None  # the label of each value


@dataclass(frozen=True)
class Shown:
    """A custom value as a page shows it."""

    format: str | None
    text: str


@dataclass(frozen=True)
class Form:
    """It has a control for just the fields that this user may set."""

    _controls: Mapping[str, list["Tag"]]

    def offers(self, key: str) -> bool:
        return any(not control.has_attr("disabled") for control in self._controls.get(key, []))

    def value(self, key: str) -> str | None:
        return str(self._controls[key][0].get("value")) if self.offers(key) else None

    def selected(self, key: str) -> str | None:
        options = [option for control in self._controls.get(key, []) for option in control.select("option[selected]")]
        return str(options[0].get("value", "")) if options else None

    def choices(self, key: str) -> dict[str, str]:
        return _choices(self._controls.get(key, []))

    @property
    def custom_fields(self) -> list[CustomField]:
        keys = ((key.removeprefix("custom_field_values."), controls) for key, controls in self._controls.items())
        return [_custom_field(int(key), controls) for key, controls in keys if key.isdecimal()]


@dataclass(frozen=True)
class WebPage:
    _root: "Tag"

    def form(self, record: Record | Literal["pref"]) -> Form | None:
        controls: dict[str, list[Tag]] = {}
        for control in self._root.select(f'form [name^="{record}["]'):
            first, *others = re.findall(r"\[(\w+)\]", str(control["name"])) or [""]
            key = ".".join([first, *others[:1]]) if first == "custom_field_values" else first
            controls.setdefault(key, []).append(control)
        return Form(controls) if controls else None

    def shown(self, field: RawCustomValue, row: str = "") -> Shown | None:
        """`row` selects one record of a list."""
        marked = f"{row} td.cf_{field['id']}" if row else f"div.attribute.cf_{field['id']}, li.cf_{field['id']}"
        # A version's page does not mark its fields.
        labelled = (label.parent for label in self._root.select(".version-overview li > .label"))
        place = self._root.select_one(marked) or next(
            (item for item in labelled if item and _text(item.span) == " ".join(f"{field['name']}:".split())), None
        )
        if place is None:
            return None
        is_file = place.select_one(f'a[href$="/attachments/{field.get("value")}"]')
        text = _text(is_file or place).removeprefix("" if is_file else _text(place.select_one(".label"))).strip()
        return Shown("attachment" if is_file else _format(place), text)

    def filters(self) -> Json:
        """The `type` of each filter on a list, and the `values` of those that are in use."""
        scripts = "\n".join(script.get_text() for script in self._root.select("script"))
        found = re.search(r"^\s*var availableFilters = (\{.*\});", scripts, re.MULTILINE)
        return dict(json.loads(found[1])) if found else {}


async def web_page(redmine: Redmine, *path: Segment, **query: Any) -> WebPage | None:
    return await redmine.cached_in_call(("page", path, repr(query)), lambda: _load(redmine, *path, **query))


async def issue_form(redmine: Redmine, issue: Raw, *, fresh: bool = False) -> Form | None:
    """Read once in a call for each state of the issue, on which its fields depend."""

    async def load() -> Form | None:
        page = await _load(redmine, "issues", issue["id"])
        return page.form("issue") if page else None

    state = tuple(issue[name]["id"] for name in ("project", "tracker", "status"))
    return await (load() if fresh else redmine.cached_in_call(("form", issue["id"], state), load))


async def page_text(redmine: Redmine, *path: Segment, **query: Any) -> str | None:
    if path != _ACCOUNT:
        await redmine.policy.check_request("GET", path)
    try:
        response = await redmine.http.send("GET", build_path(*path), query)
    except Failure:
        return None
    is_markup = response.is_page or response.body.startswith(b"<?xml")
    return response.body.decode(errors="replace") if response.ok and is_markup else None


async def _load(redmine: Redmine, *path: Segment, **query: Any) -> WebPage | None:
    text = await page_text(redmine, *path, **query)
    if text is None:
        return None
    from bs4 import BeautifulSoup

    return WebPage(await asyncio.to_thread(BeautifulSoup, text, "html.parser"))


def _custom_field(field_id: int, controls: list["Tag"]) -> CustomField:
    first = controls[0]
    row = first.find_parent("p") or first
    is_file = str(first["name"]).endswith("[blank]")
    return CustomField(
        id=field_id,
        name=_text(row.select_one("label > span")),
        format="attachment" if is_file else _format(row.select_one(f".cf_{field_id}")),
        multiple=str(first["name"]).endswith("[]"),
        required=row.select_one("label > .required") is not None,
        choices=_choices(controls),
    )


def _choices(controls: list["Tag"]) -> dict[str, str]:
    options = {option.get("value"): _text(option) for control in controls for option in control.select("option")}
    boxes = {box.get("value"): _text(box.parent) for box in controls if box.get("type") in ("radio", "checkbox")}
    return {str(value): label for value, label in (options | boxes).items() if value}


def _format(tag: "Tag | None") -> str | None:
    classes = tag.get_attribute_list("class") if tag else []
    if tag and tag.name == "td":
        return next((name for name in classes if not name.startswith("cf_")), None)
    return next((name.removesuffix("_cf") for name in classes if name.endswith("_cf")), None)


def _text(tag: "Tag | None") -> str:
    return " ".join(tag.get_text().split()) if tag else ""
