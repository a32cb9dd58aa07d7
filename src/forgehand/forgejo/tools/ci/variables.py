"""The variables and secrets of a repository's CI. A secret's value can be written, but never read."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from forgehand.core.errors import OutcomeUnknown
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Page, Paging, ParsedBy, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo


def _name(typed: str) -> str:
    name = typed.strip().upper()  # as the forge stores it
    if not re.fullmatch("(?!GITHUB_|GITEA_|FORGEJO_)[A-Z_][A-Z0-9_]*", name):
        raise ValueError("must be letters, digits and _, and start with no digit, GITHUB_, GITEA_ or FORGEJO_")
    return name


Name = Annotated[str, ParsedBy(_name)]


@dataclass(frozen=True)
class Variable:
    name: str
    secret: bool | None
    value: str | None


@dataclass(frozen=True)
class StoredVariable:
    name: str
    replaced: bool
    previous_value: str | None = None


@operation(Effect.READ)
async def list_ci_variables(repo: Repo, paging: Paging) -> Page[Variable]:
    """List a repository's CI (Actions) variables with their values, and the names of its secrets."""
    variables, secrets = await asyncio.gather(_all(repo, "variables"), _all(repo, "secrets"))
    rows = [Variable(raw["name"], None, raw["data"]) for raw in variables]
    return paging.slice_whole(rows + [Variable(raw["name"], True, None) for raw in secrets])


@operation(Effect.WRITE, overwrites=True)
async def set_ci_variable(repo: Repo, name: Name, value: str) -> StoredVariable:
    """Create or change a CI (Actions) variable of a repository. For a password or token, use set_ci_secret."""
    path = ("actions", "variables", name)
    old = await _find(repo, "variables", name)
    kept = {"description": old.get("description") or None, "name": name} if old else {}
    write = repo.write("PUT" if old else "POST", *path, value=value, **kept).unanswered()
    await write.save({"data": value}, partial(_find, repo, "variables", name), f"{name} was set", "list_ci_variables")
    return StoredVariable(name, bool(old), old["data"] if old else None)


@operation(Effect.WRITE, overwrites=True)
async def set_ci_secret(repo: Repo, name: Name, secret: Annotated[str, "Its value"]) -> StoredVariable:
    """Create a CI (Actions) secret of a repository, such as a token, or replace (rotate) it with --access full."""
    if old := await _find(repo, "secrets", name):
        repo.call.require_full_access("Replacing a secret, whose old value nobody can read,")
    repo.call.withheld.append(secret)
    kept = {"description": old["description"]} if old and old.get("description") else {}
    try:
        await repo.request("PUT", "actions", "secrets", name, json={"data": secret, **kept})
    except OutcomeUnknown as lost:  # no read shows the value
        raise OutcomeUnknown(lost.cause, "Set it again, which does no harm") from None
    if not await _find(repo, "secrets", name):
        raise OutcomeUnknown(f"The forge accepted {name}, but does not list it", "Look with list_ci_variables")
    return StoredVariable(name, bool(old))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_ci_variable(repo: Repo, name: str, secret: Annotated[bool, "It is a secret"] = False) -> Deleted:
    """Delete a CI (Actions) variable or secret of a repository."""
    noun = "secret" if secret else "variable"
    found = resolve(noun, name, await _all(repo, f"{noun}s"))["name"]
    find = partial(_find, repo, f"{noun}s", found)
    return await repo.delete(
        "actions", f"{noun}s", found, what=f"{noun} {found}", check_with="list_ci_variables", find=find
    )


async def _all(repo: Repo, kind: str) -> list[Json]:
    found = await repo.get_all("actions", kind)
    # Older versions leave the values out of the list.
    return await gather_limited(partial(_with_value, repo), found) if kind == "variables" else found


async def _with_value(repo: Repo, variable: Json) -> Json:
    return variable if variable.get("data") else dict(await repo.get("actions", "variables", variable["name"]))


async def _find(repo: Repo, kind: str, name: str) -> Json | None:
    return next((raw for raw in await _all(repo, kind) if raw["name"] == name), None)
