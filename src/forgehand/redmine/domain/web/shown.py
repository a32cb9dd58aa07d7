"""The texts that people see for a record's custom values, by the field's id. A field that is left out is unknown."""

from collections.abc import Sequence

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import CustomField
from forgehand.redmine.domain.web.learnt import Learnt
from forgehand.redmine.domain.web.pages import WebPage, web_page
from forgehand.redmine.records import RawCustomValue, RawTimeEntry


async def shown_values(redmine: Redmine, kind: str, record_id: int, fields: Sequence[RawCustomValue]) -> dict[int, str]:
    """For an issue, a project, a version or a user."""
    page = await web_page(redmine, f"{kind}s", record_id)
    if page is None:
        return {}
    if kind == "issue" and (form := page.form("issue")):
        Learnt.by(redmine).add(form.custom_fields)
    return _shown_on(redmine, page, fields)


async def shown_in_time_entry(redmine: Redmine, entry: RawTimeEntry, start: str, end: str) -> dict[int, str]:
    """A time entry has no page of its own, so it is looked for in a list. `start` and `end` bound its day."""
    columns = {"c[]": [f"cf_{field.id}" for field in entry.custom_fields]}
    issue_id = entry.issue.id if entry.issue else None
    filters = {"from": start, "to": end, "user_id": entry.user.id, "issue_id": issue_id}
    page = await web_page(redmine, "projects", entry.project.id, "time_entries", set_filter=1, **columns, **filters)
    if page is None:
        return {}
    return _shown_on(redmine, page, entry.custom_fields, row=f"#time-entry-{entry.id}")


def _shown_on(redmine: Redmine, page: WebPage, fields: Sequence[RawCustomValue], row: str = "") -> dict[int, str]:
    learnt = Learnt.by(redmine)
    texts = {}
    for field in fields:
        if shown := page.shown(field, row):
            learnt.add([CustomField(field.id, field.name, shown.format)])
            texts[field.id] = shown.text
    return texts
