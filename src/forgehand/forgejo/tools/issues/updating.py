"""Changing one issue, or many alike."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from forgehand.core.edits import Edit, are_made, given_or_edited
from forgehand.core.errors import Conflict, Failure, Forbidden, InvalidInput, NotFound, Unsupported
from forgehand.core.http.seen_texts import body_of, digest
from forgehand.core.operations import Effect, Group, Id, operation
from forgehand.core.operations.bulk import Updated, is_recent, update_each
from forgehand.core.untyped import Json
from forgehand.core.writes import Write, changes, differences
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.blockers import open_blockers
from forgehand.forgejo.domain.issues.fields import IssueFields, may_triage, require_triage, stored_fields
from forgehand.forgejo.domain.issues.labels import UsableLabels
from forgehand.forgejo.domain.issues.numbering import fetch_issue
from forgehand.forgejo.domain.titles import fitting_title
from forgehand.forgejo.records import RawComment, RawIssue, RawLabel
from forgehand.forgejo.tools.issues.comment_writes import add_comment, comments_before
from forgehand.forgejo.tools.issues.creating import StoredIssue
from forgehand.forgejo.tools.issues.dependencies import naming_blockers

_CLEARING: dict[str, Json] = {"body": {"body": ""}, "milestone": {"milestone": 0}, "due_date": {"unset_due_date": True}}


@dataclass(frozen=True)
class UpdatedIssue(StoredIssue):
    comment_id: int | None = None


@dataclass(frozen=True)
class IssueUpdate(Group):
    fields: IssueFields
    title: str | None = None
    body: str | None = None
    edits: Annotated[list[Edit] | None, "To the body"] = None
    state: Literal["open", "closed"] | None = None
    add_labels: list[str] | None = None
    remove_labels: list[str] | None = None
    clear: list[Literal["body", "milestone", "due_date"]] | None = None
    comment: str | None = None


@dataclass(frozen=True)
class _Plan:
    """An update with its names resolved, which holds for any issue of the repository."""

    update: IssueUpdate
    given: list[str]  # the fields that it changes
    request: Json
    asked: Json
    adding: list[RawLabel]
    removing: list[RawLabel]
    usable: UsableLabels
    comment: str | None


@operation(Effect.WRITE, listed=True, overwrites=True)
async def update_issue(
    repo: Repo,
    index: Id,
    update: IssueUpdate,
    body_sha: Annotated[str | None, "As read; refuses if the body has changed"] = None,
) -> UpdatedIssue:
    """Edit, close, reopen, label or assign an issue or pull.

    labels and assignees replace; [] empties. update_issues does many.
    """
    plan = await _planned(repo, update)
    async with repo.lock("issue", index):
        stored = await _apply(repo, plan, index, body_sha)
    return UpdatedIssue(**vars(StoredIssue.of(stored)) | await _comment(repo, plan, index))


@operation(Effect.WRITE, overwrites=True)
async def update_issues(repo: Repo, indexes: list[Id], update: IssueUpdate) -> Updated[Json]:
    """Bulk update_issue for up to 200 issues.

    A repeat within a day doubles no comment.
    """
    plan = await _planned(repo, update)
    shown = {"labels" if name.endswith("labels") else name for name in plan.given} - {"body"}
    may_edit_all = await may_triage(repo)

    async def check(index: int) -> None:
        issue = await fetch_issue(repo, index)
        _new_body(repo, plan, issue, None, is_repeatable=True)
        _check_state(plan, issue)
        if not may_edit_all and plan.given and not await repo.forge.may_be_me(issue.get("user")):
            raise Forbidden(f"Changing another person's issue needs write access to {repo.full_name}")
        if not may_edit_all and plan.comment and issue.get("is_locked"):
            raise Forbidden("It is locked, so only writers may comment")
        if update.state == "closed" != issue["state"]:
            await _require_unblocked(repo, index, indexes[: indexes.index(index)])

    async def write(index: int) -> Json:
        async with repo.lock("issue", index):
            stored = vars(StoredIssue.of(await _apply(repo, plan, index, None, is_repeatable=True)))
            comment = await _comment(repo, plan, index, is_repeatable=True)
        return {"index": index} | {name: value for name, value in stored.items() if name in shown} | comment

    return await update_each(repo.call, indexes, check, write)


async def _planned(repo: Repo, update: IssueUpdate) -> _Plan:
    fields, clear = update.fields, update.clear or []
    comment = update.comment if update.comment and update.comment.strip() else None
    text = {"title": update.title and await fitting_title(repo, update.title), "state": update.state}
    steps = {"add_labels": update.add_labels or None, "remove_labels": update.remove_labels or None}
    others = {"body": update.body or update.edits or None, "comment": comment}
    given = [name for name in changes(text | vars(fields) | steps | others, clear) if name != "comment"]
    if fields.labels is not None and any(steps.values()):
        raise InvalidInput("labels replaces them all", "Pass either labels, or add_labels and remove_labels")
    if guarded := [name for name in given if name not in (*text, "body") and not getattr(fields, name, None)]:
        await require_triage(repo, guarded)  # `resolve` asks for the others
    label_steps = _label_steps(repo, update.add_labels or [], update.remove_labels or [])
    resolved, (adding, removing, usable) = await asyncio.gather(fields.resolve(repo), label_steps)
    request = text | resolved.request | {key: value for name in clear for key, value in _CLEARING[name].items()}
    asked = text | resolved.asked | dict.fromkeys(clear, "")
    asked |= {"add_labels": _names(adding), "remove_labels": _names(removing)}
    return _Plan(update, given, request, asked, adding, removing, usable, comment)


def _new_body(repo: Repo, plan: _Plan, old: RawIssue, body_sha: str | None, *, is_repeatable: bool) -> str | None:
    """Edits are made to the text as it is now, so they lose nothing that was added since it was read."""
    update, body = plan.update, old.get("body") or ""
    if "body" in plan.given and (body_sha or not update.edits):
        repo.seen.require_unchanged(body_of(old["number"]), body, "get_issue_by_index", body_sha)
    if is_repeatable and are_made(update.edits, body):
        return body
    return given_or_edited(update.body or plan.asked.get("body"), update.edits, body, "body")


def _check_state(plan: _Plan, issue: RawIssue) -> None:
    if plan.update.state == "open" and (issue.get("pull_request") or {}).get("merged"):
        raise Conflict(f"Pull request #{issue['number']} is merged, and cannot be reopened", "Create a new one")


async def _require_unblocked(repo: Repo, index: int, closed_first: list[int]) -> None:
    going = {f"{repo.full_name}#{number}".casefold() for number in closed_first}
    with suppress(NotFound, Unsupported):  # dependencies are switched off
        if blockers := [name for name, _ in await open_blockers(repo, index) if name.casefold() not in going]:
            raise Conflict(f"It cannot be closed before {', '.join(blockers)}", "Close that first, or name it earlier")


async def _apply(repo: Repo, plan: _Plan, index: int, body_sha: str | None, *, is_repeatable: bool = False) -> RawIssue:
    read = partial(fetch_issue, repo, index)
    old = await read()
    if not plan.given:
        return old
    _check_state(plan, old)
    body = _new_body(repo, plan, old, body_sha, is_repeatable=is_repeatable)
    edit, asked = plan.request | {"body": body}, plan.asked | {"body": body}
    label_ids = edit.pop("labels", None)  # an edit ignores them
    adding, removing = plan.adding, plan.removing

    def held(issue: RawIssue) -> Json:
        ids = {label["id"] for label in issue.get("labels") or []}
        present, absent = [one for one in adding if one["id"] in ids], [one for one in removing if one["id"] not in ids]
        return stored_fields(issue) | {"add_labels": _names(present), "remove_labels": _names(absent)}

    def step(write: Write, *names: str, **part: object) -> Awaitable[object]:
        return write.step("get_issue_by_index", read, part | {name: asked[name] for name in names}, held)

    async def send() -> None:
        labels = ("issues", index, "labels")
        # The state goes first and alone: in one request, the forge would store the rest and then refuse it.
        if (state := edit.pop("state")) not in (None, old["state"]):
            await naming_blockers(repo, index, step(repo.write("PATCH", "issues", index, state=state), "state"))
        if edited := [name for name in plan.given if name != "state" and not name.endswith("labels")]:
            if body is not None and state:  # which took a request of its own
                now = (await read()).get("body")
                repo.seen.require_unchanged(body_of(index), now, "get_issue_by_index", digest(old.get("body")))
            await step(repo.write("PATCH", "issues", index, **edit), *edited)
        if label_ids is not None:
            await step(repo.write("PUT", *labels, labels=label_ids), "labels")
        if adding:
            await step(repo.write("POST", *labels, labels=[label["id"] for label in adding]), "add_labels")
        for count, label in enumerate(removing, 1):
            removal = repo.write("DELETE", *labels, plan.usable.path_segment(label))
            await step(removal, remove_labels=_names(removing[:count]))

    stored = await Write(send).save(asked, read, f"#{index} was updated", "get_issue_by_index", held)
    if body is not None:
        repo.seen.advance(body_of(index), old.get("body") or "" if plan.update.edits else None, stored["body"])
    return stored


async def _comment(repo: Repo, plan: _Plan, index: int, *, is_repeatable: bool = False) -> Json:
    """Gives the reply's field that names it."""
    if not plan.comment:
        return {}
    try:
        before = await comments_before(repo, index)
        if is_repeatable and (earlier := await _equal_comment(repo, before, plan.comment)):
            return {"earlier_comment_id": earlier}
        return {"comment_id": (await add_comment(repo, index, plan.comment, before)).id}
    except Failure as failure:
        if plan.given:
            failure.cause = f"#{index} was updated, but as for the comment: {failure.cause}"
        raise


async def _equal_comment(repo: Repo, thread: list[RawComment], body: str) -> int | None:
    for comment in reversed(thread):
        is_equal = is_recent(comment["created_at"]) and not differences({"body": body}, comment)
        if is_equal and await repo.forge.may_be_me(comment["user"]):
            return int(comment["id"])
    return None


async def _label_steps(
    repo: Repo, add: list[str], remove: list[str]
) -> tuple[list[RawLabel], list[RawLabel], UsableLabels]:
    usable = await UsableLabels.load(repo, add + remove) if add or remove else UsableLabels([], [])
    adding, removing = usable.resolve_together(add), usable.resolve(remove)
    if both := [label["name"] for label in adding if label in removing]:
        raise InvalidInput(f"{', '.join(both)} is in both add_labels and remove_labels", "Do one or the other")
    return adding, removing, usable


def _names(labels: list[RawLabel]) -> list[str] | None:
    return [label["name"] for label in labels] or None
