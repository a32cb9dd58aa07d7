"""Filters on a custom field whose format and labels could not be read."""

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.writes import Fields
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import values_of
from forgehand.redmine.domain.web import CustomField
from forgehand.redmine.records import RawIssue


async def matched_to_stored(
    redmine: Redmine, project_id: int | None, field: CustomField, values: list[str]
) -> tuple[list[str], str | None]:
    """The values to filter by, and a note on them.

    A label is refused if the field stores ids, since it cannot match.
    """

    async def issues_with(expression: str, limit: int = 1) -> list[RawIssue]:
        query: Fields = {"project_id": project_id, "status_id": "*", "limit": limit, f"cf_{field.id}": expression}
        return await redmine.unshown.get(list[RawIssue], "issues", key="issues", **query)

    held: set[str] = set()
    for issue in await issues_with("*", PAGE_CAP):
        for raw in issue.custom_fields:
            if raw.id == field.id:
                held.update(values_of(raw))
    if not held or not all(value.isdecimal() for value in held):
        folded = {value.casefold() for value in values}  # a list's labels match in any letter case
        spellings = {value for value in held if value.casefold() in folded}
        return sorted(spellings.union(values)), None
    try:
        await issues_with("word")
    except InvalidInput:  # only a numeric field rejects that
        return values, None
    for value in values:
        if value not in held and not (value.isdecimal() and await issues_with(value)):
            cause = (
                f"{field.name} holds numbers that may be ids, and Redmine's web pages, which have their labels, "
                f"could not be read. So it is not known which issues have {value[:80]!r}"
            )
            raise Unsupported(cause, f"Try again, or pass a stored value, such as {', '.join(sorted(held)[:10])}")
    return values, f"{field.name} was matched by stored value or id: its labels could not be read."
