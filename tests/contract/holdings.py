"""Everything that a world's server holds, read with plain REST, without what an undo cannot turn back: times, counters
and histories.
"""

import re
from functools import cache

from forgehand.sandbox.gitea import Account
from tests.support.redmine import WITH_PLUGINS

_HISTORY = re.compile(r"(updated|created|closed|submitted|published|last)(_\w+)?|.*(url|_count|counter)|size|version")


def forge_holdings(gitea, world):
    owner = Account("", "", world.token, gitea.admin.client)
    org = world.values["org"][0]
    home = f"/repos/{org}/{world.home}"
    helper = Account("", "", world.tokens["start_stopwatch"], gitea.admin.client)

    def get(path, account=owner, **query):
        return account.api("GET", path, params={"limit": 50, **query}) or []

    @cache
    def files(repo, commit, account):
        return {
            entry["path"]: entry["sha"] for entry in get(f"{repo}/git/trees/{commit}", account, recursive=True)["tree"]
        }

    def branches(repo, account=owner):
        return {one["name"]: files(repo, one["commit"]["id"], account) for one in get(f"{repo}/branches", account)}

    def read():
        held = {"repository": get(home), "organisation": get(f"/orgs/{org}"), "branches": branches(home)}
        held["fork"] = branches(f"/repos/{world.values['user'][0]}/{world.home}", helper)
        for route in _FORGE_LISTS.split():
            held[route] = get(f"{home}/{route}")
        held["milestones"] = get(f"{home}/milestones", state="all")
        held["wiki"] = {page["title"]: _wiki_text(get, home, page) for page in get(f"{home}/wiki/pages")}
        held["issues"] = {one["number"]: one for one in get(f"{home}/issues", state="open")}
        held["pinned"] = [one["number"] for one in get(f"{home}/issues/pinned")]
        held["subscribed"] = get(f"{home}/issues/1/subscriptions/check")["subscribed"]
        held["dependencies"] = [one["number"] for one in get(f"{home}/issues/1/dependencies")]
        held["blocks"] = [one["number"] for one in get(f"{home}/issues/1/blocks")]
        pull = get(f"{home}/pulls/3")
        held["pull"] = [pull["base"]["ref"], pull["allow_maintainer_edit"]]
        held["reviews"] = sorted(
            (one["user"]["login"], one["state"], one["body"], one["dismissed"])
            for one in get(f"{home}/pulls/3/reviews")
        )
        held["requests"] = [one["user"]["login"] for one in get(f"{home}/pulls/5/reviews")]
        inline = get(f"{home}/pulls/3/reviews/{world.values['review_id'][0]}/comments")
        held["inline"] = {one["id"]: one.get("resolver") for one in inline}
        held["stopwatches"] = [[one["issue_index"] for one in get("/user/stopwatches", who)] for who in (owner, helper)]
        held["notification"] = get(f"/notifications/threads/{world.values['notification_id'][0]}")["unread"]
        held["org teams"] = {
            one["name"]: [one, get(f"/teams/{one['id']}/members")] for one in get(f"/orgs/{org}/teams")
        }
        return _facts(held, ignored={"comments", "open_issues", "closed_issues", "repository_id"})

    return read


def redmine_holdings(redmine, world):
    home = f"/projects/{world.home}"

    def get(path, **query):
        return redmine.admin.api("GET", path, params={"limit": 100, **query})

    def issue(number):
        found = get(f"/issues/{number}", include="journals,attachments,relations,watchers")["issue"]
        found["journals"] = [(journal["id"], journal["notes"]) for journal in found["journals"] if journal["notes"]]
        found["relations"] = sorted(str(relation | {"id": None}) for relation in found.get("relations", []))
        found["watchers"] = sorted(watcher["id"] for watcher in found["watchers"])
        return found

    def read():
        held = get(home, include="trackers,enabled_modules")
        if held["project"]["status"] != 1:  # some lists are refused in a closed project
            return _facts(held)
        held |= {route: get(f"{home}/{route}") for route in _REDMINE_LISTS.split()}
        held["memberships"] = sorted(str(one | {"id": None}) for one in get(f"{home}/memberships")["memberships"])
        held["open"] = sorted(one["id"] for one in get(f"{home}/issues")["issues"])
        held["issues"] = [issue(number) for number in world.values["issueId"]]
        if WITH_PLUGINS:
            held["checklist"] = get(f"/issues/{world.calls['listChecklistItems']['issueId']}/checklists")
        titles = [page["title"] for page in get(f"{home}/wiki/index")["wiki_pages"]]
        pages = {title: get(f"{home}/wiki/{title}", include="attachments")["wiki_page"] for title in titles}
        held["wiki"] = {title: page | {"comments": None} for title, page in pages.items()}
        groups = get("/groups")["groups"]
        held["groups"] = sorted(group["name"] for group in groups if group["name"] in ("new", *world.values["group"]))
        return _facts(held)

    return read


def _wiki_text(get, home, page):
    return get(f"{home}/wiki/page/{page['sub_url']}")["content_base64"]


def _facts(value, ignored=(), path=""):
    """A line for each value, so that a difference reads well. The order of plain values in a list does not count."""
    if isinstance(value, dict):
        members = [(name, value[name]) for name in value if not (_HISTORY.fullmatch(str(name)) or name in ignored)]
    elif isinstance(value, list):
        members = [(number if isinstance(member, dict | list) else "", member) for number, member in enumerate(value)]
    else:
        return set() if value in (None, "") else {f"{path} = {value!r}"}
    return {fact for name, member in members for fact in _facts(member, ignored, f"{path}/{name}")}


_FORGE_LISTS = """labels tags releases issues/comments issues/1/assets issues/1/reactions issues/1/times issues/2/times
collaborators teams branch_protections tag_protections hooks actions/variables"""
_REDMINE_LISTS = "versions issue_categories news files time_entries"
