"""Updating one issue, or applying the same update to many."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from forgehand.core.edits import are_made
from forgehand.core.errors import Conflict, Failure, Forbidden, NotFound, Unsupported
from forgehand.core.http.seen_texts import body_of, digest
from forgehand.core.journal.values import Values, differing, named, shown_pair, without
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.operations.bulk import Updated, is_recent, update_each
from forgehand.core.operations.call import Target
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.undoing import Planned
from forgehand.core.writes import Fields, Step, differences, save_in_steps
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.blockers import open_blockers
from forgehand.forgejo.domain.issues.comments import fetch_comments
from forgehand.forgejo.domain.issues.fields import may_triage, stored_fields
from forgehand.forgejo.domain.issues.labels import exclusive_scope
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of, state_of
from forgehand.forgejo.domain.issues.undoing import IssueRecord, values_of
from forgehand.forgejo.effects.tools import PULL_FIELDS
from forgehand.forgejo.records import RawComment, RawIssue
from forgehand.forgejo.tools.issues.comment_writes import add_comment
from forgehand.forgejo.tools.issues.creating import StoredIssue
from forgehand.forgejo.tools.issues.dependencies import blocked_from_closing
from forgehand.forgejo.tools.issues.update_plans import IssueUpdate, Plan, label_names, make_plan

_LABEL_FIELDS = ("labels", "add_labels", "remove_labels")


@dataclass(frozen=True)
class UpdatedIssue(StoredIssue):
    comment_id: int | None = None
    was: dict[str, Any] | None = None  # the old value of each field that lost something


@dataclass(frozen=True)
class Previewed:
    dry_run: bool
    planned: list[Planned]


@operation(
    Effect.WRITE,
    listed=True,
    overwrites=True,
    words="add remove set change unassign pr title milestone",
    includes_if={"comment": "create_issue_comment"},
)
async def update_issue(
    repo: Repo,
    index: Id,
    update: IssueUpdate,
    body_sha: Annotated[str | None, "As read; refuses if the body has changed"] = None,
) -> UpdatedIssue:
    """Edit, close, reopen, label or assign an issue or pull.

    labels and assignees replace; [] empties. update_issues does many.
    """
    plan = await make_plan(repo, update)
    async with repo.lock("issue", index):
        old, stored = await _apply(repo, plan, index, body_sha)
    comment = await _comment(repo, plan, index)
    return replace(UpdatedIssue.of(stored), comment_id=comment.get("comment_id"), was=_lost(plan, old, stored) or None)


@operation(
    Effect.WRITE,
    overwrites=True,
    words="batch multiple close label assign triage",
    includes=("update_issue",),
    includes_if={"comment": "create_issue_comment"},
)
async def update_issues(
    repo: Repo, indexes: list[Id], update: IssueUpdate, dry_run: bool = False
) -> Updated[dict[str, Any]] | Previewed:
    """Bulk update_issue for up to 200 issues.

    A repeat within a day doubles no comment.
    """
    plan = await make_plan(repo, update)
    shown = set(plan.given) - {"body"}
    if not shown.isdisjoint(_LABEL_FIELDS):
        shown.add("labels")
    may_edit_all = await may_triage(repo)
    are_all_tied = _ties_all(plan, indexes)
    previews: dict[int, Planned] = {}

    async def check(index: int) -> list[int]:
        issue = await fetch_issue(repo, index)
        body = _new_body(repo, plan, issue, None, is_repeatable=True)
        _check_state(plan, issue)
        if issue.pull_request and PULL_FIELDS.intersection(plan.given):
            repo.call.denials.require("update_pull_request")
        if not may_edit_all and plan.given and not await repo.forge.may_be_me(issue.user):
            raise Forbidden(f"Changing another person's issue needs write access to {repo.full_name}")
        if not may_edit_all and plan.comment and issue.is_locked:
            raise Forbidden("It is locked, so only writers may comment")
        blockers = []
        if update.state == "closed" and issue.state != "closed":
            blockers = await _require_unblocked(repo, index, indexes[: indexes.index(index)])
        if dry_run:
            previews[index] = await _preview(repo, plan, issue, body)
        if blockers or are_all_tied:
            return [*blockers, index]
        return []

    async def preview(index: int) -> Planned:
        return previews[index]

    async def write(index: int) -> dict[str, Any]:
        async with repo.lock("issue", index):
            old, stored = await _apply(repo, plan, index, None, is_repeatable=True)
            comment = await _comment(repo, plan, index, is_repeatable=True)
        changed = {name: value for name, value in vars(StoredIssue.of(stored)).items() if name in shown}
        if was := _lost(plan, old, stored):
            changed["was"] = was
        return {"index": index} | changed | comment

    if dry_run:
        await repo.foresee_hold("POST", ["issues"])
        return Previewed(dry_run, (await update_each(repo.call, indexes, check, preview, _recounts)).updated)
    return await update_each(repo.call, indexes, check, write, _recounts)


def _ties_all(plan: Plan, indexes: list[int]) -> bool:
    """Whether this update must go to one issue after another."""
    update = plan.update
    if "body" in plan.given and "milestone" in plan.given:
        return True  # or else the body would wait for its turn after it was compared
    # A mention also writes to the issue that it names.
    texts = [update.title, update.body, plan.comment, *(edit.new for edit in update.edits or [])]
    mentioned = re.findall(r"(?:[#!]|/issues/|/pulls/)([0-9]+)", " ".join(filter(None, texts)))
    return not set(mentioned).isdisjoint(map(str, indexes))


def _recounts(target: Target) -> bool:
    """Whether the forge then counts the issues of a label, a milestone or the repository again.

    Two such requests at once may each miss the other's issue, and leave a wrong count.
    """
    return target.action == "DELETE" or not target.fields.keys().isdisjoint({"state", "milestone", "labels"})


def _new_body(repo: Repo, plan: Plan, old: RawIssue, body_sha: str | None, *, is_repeatable: bool) -> str | None:
    """Edits are made to the text as it is now, so they lose nothing that was added since it was read."""
    update = plan.update
    body = old.body
    if "body" in plan.given and (body_sha or not update.edits):
        repo.seen.require_unchanged(body_of(old.number), body, "get_issue_by_index", body_sha)
    if is_repeatable and are_made(update.edits, body):
        return body
    return given_or_edited(update.body or plan.asked.get("body"), update.edits, body, "body")


def _check_state(plan: Plan, issue: RawIssue) -> None:
    if plan.update.state == "open" and state_of(issue) == "merged":
        raise Conflict(f"Pull request #{issue.number} is merged, and cannot be reopened", "Create a new one")


async def _require_unblocked(repo: Repo, index: int, closed_first: list[int]) -> list[int]:
    """Returns those of `closed_first` that block it."""
    closing = {f"{repo.full_name}#{number}".casefold(): number for number in closed_first}
    blockers = []
    with suppress(NotFound, Unsupported):  # dependencies are switched off
        blockers = [name for name, _ in await open_blockers(repo, index)]
    if staying := [name for name in blockers if name.casefold() not in closing]:
        raise Conflict(f"It cannot be closed before {', '.join(staying)}", "Close that first, or name it earlier")
    return [closing[name.casefold()] for name in blockers]


async def _apply(
    repo: Repo, plan: Plan, index: int, body_sha: str | None, *, is_repeatable: bool = False
) -> tuple[RawIssue, RawIssue]:
    """Returns the issue as it was and as it is."""
    read = partial(fetch_issue, repo, index)
    old = await read()
    if not plan.given:
        return old, old
    _check_state(plan, old)
    body = _new_body(repo, plan, old, body_sha, is_repeatable=is_repeatable)
    steps = _steps(repo, plan, old, body)
    asked = plan.asked | {"body": body}
    held = partial(_held_fields, plan)
    intended = _intended(plan, old, body)
    by_member = ["labels"] if plan.adding or plan.removing else []
    try:
        with _record(repo, old).changing(values_of(old, intended), intended, by_member):
            stored: RawIssue = await save_in_steps(
                steps, asked, read, f"#{index} was updated", "get_issue_by_index", fields=held
            )
    except Failure as failure:
        if plan.comment:  # or an agent that finds the fields changed would take the comment as posted too
            failure.cause = f"{failure.cause.rstrip('.')}. The comment was not posted"
        raise
    if body is not None:
        edited_from = old.body if plan.update.edits else None
        repo.seen.advance(body_of(index), edited_from, stored.body)
    return old, stored


def _record(repo: Repo, issue: RawIssue) -> IssueRecord:
    return IssueRecord(repo, issue.number, is_pull=kind_of(issue) == "pr")


def _intended(plan: Plan, old: RawIssue, body: str | None) -> Values:
    """What the issue will hold in the fields that the plan changes."""
    values = dict(plan.values)
    if body is not None:
        values["body"] = body
    if plan.adding or plan.removing:
        scopes = {exclusive_scope(label) for label in plan.adding} - {None}
        removed = {label.id for label in plan.removing}
        kept = [label for label in old.labels if label.id not in removed and exclusive_scope(label) not in scopes]
        labels = {label.id: named(label.id, label.name) for label in kept + plan.adding}
        values["labels"] = list(labels.values())
    return values


def _lost(plan: Plan, old: RawIssue, new: RawIssue) -> dict[str, Any]:
    """The old value of each field that lost something. The caller knows what their own edits replaced."""
    names = list(_intended(plan, old, plan.update.body or None))
    before, after = values_of(old, names), values_of(new, names)
    lost = {}
    for name in differing(before, after):
        has_lost = without(before[name], after[name]) if isinstance(before[name], list) else before[name]
        if has_lost:
            lost[name], _ = shown_pair(before[name], after[name])
    return lost


async def _preview(repo: Repo, plan: Plan, issue: RawIssue, body: str | None) -> Planned:
    after = dict(_intended(plan, issue, body))
    before = values_of(issue, after)
    if plan.comment and not await _equal_comment(repo, await fetch_comments(repo, issue.number), plan.comment):
        after["comment"] = plan.comment
    return Planned.of(_record(repo, issue).what, before, after)


async def _steps(repo: Repo, plan: Plan, old: RawIssue, body: str | None) -> AsyncIterator[Step]:
    index = old.number
    edit = plan.request | {"body": body}
    asked = plan.asked | {"body": body}
    state = edit.pop("state")
    label_ids = edit.pop("labels", None)  # an edit ignores them

    # The state is sent first, on its own. In a single request, the forge would store the rest and then refuse it.
    if state not in (None, old.state):
        write = repo.write("PATCH", "issues", index, state=state)
        yield Step(write.explaining(partial(blocked_from_closing, repo, index)), {"state": state})

    edited = [name for name in plan.given if name != "state" and name not in _LABEL_FIELDS]
    if edited:
        if body is not None and state:  # the body may have changed while the state was being set
            now = await fetch_issue(repo, index)
            repo.seen.require_unchanged(body_of(index), now.body, "get_issue_by_index", digest(old.body))
        yield Step(repo.write("PATCH", "issues", index, **edit), {name: asked[name] for name in edited})

    labels = ("issues", index, "labels")
    if label_ids is not None:
        yield Step(repo.write("PUT", *labels, labels=label_ids), {"labels": asked["labels"]})
    if plan.adding:
        write = repo.write("POST", *labels, labels=[label.id for label in plan.adding])
        yield Step(write, {"add_labels": asked["add_labels"]})
    for count, label in enumerate(plan.removing, 1):
        write = repo.write("DELETE", *labels, plan.usable.path_segment(label))
        yield Step(write, {"remove_labels": label_names(plan.removing[:count])})


def _held_fields(plan: Plan, issue: RawIssue) -> Fields:
    """What the issue holds, under the names in `plan.asked`."""
    ids = {label.id for label in issue.labels}
    added = [label for label in plan.adding if label.id in ids]
    removed = [label for label in plan.removing if label.id not in ids]
    return stored_fields(issue) | {"add_labels": label_names(added), "remove_labels": label_names(removed)}


async def _comment(repo: Repo, plan: Plan, index: int, *, is_repeatable: bool = False) -> dict[str, int]:
    """Adds the plan's comment, if it has one. Returns the reply's field for its id."""
    if not plan.comment:
        return {}
    try:
        before = await fetch_comments(repo, index)
        if is_repeatable:
            earlier = await _equal_comment(repo, before, plan.comment)
            if earlier:
                return {"earlier_comment_id": earlier}
        added = await add_comment(repo, index, plan.comment, before)
        return {"comment_id": added.id}
    except Failure as failure:
        if plan.given:
            failure.cause = f"#{index} was updated, but as for the comment: {failure.cause}"
        raise


async def _equal_comment(repo: Repo, thread: list[RawComment], body: str) -> int | None:
    for comment in reversed(thread):
        is_equal = is_recent(comment.created_at) and not differences({"body": body}, {"body": comment.body})
        if is_equal and await repo.forge.may_be_me(comment.user):
            return comment.id
    return None
