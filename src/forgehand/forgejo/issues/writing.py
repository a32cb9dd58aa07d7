"""Creating and changing issues."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.seen_texts import body_of, digest
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Write, changes
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.issues.dependencies import naming_blockers
from forgehand.forgejo.issues.fields import IssueFields, require_triage, stored_fields
from forgehand.forgejo.issues.numbering import fetch_issue, of_tracker, state_of
from forgehand.forgejo.labels.usable import UsableLabels
from forgehand.forgejo.records import RawIssue, RawLabel
from forgehand.forgejo.titles import fitting_title

_CLEARING: dict[str, Json] = {"body": {"body": ""}, "milestone": {"milestone": 0}, "due_date": {"unset_due_date": True}}


@dataclass(frozen=True)
class StoredIssue:
    index: int
    title: str
    state: str
    labels: list[str]
    assignees: list[str]
    milestone: str | None
    due_date: date | None
    url: str | None

    @classmethod
    def of(cls, issue: RawIssue) -> Self:
        return cls(issue["number"], issue["title"], state_of(issue), **stored_fields(issue), url=issue.get("html_url"))


@operation(Effect.WRITE, listed=True)
async def create_issue(repo: Repo, fields: IssueFields, title: str, body: str | None = None) -> StoredIssue:
    """Create an issue. Labels, assignees and milestone go by name."""
    text = {"title": await fitting_title(repo, title), "body": body}

    async def newest(limit: int = 50) -> list[RawIssue]:
        author = await repo.forge.me_if_known() if limit > 1 else None
        return await repo.get("issues", state="all", type="issues", page=1, limit=limit, created_by=author) or []

    resolved, before = await asyncio.gather(fields.resolve(repo), of_tracker(repo, None, "issues", newest(1)))
    write, asked = repo.write("POST", "issues", **text, **resolved.request), text | resolved.asked
    stored = await write.add(asked, newest, _named, "list_repo_issues", stored_fields, before=before, match_by=text)
    return StoredIssue.of(stored)


@operation(Effect.WRITE, listed=True, overwrites=True)
async def update_issue(
    repo: Repo,
    index: Id,
    fields: IssueFields,
    title: str | None = None,
    body: str | None = None,
    state: Literal["open", "closed"] | None = None,
    add_labels: list[str] | None = None,
    remove_labels: list[str] | None = None,
    clear: Annotated[list[Literal["body", "milestone", "due_date"]] | None, "Fields to empty"] = None,
    body_sha: str | None = None,
) -> StoredIssue:
    """Edit, close, reopen, label or assign an issue or pull request. labels and assignees replace; [] empties."""
    text = {"title": title and await fitting_title(repo, title), "body": body, "state": state}
    steps = {"add_labels": add_labels or None, "remove_labels": remove_labels or None}
    given = changes(text | vars(fields) | steps, clear)
    if fields.labels is not None and any(steps.values()):
        raise InvalidInput("labels replaces them all", "Pass either labels, or add_labels and remove_labels")
    old = await fetch_issue(repo, index)
    if "body" in given:
        repo.seen.require_unchanged(body_of(index), old.get("body"), "get_issue_by_index", body_sha)
    if guarded := [name for name in given if name not in text and not getattr(fields, name, None)]:
        await require_triage(repo, guarded)  # `resolve` asks for the others
    if state == "open" and (old.get("pull_request") or {}).get("merged"):
        raise Conflict(f"Pull request #{index} is merged, and cannot be reopened", "Create a new one")
    label_steps = _label_steps(repo, add_labels or [], remove_labels or [])
    resolved, (adding, removing, usable) = await asyncio.gather(fields.resolve(repo), label_steps)
    edit = text | resolved.request | {key: value for name in clear or [] for key, value in _CLEARING[name].items()}
    asked = text | resolved.asked | dict.fromkeys(clear or [], "")
    asked |= {"add_labels": _names(adding), "remove_labels": _names(removing)}
    label_ids = edit.pop("labels", None)  # an edit ignores them

    def held(issue: RawIssue) -> Json:
        ids = {label["id"] for label in issue.get("labels") or []}
        present, absent = [one for one in adding if one["id"] in ids], [one for one in removing if one["id"] not in ids]
        return stored_fields(issue) | {"add_labels": _names(present), "remove_labels": _names(absent)}

    def step(write: Write, *names: str, **part: object) -> Awaitable[object]:
        part |= {name: asked[name] for name in names}
        return write.step("get_issue_by_index", partial(fetch_issue, repo, index), part, held)

    async def send() -> None:
        labels = ("issues", index, "labels")
        # The state goes first and alone: in one request, the forge would store the rest and then refuse it.
        if edit.pop("state") not in (None, old["state"]):
            await naming_blockers(repo, index, step(repo.write("PATCH", "issues", index, state=state), "state"))
        if edited := [name for name in given if name != "state" and not name.endswith("labels")]:
            if "body" in given and len(given) > 1:  # the other fields took requests of their own
                now = (await fetch_issue(repo, index)).get("body")
                repo.seen.require_unchanged(body_of(index), now, "get_issue_by_index", digest(old.get("body")))
            await step(repo.write("PATCH", "issues", index, **edit), *edited)
        if label_ids is not None:
            await step(repo.write("PUT", *labels, labels=label_ids), "labels")
        if adding:
            await step(repo.write("POST", *labels, labels=[label["id"] for label in adding]), "add_labels")
        for count, label in enumerate(removing, 1):
            removal = repo.write("DELETE", *labels, usable.path_segment(label))
            await step(removal, remove_labels=_names(removing[:count]))

    read = partial(fetch_issue, repo, index)
    stored = await Write(send).save(asked, read, f"#{index} was updated", "get_issue_by_index", held)
    if "body" in given:
        repo.seen.note(body_of(index), stored.get("body"))
    return StoredIssue.of(stored)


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


def _named(issue: RawIssue) -> str:
    return f"issue #{issue['number']}"
