"""Finds outsiders' text in Redmine's JSON. A read gets it marked and screened, and a write gets it whole."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from forgehand.core.operations import Effect
from forgehand.core.privacy.markup import Markup, redmine_markup
from forgehand.core.privacy.reading import OUTSIDERS_TEXT
from forgehand.core.replies import Altered, Outsider, start_of
from forgehand.redmine.api import Api
from forgehand.redmine.audience.lookups import Place

Json = dict[str, Any]

_LONGEST_NAME = 40
_NO_TEXT = re.compile(r"[0-9 .,:+-]*|true|false")  # an id, a number, a date or a flag


def is_text(value: object) -> bool:
    return isinstance(value, str) and not _NO_TEXT.fullmatch(value)


def marked_like(source: str | None, text: str) -> str:
    """For a text that is made from a title or a name, and so must keep its mark."""
    return Outsider(text) if isinstance(source, Outsider) else text


@dataclass(frozen=True)
class Screen:
    """For one place that may be public. `whose` is the outsider who wrote a text, or None if an insider did.

    Many replies show a title without its author, so a title is marked as well.
    """

    redmine: Api
    place: Place
    insiders: frozenset[int]

    def issue(self, issue: Json) -> None:
        opener = self.author(issue)
        journals = issue.get("journals", [])
        editors: dict[tuple[str, str], str] = {}
        for journal in journals:
            if editor := self.whose(journal.get("user")):
                editors |= {_field_of(detail): editor for detail in journal.get("details", [])}

        def writer_of(kind: str, name: str) -> str | None:
            """A member's edit keeps some of the earlier text."""
            return opener or editors.get((kind, name))

        self.title(issue, "subject", writer_of("attr", "subject"))
        self.body(issue, "description", writer_of("attr", "description"))
        for field in issue.get("custom_fields", []):
            self.custom_value(field, writer_of("cf", str(field["id"])))
        for journal in journals:
            editor = self.author(journal, "user")
            if "updated_by" in journal:
                editor = self.author(journal, "updated_by") or editor
            self.body(journal, "notes", editor)
            for detail in journal.get("details", []):
                is_upload = detail.get("property") == "attachment" and "new_value" in detail
                self._detail(detail, editor if is_upload else writer_of(*_field_of(detail)))
        for watcher in issue.get("watchers", []):
            self._name(watcher, self.whose(watcher))
        self.attachments(issue.get("attachments", []))

    def listed_issue(self, issue: Json) -> None:
        """No list shows more text than the subject, so a read gets none of the rest, and is spared the parsing."""
        whose = self.whose(issue.get("author"))
        if whose and self._is_read:
            self._name(issue.get("author"), whose)
            self.title(issue, "subject", whose)
            issue["description"] = Altered.of(OUTSIDERS_TEXT, issue.get("description", ""))
            for field in issue.get("custom_fields", []):
                if any(map(is_text, values_in(field))):
                    field["value"] = OUTSIDERS_TEXT
            self.attachments(issue.get("attachments", []))
        elif whose or "attachments" in issue:
            self.issue(issue)

    def news(self, news: Json) -> None:
        whose = self.author(news)
        self.title(news, "title", whose)
        self.title(news, "summary", whose)
        self.body(news, "description", whose)
        for comment in news.get("comments", []):
            self.body(comment, "content", self.author(comment))
        self.attachments(news.get("attachments", []))

    def wiki_page(self, page: Json) -> None:
        """Its title is left as it is, since the caller has named it."""
        whose = self.author(page)
        self.body(page, "text", whose)
        self.title(page, "comments", whose)
        self.attachments(page.get("attachments", []))

    def time_entry(self, entry: Json) -> None:
        whose = self.author(entry, "user")
        self.title(entry, "comments", whose)
        for field in entry.get("custom_fields", []):
            self.custom_value(field, whose)

    def attachments(self, files: Iterable[Json]) -> None:
        for file in files:
            whose = self.author(file)
            self.title(file, "filename", whose)
            self.title(file, "description", whose)
            if whose and self._is_read and self.redmine.call.reading.hides_outsiders:
                file.pop("content_type", None)  # the uploader words that too

    def whose(self, person: Json | None) -> str | None:
        if person and person.get("id") in self.insiders:
            return None
        name = start_of((person or {}).get("name"), _LONGEST_NAME) or "an unknown author"
        return f"{name} in {self.redmine.label(self.place.name)}"

    def author(self, record: Json, field: str = "author") -> str | None:
        """Marks the name in that field, and returns `whose`."""
        whose = self.whose(record.get(field))
        if whose and self._is_read:
            self._name(record.setdefault(field, {"name": "unknown"}), whose)
        return whose

    def title(self, record: Json, field: str, whose: str | None) -> None:
        if whose and field in record:
            shown = self._text(record[field], whose, has_markup=False)
            needs_mark = self._is_read and shown and not isinstance(shown, Altered)
            record[field] = Outsider(shown) if needs_mark else shown

    def body(self, record: Json, field: str, whose: str | None) -> None:
        if whose and field in record:
            record[field] = self._text(record[field], whose, has_markup=True)

    def custom_value(self, field: Json, whose: str | None) -> None:
        if whose and "value" in field:
            values = [self._text(one, whose, has_markup=True) if is_text(one) else one for one in values_in(field)]
            field["value"] = values if isinstance(field["value"], list) else values[0]

    @property
    def _is_read(self) -> bool:
        return self.redmine.call.operation.effect is Effect.READ

    @property
    def _markup(self) -> Markup:
        return redmine_markup(self.redmine.call.settings.redmine_markup)

    def _name(self, person: Json | None, whose: str | None) -> None:
        """People choose their own names, which may be long."""
        if not (person and whose and self._is_read):
            return
        reading = self.redmine.call.reading
        if reading.hides_outsiders:
            person["name"] = Outsider(f"user {person.get('id', 'unknown')}")
        else:
            reading.note_outsider(whose)
            person["name"] = Outsider(person.get("name", ""))

    def _detail(self, detail: Json, whose: str | None) -> None:
        has_markup = detail.get("property") == "cf" or detail.get("name") == "description"
        for side in ("old_value", "new_value"):
            if whose and is_text(detail.get(side)):
                detail[side] = self._text(detail[side], whose, has_markup=has_markup)
                detail["by_outsider"] = True

    def _text(self, text: str, whose: str, *, has_markup: bool) -> str:
        reading = self.redmine.call.reading
        if self._is_read:
            return reading.screened(text, whose, self._markup if has_markup else None)
        if text.strip():
            reading.outsiders_texts[text] = whose
        return text


def values_in(field: Json) -> list[Any]:
    value = field.get("value")
    return value if isinstance(value, list) else [value]


def _field_of(detail: Json) -> tuple[str, str]:
    return detail.get("property", ""), str(detail.get("name"))
