"""Branch protection rules.

The forge keeps an allow-list apart from the switch that makes it count, stores a list whose switch is off, and drops
the names in it that lack access. Here a list turns its switch on, and only what counts is shown.
"""

import dataclasses
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Group, Page, Paging, Range, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted, changes
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name
from forgehand.forgejo.products import ADMINS_FIELDS
from forgehand.forgejo.tools.protection.names import teams_with_access, users_with_access

RULES = "branch_protections"
# The forge stores a pattern with an open bracket, and then answers 500.
_PATTERN = re.compile(r"(?:[^\s\[\]{}\\]|\\.|\[[^\[\]]+\]|\{[^{}]*\})+")

# Each switch, the value that turns it on, and the fields that count only then.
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
    terms: Json  # those that are in force, under the names of the arguments
    note: str | None = None

    @classmethod
    def of(cls, rule: Json) -> Self:
        terms = _terms_of(rule) | {"force_push": rule.get("enable_force_push")}
        return cls(rule["rule_name"], {name: value for name, value in terms.items() if value})


@operation(Effect.READ)
async def list_branch_protections(repo: Repo, paging: Paging) -> Page[Rule]:
    """List a repository's branch protection rules: which branches are protected, and how."""
    return paging.slice([Rule.of(rule) for rule in await repo.get(RULES) or []])


@operation(Effect.READ)
async def get_branch_protection(repo: Repo, rule: str) -> Rule:
    """Get one branch protection rule by its branch name or pattern. Terms that are off are left out."""
    return Rule.of(await _fetch(repo, rule))


@operation(Effect.DESTRUCTIVE)
async def create_branch_protection(
    repo: Repo, name: Annotated[str, "A branch, or a pattern such as release/*"], terms: Terms
) -> Rule:
    """Protect a branch: require approvals or status checks, and limit who may push or merge.

    By default nobody may push directly. A list of users, teams or checks turns its restriction on.
    """
    name = branch_name(name)
    if not _PATTERN.fullmatch(name):
        raise InvalidInput(f"{name[:200]!r} is no branch name or pattern", "Close each bracket, and use no space")

    async def read() -> Json | None:
        return next((rule for rule in await repo.get(RULES) or [] if rule["rule_name"] == name), None)

    if await read():
        raise Conflict(f"There is a rule for {name} already", "Change it with update_branch_protection")
    asked = await _checked(repo, {key: value for key, value in vars(terms).items() if value is not None}, {})
    unmatched = not re.search(r"[*?\[{\\]", name) and not await repo.find("branches", name)
    write = repo.write("POST", RULES, rule_name=name, **await _fields(repo, asked))
    stored = await write.save(asked, read, f"Rule {name} was created", "list_branch_protections", _terms_of)
    return dataclasses.replace(Rule.of(stored), note="No branch has this name yet" if unmatched else None)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_branch_protection(repo: Repo, rule: str, terms: Terms) -> Rule:
    """Change a branch protection rule. A list replaces the old one, and turns its restriction on."""
    given = changes(vars(terms))
    before = await _fetch(repo, rule)
    name, asked = before["rule_name"], await _checked(repo, given, before)

    write, read = repo.write("PATCH", RULES, name, **await _fields(repo, asked)), partial(_fetch, repo, name)
    return Rule.of(await write.save(asked, read, f"Rule {name} was updated", "get_branch_protection", _terms_of))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_branch_protection(repo: Repo, rule: str) -> Deleted:
    """Unprotect a branch: delete its protection rule."""
    name = (await _fetch(repo, rule))["rule_name"]
    return await repo.delete(RULES, name, what=f"protection rule {name}", check_with="list_branch_protections")


async def _fetch(repo: Repo, rule: str) -> Json:
    rules: list[Json] = await repo.get(RULES) or []
    return resolve("protection rule", branch_name(rule), rules, key="rule_name")


def _terms_of(rule: Json) -> Json:
    terms: Json = {name: rule.get(_FORGE_NAMES.get(name, name)) for name in vars(Terms())}
    pushers = "listed" if rule.get("enable_push_whitelist") else "writers"
    terms["push"] = pushers if rule.get("enable_push") else "nobody"
    terms |= {name: "listed" if terms[name] else "writers" for name in ("merge", "approve")}
    terms |= {name: _patterns([terms[name] or ""]) for name in _FILE_PATTERNS}
    terms["apply_to_admins"] = next((rule[field] for field in ADMINS_FIELDS.values() if field in rule), None)
    for switch, (on, dependants) in _SWITCHES.items():
        if terms[switch] != on:
            terms |= {name: _nothing(name) for name in dependants}
    return terms


async def _checked(repo: Repo, given: Json, before: Json) -> Json:
    """The terms to store: names resolved, and each switch together with all that depends on it."""
    asked, held = dict(given), _terms_of(before)
    for name, value in given.items():
        if name in _FILE_PATTERNS:
            asked[name] = _patterns(value)
        elif value and name.endswith("_users"):
            asked[name] = await users_with_access(repo, value, must_write=name != "approve_users")
        elif value and name.endswith("_teams"):
            asked[name] = await teams_with_access(repo, value)
    for switch, (on, dependants) in _SWITCHES.items():
        filled = [name for name in dependants if asked.get(name)]
        if filled and asked.setdefault(switch, on) != on:
            cause = f"{filled[0]} would have no effect while {switch} is {str(asked[switch]).lower()}"
            raise InvalidInput(cause, f"Leave out {switch} or {filled[0]}")
        if asked.keys() & {switch, *dependants} and asked.setdefault(switch, held[switch]) == on:
            # A list left over from an earlier time must not come back to life with its switch.
            asked |= {name: _nothing(name) for name in dependants if name not in asked and not held[name]}
    return asked


async def _fields(repo: Repo, asked: Json) -> Json:
    fields: Json = {}
    for name, value in asked.items():
        if name == "push":
            fields |= {"enable_push": value != "nobody", "enable_push_whitelist": value == "listed"}
        elif name in _FILE_PATTERNS:
            fields[name] = ";".join(value)
        elif name == "apply_to_admins":
            fields[ADMINS_FIELDS[(await repo.product()).name]] = value
        else:
            fields[_FORGE_NAMES.get(name, name)] = value == "listed" if name in ("merge", "approve") else value
    return fields


def _patterns(texts: list[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(";") if part.strip()]


def _nothing(name: str) -> object:
    return False if name == "push_deploy_keys" else []
