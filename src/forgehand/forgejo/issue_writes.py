"""Creating and changing issues."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal, Self

from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.operation import Effect, operation
from forgehand.core.read_texts import body_of, digest
from forgehand.core.writes import changes, confirm, differences, or_look, or_unknown
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.dependencies import naming_blockers
from forgehand.forgejo.issue_fields import IssueFields, require_triage, stored_fields
from forgehand.forgejo.labels import UsableLabels
from forgehand.forgejo.numbering import fetch_issue, of_tracker, state_of
from forgehand.forgejo.outcomes import added, described
from forgehand.forgejo.titles import fitting_title

AREA = "issues"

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
    def of(cls, issue: Json) -> Self:
        return cls(issue["number"], issue["title"], state_of(issue), **stored_fields(issue), url=issue.get("html_url"))


@operation(Effect.WRITE, listed=True)
async def create_issue(repo: Repo, fields: IssueFields, title: str, body: str | None = None) -> StoredIssue:
    """Create an issue. Labels, assignees and milestone go by name."""
    text = {"title": await fitting_title(repo, title), "body": body}

    async def newest(limit: int, **query: str | None) -> list[Json]:
        return await repo.get("issues", state="all", type="issues", page=1, limit=limit, **query) or []

    async def look() -> str | None:
        return described("issue", added(before, await newest(50, created_by=await repo.forge.me_if_known()), **text))

    resolved, before = await asyncio.gather(fields.resolve(repo), of_tracker(repo, None, "issues", newest(1)))
    stored = await or_unknown(repo.write("POST", "issues", **text, **resolved.request), look, "list_repo_issues")
    resolved.confirm(f"Issue #{stored['number']} was created", stored, **text)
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
    old, read = await fetch_issue(repo, index), await repo.read_texts()
    if "body" in given:
        read.require_unchanged(body_of(index), old.get("body"), "get_issue_by_index", body_sha)
    if guarded := [name for name in given if name not in text and not getattr(fields, name, None)]:
        await require_triage(repo, guarded)  # `resolve` asks for the others
    if state == "open" and (old.get("pull_request") or {}).get("merged"):
        raise Conflict(f"Pull request #{index} is merged, and cannot be reopened", "Create a new one")
    resolved, (adding, removing, usable) = await asyncio.gather(
        fields.resolve(repo), _label_steps(repo, add_labels or [], remove_labels or [])
    )
    edit = text | resolved.request | {key: value for name in clear or [] for key, value in _CLEARING[name].items()}
    asked = text | resolved.asked | dict.fromkeys(clear or [], "")
    asked |= {"add_labels": _names(adding), "remove_labels": _names(removing)}
    label_ids = edit.pop("labels", None)  # an edit ignores them

    def held(issue: Json) -> Json:
        ids = {label["id"] for label in issue.get("labels") or []}
        present, absent = [one for one in adding if one["id"] in ids], [one for one in removing if one["id"] not in ids]
        return issue | stored_fields(issue) | {"add_labels": _names(present), "remove_labels": _names(absent)}

    async def send(write: Awaitable[object], took: Callable[[Json], bool]) -> None:
        async def look() -> bool | None:
            return took(held(await fetch_issue(repo, index))) or None

        await or_look(write, look, "get_issue_by_index")

    def holds(*names: str) -> Callable[[Json], bool]:
        return lambda now: not differences({name: asked[name] for name in names}, now)

    labels = ("issues", index, "labels")
    # The state goes first and alone: in one request, the forge would store the rest and then refuse it.
    if edit.pop("state") not in (None, old["state"]):
        await send(naming_blockers(repo, index, repo.write("PATCH", "issues", index, state=state)), holds("state"))
    if edited := [name for name in given if name != "state" and not name.endswith("labels")]:
        if "body" in given and len(given) > 1:  # the other fields took requests of their own
            now = (await fetch_issue(repo, index)).get("body")
            read.require_unchanged(body_of(index), now, "get_issue_by_index", digest(old.get("body")))
        await send(repo.write("PATCH", "issues", index, **edit), holds(*edited))
    if label_ids is not None:
        await send(repo.write("PUT", *labels, labels=label_ids), holds("labels"))
    if adding:
        await send(repo.write("POST", *labels, labels=[label["id"] for label in adding]), holds("add_labels"))
    for label in removing:
        await send(repo.write("DELETE", *labels, usable.path_segment(label)), partial(_lacks, label))
    stored = await fetch_issue(repo, index)
    confirm(f"#{index} was updated", asked, held(stored))
    if "body" in given:
        read.note(body_of(index), stored.get("body"))
    return StoredIssue.of(stored)


async def _label_steps(repo: Repo, add: list[str], remove: list[str]) -> tuple[list[Json], list[Json], UsableLabels]:
    usable = await UsableLabels.load(repo, add + remove) if add or remove else UsableLabels([], [])
    adding, removing = usable.resolve_together(add), usable.resolve(remove)
    if both := [label["name"] for label in adding if label in removing]:
        raise InvalidInput(f"{', '.join(both)} is in both add_labels and remove_labels", "Do one or the other")
    return adding, removing, usable


def _names(labels: list[Json]) -> list[str] | None:
    return [label["name"] for label in labels] or None


def _lacks(label: Json, held: Json) -> bool:
    return label["name"] in (held["remove_labels"] or [])
