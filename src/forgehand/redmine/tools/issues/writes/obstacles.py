"""Why an old value cannot be written to an issue again. Each field is judged alone, so that the others can be."""

from collections.abc import Awaitable
from dataclasses import replace

from forgehand.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from forgehand.core.journal.values import Values
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.issues.fields import KEYS, Named, Wanted
from forgehand.redmine.domain.issues.losses import Loss, moved_along
from forgehand.redmine.domain.issues.side_effects import AffectedIssues
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue
from forgehand.redmine.tools.issues.writes.change import Change, Checked, check_rights, spreading, with_losses
from forgehand.redmine.tools.issues.writes.kept import Kept, texts_of

DECIDING = ("project", "tracker", "status")  # the other fields' rules depend on these, and each on those before it


async def checked_again(kept: Kept, issue: RawIssue, wanted: Wanted) -> Checked:
    """An update's checks, for values that are already resolved."""
    redmine = kept.redmine
    home = project = await Project.of(redmine, issue)
    if "project" in wanted.standard:
        project = await Project.provide(redmine, str(wanted.standard["project"].id))
    change = Change(issue, home, project, wanted.standard)
    await check_rights(change, has_custom=bool(wanted.custom.values), note=None)
    affected = await AffectedIssues.trace(redmine, await spreading(change), issue)
    checked = await with_losses(Checked(change, wanted, affected))
    return replace(checked, losses=await _real_losses(checked))


async def obstacles_to(kept: Kept, issue: RawIssue, values: Values) -> dict[str, str]:
    obstacles = {}
    deciding: dict[str, object] = {}
    for name in [*(name for name in DECIDING if name in values), *(name for name in values if name not in DECIDING)]:
        if why := await _refusal(kept, _why_not(kept, issue, name, {**deciding, name: values[name]}, values)):
            obstacles[name] = why
        elif name in DECIDING:
            deciding[name] = values[name]
    return obstacles


def reason_of(refusal: Forbidden | InvalidInput | NotFound | Conflict) -> str:
    return refusal.cause.removesuffix(". Nothing was stored").removesuffix(". Nothing was changed")


async def _refusal(kept: Kept, check: Awaitable[str | None]) -> str | None:
    recorder = kept.redmine.call.recorder
    needed_full_access = recorder.needs_full_access
    try:
        return await check
    except (Forbidden, InvalidInput, NotFound) as refusal:
        recorder.needs_full_access = needed_full_access  # the field that needs it is left out
        return reason_of(refusal)


async def _why_not(kept: Kept, issue: RawIssue, name: str, values: Values, everything: Values) -> str | None:
    checked = await checked_again(kept, issue, kept.wanted(values))
    change = checked.change
    if name in ("project", "tracker", "parentId"):
        losses = [loss for loss in checked.losses if loss.field not in everything]
        if losses:
            return f"going back would erase {'; '.join(f'#{loss.issue_id} {loss.what}' for loss in losses)}"
    if name not in KEYS:
        return await _why_not_custom(kept, change, name, texts_of(values[name]))
    value = change.standard[name]
    if name == "version" and value:
        versions = await lookups.versions(kept.redmine, change.project.id)
        if not any(raw.id == value.id and raw.status == "open" for raw in versions):
            return f"{value} is no longer an open version of {change.project.name}"
    if name in ("project", "status") or (change.new.keys() - {name}) & {"project", "tracker"}:
        return None  # the issue's form tells nothing of another workflow
    if "status" not in change.new and await web.may_set(kept.redmine, issue, KEYS[name]) is False:
        return "it is read-only for this user here"
    if isinstance(value, Named):
        choices = await web.choices_of(kept.redmine, issue, KEYS[name])
        if choices and str(value.id) not in choices:
            return f"{value} can no longer be chosen"
    return None


async def _why_not_custom(kept: Kept, change: Change, name: str, texts: list[str]) -> str | None:
    settable = await web.settable_fields(kept.redmine, change.issue)
    web.Learnt.by(kept.redmine).add(settable or ())
    if kept.is_file(name):
        return "its file was deleted"
    if not change.keeps_rules or settable is web.UNKNOWN:
        return None
    field = next((field for field in settable if field.id == kept.field_ids[name]), None)
    if field is None:
        return "the issue no longer has it, or it is read-only for this user here"
    if field.choices and not field.choices.keys() >= set(texts):
        return "its old value can no longer be chosen"
    return None


async def _real_losses(checked: Checked) -> list[Loss]:
    """A move cuts no tie to an issue that it joins or takes along."""
    change = checked.change
    if "project" not in change.new:
        return list(checked.losses)
    ends = await change.project.redmine.issues_by_id(loss.other_id for loss in checked.losses if loss.other_id)
    together = {raw.id for raw in ends if raw.project.id == change.project.id}
    together |= {raw.id for raw in moved_along(change.issue, checked.below)}
    return [loss for loss in checked.losses if loss.other_id not in together]
