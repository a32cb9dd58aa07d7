"""Branch protection rules.

The forge stores an allow-list separately from the switch that enables it. It accepts a list whose switch is off, and
drops the names that lack access. Here, passing a list turns its switch on, and only enabled settings are shown.
"""

import dataclasses
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Group, Page, Paging, Range, operation
from forgehand.core.records import Empty, Record
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted, Fields, changes
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.tools.protection.names import teams_with_access, users_with_access

RULES = "branch_protections"
# The forge stores a pattern with an open bracket, and then answers 500.
_PATTERN = re.compile(r"(?:[^\s\[\]{}\\]|\\.|\[[^\[\]]+\]|\{[^{}]*\})+")

# Each switch, the value that turns it on, and the fields that apply only when it is on.
_SWITCHES: dict[str, tuple[object, tuple[str, ...]]] = {
    "push": ("listed", ("push_users", "push_teams", "push_deploy_keys")),
    "merge": ("listed", ("merge_users", "merge_teams")),
    "approve": ("listed", ("approve_users", "approve_teams")),
    "require_status_checks": (True, ("status_checks",)),
}
_FORGE_NAMES = {
    "push_users": "push_whitelist_usernames",
    "push_teams": "push_whitelist_teams",
    "push_deploy_keys": "push_whitelist_deploy_keys",
    "merge": "enable_merge_whitelist",
    "merge_users": "merge_whitelist_usernames",
    "merge_teams": "merge_whitelist_teams",
    "approve": "enable_approvals_whitelist",
    "approve_users": "approvals_whitelist_username",
    "approve_teams": "approvals_whitelist_teams",
    "require_status_checks": "enable_status_check",
    "status_checks": "status_check_contexts",
}
_FILE_PATTERNS = ("protected_file_patterns", "unprotected_file_patterns")


class RawRule(Record, frozen=True):
    rule_name: str = ""
    enable_push: bool = False
    enable_force_push: bool = False
    enable_push_whitelist: bool = False
    push_whitelist_usernames: list[str] = []
    push_whitelist_teams: list[str] = []
    push_whitelist_deploy_keys: bool = False
    enable_merge_whitelist: bool = False
    merge_whitelist_usernames: list[str] = []
    merge_whitelist_teams: list[str] = []
    required_approvals: int = 0
    enable_approvals_whitelist: bool = False
    approvals_whitelist_username: list[str] = []
    approvals_whitelist_teams: list[str] = []
    enable_status_check: bool | None = None  # so that a new rule is sent without it
    status_check_contexts: list[str] = []
    block_on_rejected_reviews: bool = False
    block_on_official_review_requests: bool = False
    block_on_outdated_branch: bool = False
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    require_signed_commits: bool = False
    protected_file_patterns: str = ""
    unprotected_file_patterns: str = ""
    apply_to_admins: bool = False
    block_admin_merge_override: bool = False  # Gitea's name for it


@dataclass(frozen=True)
class Terms(Group):
    push: Annotated[Literal["nobody", "writers", "listed"] | None, "Who may push directly"] = None
    push_users: list[str] | None = None
    push_teams: list[str] | None = None
    push_deploy_keys: bool | None = None
    merge: Annotated[Literal["writers", "listed"] | None, "Who may merge"] = None
    merge_users: list[str] | None = None
    merge_teams: list[str] | None = None
    required_approvals: Annotated[int, Range(0)] | None = None
    approve: Annotated[Literal["writers", "listed"] | None, "Whose approvals count"] = None
    approve_users: list[str] | None = None
    approve_teams: list[str] | None = None
    require_status_checks: bool | None = None
    status_checks: Annotated[list[str] | None, "Names or patterns of the checks that must pass"] = None
    block_on_rejected_reviews: bool | None = None
    block_on_official_review_requests: bool | None = None
    block_on_outdated_branch: bool | None = None
    dismiss_stale_approvals: bool | None = None
    ignore_stale_approvals: bool | None = None
    require_signed_commits: bool | None = None
    protected_file_patterns: list[str] | None = None
    unprotected_file_patterns: list[str] | None = None
    apply_to_admins: bool | None = None


@dataclass(frozen=True)
class Rule:
    rule: str
    terms: dict[str, Any]  # the settings in force, under the names of the arguments
    note: str | None = None

    @classmethod
    def of(cls, rule: RawRule) -> Self:
        terms = _values(rule)
        return cls(rule.rule_name, {name: value for name, value in terms.items() if value})


@dataclass(frozen=True)
class BranchRule(InRepo, Stateful):
    kind: ClassVar[str] = "branch protection"

    name: str

    @property
    def what(self) -> str:
        return f"protection rule {self.name}"

    async def read(self, names: list[str]) -> Values | None:
        rule = (await _rules_by_name(self.repo)).get(self.name)
        return _values(rule) if rule else None

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        """A switch and its lists go back together or not at all, since each changes what the other means."""
        new = {**now, **wanted}
        found: dict[str, str] = {}
        for switch, (on, dependants) in _SWITCHES.items():
            if new[switch] != on and any(new[name] for name in dependants):
                why = "a setting that goes with it was changed since"
                found |= {name: why for name in (switch, *dependants) if name in wanted}
        return found

    async def restore(self, wanted: Values, now: Values) -> None:
        await _update(self.repo, wanted, await _fetch(self.repo, self.name))

    async def remove(self, now: Values) -> None:
        await delete_branch_protection(self.repo, self.name)


@operation(Effect.READ, includes=("get_branch_protection",))
async def list_branch_protections(repo: Repo, paging: Paging) -> Page[Rule]:
    """List a repository's branch protection rules: which branches are protected, and how."""
    return paging.slice([Rule.of(rule) for rule in await repo.get(list[RawRule], RULES)])


@operation(Effect.READ, words="settings", includes=("list_branch_protections",))
async def get_branch_protection(repo: Repo, rule: str) -> Rule:
    """Get one branch protection rule by its branch name or pattern. Terms that are off are left out."""
    return Rule.of(await _fetch(repo, rule))


@operation(Effect.DESTRUCTIVE, words="add rule force")
async def create_branch_protection(
    repo: Repo, name: Annotated[str, "A branch, or a pattern such as release/*"], terms: Terms
) -> Rule:
    """Protect a branch: require approvals or status checks, and limit who may push or merge.

    By default nobody may push directly. A list of users, teams or checks turns its restriction on.
    """
    name = branch_name(name)
    if not _PATTERN.fullmatch(name):
        raise InvalidInput(f"{name[:200]!r} is no branch name or pattern", "Close each bracket, and use no space")

    async def read() -> RawRule | None:
        return (await _rules_by_name(repo)).get(name)

    if await read():
        raise Conflict(f"There is a rule for {name} already", "Change it with update_branch_protection")
    given = {key: value for key, value in vars(terms).items() if value is not None}
    asked = await _checked(repo, given, RawRule())
    is_pattern = re.search(r"[*?\[{\\]", name)
    note = None
    if not is_pattern and not await repo.find(Empty, "branches", name):
        note = "No branch has this name yet"
    write = repo.write("POST", RULES, rule_name=name, **await _fields(repo, asked))
    write = write.making(lambda new: BranchRule(repo, name).made(_values(new)))
    what = f"Rule {name} was created"
    stored = await write.save(asked, read, what, "list_branch_protections", answer=RawRule, fields=_terms_of)
    return dataclasses.replace(Rule.of(stored), note=note)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="edit required")
async def update_branch_protection(repo: Repo, rule: str, terms: Terms) -> Rule:
    """Change a branch protection rule. A list replaces the old one, and turns its restriction on."""
    given = changes(vars(terms))
    return Rule.of(await _update(repo, given, await _fetch(repo, rule)))


async def _update(repo: Repo, given: Fields, before: RawRule) -> RawRule:
    name = before.rule_name
    asked = await _checked(repo, given, before)

    write = repo.write("PATCH", RULES, name, **await _fields(repo, asked))
    read = partial(_fetch, repo, name)
    what = f"Rule {name} was updated"
    old = _terms_of(before)
    with BranchRule(repo, name).changing(old, _in_force(old | dict(asked))):
        return await write.save(asked, read, what, "get_branch_protection", answer=RawRule, fields=_terms_of)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove",
    one_way="A deleted rule may have had settings that the journal does not keep",
)
async def delete_branch_protection(repo: Repo, rule: str) -> Deleted:
    """Unprotect a branch: delete its protection rule."""
    old = await _fetch(repo, rule)
    what = f"protection rule {old.rule_name}"
    return await repo.delete(RULES, old.rule_name, what=what, check_with="list_branch_protections", old=_values(old))


async def _rules_by_name(repo: Repo) -> dict[str, RawRule]:
    return {rule.rule_name: rule for rule in await repo.get(list[RawRule], RULES)}


async def _fetch(repo: Repo, rule: str) -> RawRule:
    rules = await _rules_by_name(repo)
    return rules[resolve_name("protection rule", branch_name(rule), rules)]


def _terms_of(rule: RawRule) -> dict[str, Any]:
    """The terms under the names of the arguments. Those whose switch is off are empty."""
    stored = Terms(
        push=_writers_or_listed(rule.enable_push_whitelist) if rule.enable_push else "nobody",
        push_users=rule.push_whitelist_usernames,
        push_teams=rule.push_whitelist_teams,
        push_deploy_keys=rule.push_whitelist_deploy_keys,
        merge=_writers_or_listed(rule.enable_merge_whitelist),
        merge_users=rule.merge_whitelist_usernames,
        merge_teams=rule.merge_whitelist_teams,
        required_approvals=rule.required_approvals,
        approve=_writers_or_listed(rule.enable_approvals_whitelist),
        approve_users=rule.approvals_whitelist_username,
        approve_teams=rule.approvals_whitelist_teams,
        require_status_checks=rule.enable_status_check,
        status_checks=rule.status_check_contexts,
        block_on_rejected_reviews=rule.block_on_rejected_reviews,
        block_on_official_review_requests=rule.block_on_official_review_requests,
        block_on_outdated_branch=rule.block_on_outdated_branch,
        dismiss_stale_approvals=rule.dismiss_stale_approvals,
        ignore_stale_approvals=rule.ignore_stale_approvals,
        require_signed_commits=rule.require_signed_commits,
        protected_file_patterns=_patterns([rule.protected_file_patterns]),
        unprotected_file_patterns=_patterns([rule.unprotected_file_patterns]),
        apply_to_admins=rule.apply_to_admins or rule.block_admin_merge_override,
    )
    return _in_force(vars(stored))


def _values(rule: RawRule) -> dict[str, Any]:
    return _terms_of(rule) | {"force_push": rule.enable_force_push}


def _in_force(stored: Fields) -> dict[str, Any]:
    terms = dict(stored)
    for switch, (on, dependants) in _SWITCHES.items():
        if terms[switch] != on:
            terms |= {name: _nothing(name) for name in dependants}
    return terms


def _writers_or_listed(has_list: bool) -> Literal["writers", "listed"]:
    return "listed" if has_list else "writers"


async def _checked(repo: Repo, given: Fields, before: RawRule) -> Fields:
    """The terms to store: names resolved, and each switch together with all that depends on it."""
    asked = dict(given)
    for name, value in given.items():
        if name in _FILE_PATTERNS:
            asked[name] = _patterns(value)
        elif value and name.endswith("_users"):
            asked[name] = await users_with_access(repo, value, must_write=name != "approve_users")
        elif value and name.endswith("_teams"):
            asked[name] = await teams_with_access(repo, value)
    held = _terms_of(before)
    for switch in _SWITCHES:
        _complete_switch(switch, asked, held)
    return asked


def _complete_switch(switch: str, asked: dict[str, Any], held: Fields) -> None:
    """If a switch or a field that depends on it is asked for, adds to `asked` what must be sent with it."""
    on, dependants = _SWITCHES[switch]
    if not asked.keys() & {switch, *dependants}:
        return
    filled = [name for name in dependants if asked.get(name)]
    if switch not in asked:
        asked[switch] = on if filled else held[switch]
    if asked[switch] == on:
        # Turning a switch on must not reactivate an old list.
        for name in dependants:
            if name not in asked and not held[name]:
                asked[name] = _nothing(name)
    elif filled:
        cause = f"{filled[0]} would have no effect while {switch} is {str(asked[switch]).lower()}"
        raise InvalidInput(cause, f"Leave out {switch} or {filled[0]}")


async def _fields(repo: Repo, asked: Fields) -> Fields:
    fields: dict[str, Any] = {}
    for name, value in asked.items():
        if name == "push":
            fields |= {"enable_push": value != "nobody", "enable_push_whitelist": value == "listed"}
        elif name in ("merge", "approve"):
            fields[_FORGE_NAMES[name]] = value == "listed"
        elif name in _FILE_PATTERNS:
            fields[name] = ";".join(value)
        elif name == "apply_to_admins":
            product = await repo.product()
            fields[product.admins_field] = value
        else:
            fields[_FORGE_NAMES.get(name, name)] = value
    return fields


def _patterns(texts: list[str]) -> list[str]:
    parts = ";".join(texts).split(";")
    return [part.strip() for part in parts if part.strip()]


def _nothing(name: str) -> object:
    return False if name == "push_deploy_keys" else []
