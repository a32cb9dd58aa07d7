"""What organizations and teams share: the record of a team, and the checks before a member leaves."""

from forgehand.core.errors import Conflict
from forgehand.core.names import resolve
from forgehand.core.records import Record
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.logins import logins, typed_login
from forgehand.forgejo.records import RawIssue, RawUser


class RawTeam(Record, frozen=True):
    id: int = 0
    name: str = ""
    description: str = ""
    permission: str = ""
    units_map: dict[str, str] = {}
    includes_all_repositories: bool = False
    can_create_org_repo: bool = False


async def member_among(forge: Forge, typed: str, members: list[RawUser]) -> str:
    return resolve("member", await typed_login(forge, typed), members).login


async def keep_an_owner(forge: Forge, teams: list[RawTeam], leaving: str) -> None:
    """The forge answers a bare 500 when the last owner is to leave."""
    for team in teams:
        if team.permission != "owner":
            continue
        owners = await forge.get_all(RawUser, "teams", team.id, "members")
        if logins(owners) == [leaving]:
            raise Conflict(f"{leaving} is the organization's last owner", f"Add another to {team.name} first")


async def why_access_is_used(repo: Repo, user: str) -> str | None:
    """The forge takes users off their issues when they lose access."""
    found = await repo.get(list[RawIssue], "issues", assigned_by=user, state="all", page=1, limit=1)
    return f"{user} is assigned to {repo.full_name}#{found[0].number}" if found else None
