"""The variables and secrets of a repository's CI. A secret's value can be written, but never read."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, NoReturn

from forgehand.core.errors import Failure, NotFound, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Page, Paging, ParsedBy, Risk, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.subjects import InRepo, recorded


def _name(typed: str) -> str:
    name = typed.strip().upper()  # as the forge stores it
    if not re.fullmatch("(?!GITHUB_|GITEA_|FORGEJO_)[A-Z_][A-Z0-9_]*", name):
        raise ValueError("must be letters, digits and _, and start with no digit, GITHUB_, GITEA_ or FORGEJO_")
    return name


Name = Annotated[str, ParsedBy(_name)]


class RawVariable(Record, frozen=True):
    """A variable or a secret."""

    name: str = ""
    data: str = ""  # a variable's value
    description: str = ""  # only on Gitea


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


@dataclass(frozen=True)
class CiVariable(InRepo, Stateful):
    kind: ClassVar[str] = "CI variable"

    name: str

    @property
    def what(self) -> str:
        return f"variable {self.name}"

    async def read(self, names: list[str]) -> Values | None:
        found = await _find(self.repo, "variables", self.name)
        return _values(found) if found else None

    async def restore(self, wanted: Values, now: Values) -> None:
        new = {**now, **wanted}
        with self.changing(now, new):
            await self._save("PUT", new, name=self.name)

    async def bring_back(self, before: Values) -> None:
        with self.making(before):
            await self._save("POST", before)

    async def remove(self, now: Values) -> None:
        with self.removing(now):
            await _delete(self.repo, "variable", self.name)

    async def _save(self, method: str, values: Values, **more: str) -> None:
        value, description = values["value"], values["description"] or None
        write = self.repo.write(method, "actions", "variables", self.name, value=value, description=description, **more)
        read = partial(_find, self.repo, "variables", self.name)
        await write.save({"data": value}, read, f"{self.name} was set", "list_ci_variables")


@operation(Effect.READ, words="environment")
async def list_ci_variables(repo: Repo, paging: Paging) -> Page[Variable]:
    """List a repository's CI (Actions) variables with their values, and the names of its secrets."""
    variables, secrets = await asyncio.gather(_all(repo, "variables"), _all(repo, "secrets"))
    rows = [Variable(variable.name, None, variable.data) for variable in variables]
    rows += [Variable(secret.name, True, None) for secret in secrets]
    return paging.slice_whole(rows)


@operation(Effect.WRITE, overwrites=True, words="add update environment")
async def set_ci_variable(repo: Repo, name: Name, value: str) -> StoredVariable:
    """Create or change a CI (Actions) variable of a repository. For a password or token, use set_ci_secret."""
    variable = CiVariable(repo, name)
    if old := await variable.read([]):
        await variable.restore({"value": value}, old)
        return StoredVariable(name, replaced=True, previous_value=old["value"])
    await variable.bring_back({"value": value, "description": ""})
    return StoredVariable(name, replaced=False)


@operation(
    Effect.WRITE,
    overwrites=True,
    full_access_if=(Risk.ERASES,),
    words="add update credential",
    one_way="Nobody can read a secret, to put it back or to tell whether it was replaced since",
)
async def set_ci_secret(repo: Repo, name: Name, secret: Annotated[str, "Its value"]) -> StoredVariable:
    """Create a CI (Actions) secret of a repository, such as a token, or replace (rotate) it with --access full."""
    old = await _find(repo, "secrets", name)
    if old:
        repo.call.require_full_access(Risk.ERASES, "Replacing a secret, whose old value nobody can read,")
    repo.call.withheld.append(secret)
    description = None
    if old and old.description:
        description = old.description

    async def is_listed(response: Response) -> StoredVariable:
        if not await _find(repo, "secrets", name):
            raise OutcomeUnknown(f"The forge accepted {name}, but does not list it", "Look with list_ci_variables")
        return StoredVariable(name, replaced=old is not None)

    async def if_lost(lost: Failure) -> NoReturn:
        if isinstance(lost, NotFound):
            raise lost
        raise OutcomeUnknown(lost.cause, "Set it again, which does no harm")  # the value cannot be read back

    write = repo.write("PUT", "actions", "secrets", name, data=secret, description=description)
    with recorded(repo, Action.SENT if old else Action.MADE, f"secret {name}"):
        return await write.checked_by(is_listed, if_lost)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove")
async def delete_ci_variable(repo: Repo, name: str, secret: Annotated[bool, "It is a secret"] = False) -> Deleted:
    """Delete a CI (Actions) variable or secret of a repository."""
    noun = "secret" if secret else "variable"
    by_name = {raw.name: raw for raw in await _all(repo, f"{noun}s")}
    found = resolve_name(noun, name, by_name)
    if not secret:
        with CiVariable(repo, found).removing(_values(by_name[found])):
            return await _delete(repo, noun, found)
    with recorded(repo, Action.REMOVED, f"secret {found}") as item:
        item.one_way = "Nobody can read a secret, to put it back"
        return await _delete(repo, noun, found)


async def _delete(repo: Repo, noun: str, name: str) -> Deleted:
    kind = f"{noun}s"
    find = partial(_find, repo, kind, name)
    return await repo.delete("actions", kind, name, what=f"{noun} {name}", check_with="list_ci_variables", find=find)


def _values(variable: RawVariable) -> Values:
    return {"value": variable.data, "description": variable.description}


async def _all(repo: Repo, kind: str) -> list[RawVariable]:
    found = await repo.get_all(RawVariable, "actions", kind)
    if kind == "secrets":
        return found
    return await gather_limited(partial(_with_value, repo), found)


async def _with_value(repo: Repo, variable: RawVariable) -> RawVariable:
    """Older versions leave the values out of the list."""
    if variable.data:
        return variable
    return await repo.get(RawVariable, "actions", "variables", variable.name)


async def _find(repo: Repo, kind: str, name: str) -> RawVariable | None:
    found = await _all(repo, kind)
    return next((raw for raw in found if raw.name == name), None)
