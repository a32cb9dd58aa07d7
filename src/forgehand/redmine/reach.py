"""Under --allow, refuses a write that Redmine would carry on to an issue outside, even one hidden from the user."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from forgehand.core.instances import REDMINE
from forgehand.core.parallel import each
from forgehand.redmine import scanning
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.relations import RELATION_FILTERS, count_children, count_subtasks, related_ids


async def require_subtasks(redmine: Redmine, issue: Json) -> None:
    """Before a write that takes an issue's `children` along."""
    if redmine.is_confined and await count_subtasks(redmine, issue["id"]) < count_children(issue):
        raise redmine.call.settings.allowlist.refusal(REDMINE, f"A subtask of issue {issue['id']}")


async def require_related(redmine: Redmine, issues: Sequence[Json], kinds: Collection[str] = RELATION_FILTERS) -> None:
    """Before a write that ends the issues' `relations` of those kinds, or acts along them."""
    if not redmine.is_confined:
        return
    inside = await scanning.by_id(
        redmine, lambda raw: raw["project"]["id"], (other for issue in issues for other in related_ids(issue, kinds))
    )
    is_admin = (await redmine.me()).get("admin")
    expected: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for issue in issues:
        for kind in kinds:
            homes = {inside.get(other) for other in related_ids(issue, [kind])} or {issue["project"]["id"]}
            # With ends in several projects, nothing tells whether there is a hidden one besides.
            if None in homes or (len(homes) > 1 and not is_admin):
                raise _related_outside(redmine, issue["id"])
            if len(homes) == 1:
                expected[kind, homes.pop() or 0].append(issue["id"])

    async def check(group: tuple[str, int]) -> None:
        # Unlike an issue's relations, the filter for "any not in that project" knows of hidden issues.
        for issue_id in await scanning.by_id(redmine, dict, expected[group], **{group[0]: f"=!p{group[1]}"}):
            raise _related_outside(redmine, issue_id)

    await each(check, expected)


async def require_issues_of(redmine: Redmine, version: Json) -> None:
    """Before a write that takes a shared version off the issues of other projects."""
    if not redmine.is_confined:
        return
    query = {"fixed_version_id": version["id"], "status_id": "*"}
    # Unlike `get`, `request` is not narrowed to what --allow admits. Only an administrator sees every issue.
    everywhere = (await redmine.request("GET", "issues", query=query | {"limit": 1})).json()["total_count"]
    if not (await redmine.me()).get("admin") or await scanning.count(redmine, **query) < everywhere:
        subject = f"An issue that may have the version {version['name']}"
        raise redmine.call.settings.allowlist.refusal(REDMINE, subject)


def _related_outside(redmine: Redmine, issue_id: int) -> Exception:
    return redmine.call.settings.allowlist.refusal(REDMINE, f"An issue related to issue {issue_id}")
