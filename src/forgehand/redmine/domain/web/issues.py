"""Questions about one issue, as it is now. Which fields a user may set depends on its project, tracker and status."""

import re

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import UNKNOWN, CustomField, Unknown
from forgehand.redmine.domain.web.pages import issue_form, page_text
from forgehand.redmine.records import RawIssue


async def may_set(redmine: Redmine, issue: RawIssue, key: str) -> bool | Unknown:
    """Whether this user may set a standard field. `key` is Redmine's name for it, such as `is_private`."""
    form = await issue_form(redmine, issue)
    if form is None:
        return UNKNOWN
    return form.offers(key)


async def choices_of(redmine: Redmine, issue: RawIssue, key: str) -> dict[str, str] | Unknown:
    """What the form offers for a standard field, by id."""
    form = await issue_form(redmine, issue)
    if form is None:
        return UNKNOWN
    return form.choices(key)


async def settable_fields(redmine: Redmine, issue: RawIssue) -> list[CustomField] | Unknown:
    """All the custom fields that this user may set, with their formats and choices."""
    form = await issue_form(redmine, issue)
    if form is None:
        return UNKNOWN
    return form.custom_fields


async def lock_version(redmine: Redmine, issue: RawIssue, *, fresh: bool) -> str | Unknown:
    """The value for Redmine's compare-and-swap. Without `fresh`, it may date from earlier in this call."""
    form = await issue_form(redmine, issue, fresh=fresh)
    if form is None:
        return UNKNOWN
    return form.value("lock_version") or UNKNOWN


async def journal_numbered(redmine: Redmine, issue_id: int, number: int) -> int | Unknown | None:
    """The id of the journal that Redmine shows as `#note-NUMBER`. None if this user cannot see such a note."""
    page = await page_text(redmine, "issues", issue_id)
    if page is None:
        return UNKNOWN
    found = re.search(rf'<div id="change-([0-9]+)"[^>]*>\s*<div id="note-{number}"', page)
    return int(found[1]) if found else None
