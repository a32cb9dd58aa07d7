"""Which read tool answers each of Redmine's web pages."""

import re

from forgehand.core.call import Call
from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.http import build_path
from forgehand.core.replies import Next
from forgehand.links.addresses import Address, is_number
from forgehand.redmine.client import Redmine
from forgehand.redmine.scope import Project

_OPENS = "It opens issues, notes, projects, wiki pages, attachments and users. find_tools may have a tool for the rest"
_FORMAT = r"\.(json|xml|html|pdf|txt|atom)$"
_LISTS = {"files": "listProjectFiles", "roadmap": "listVersions", "versions": "listVersions"}


async def redmine_call(call: Call, address: Address) -> Next:
    wanted = await _call_for(call, address)
    if wanted is None:
        raise Unsupported("open_link cannot open that page of Redmine", _OPENS)
    return _on_instance(call, address, wanted)


async def _call_for(call: Call, address: Address) -> Next | None:
    path = [*address.path[:-1], *(re.sub(_FORMAT, "", last) for last in address.path[-1:])]
    match path:
        case ["issues", number] if is_number(number):
            return await _issue(call, address, int(number))
        case ["attachments", "download" | "thumbnail", number, *_] | ["attachments", number, *_] if is_number(number):
            return Next("getAttachmentById", {"attachmentId": int(number)})
        case ["users", number] if is_number(number):
            return Next("getUser", {"user": number})
        case ["issues"]:
            return _issues(call, address, None)
        case ["projects", project, "issues"]:
            return _issues(call, address, project)
        case ["projects", project] if project != "new":
            return Next("getProject", {"projectId": project})
        case ["projects", project, tab] if tab in _LISTS:
            return Next(_LISTS[tab], {"projectId": project})
        case ["projects", project, "wiki", *page]:
            return await _wiki(call, address, project, page)
    return None


def _issues(call: Call, address: Address, project: str | None) -> Next:
    listing = Next("listIssues", {"projectId": project, "queryId": address.query.get("query_id")})
    # Any field may be a filter, so all that is not known to be harmless counts as one.
    filters = [name for name in address.query if not re.fullmatch(r"query_id|set_filter|jump|utf8|utm_.*", name)]
    return address.unfiltered(_on_instance(call, address, listing), filters)


async def _issue(call: Call, address: Address, issue_id: int) -> Next:
    anchor = re.fullmatch(r"(note|change)-([0-9]{1,18})", address.fragment)
    if not anchor:
        return Next("getIssue", {"issueId": issue_id})
    journal_id = int(anchor[2])
    if anchor[1] == "note":
        journal_id = await _journal_numbered(Redmine.provide(call, address.instance.name), issue_id, journal_id)
    return Next("getIssueJournal", {"issueId": issue_id, "journalId": journal_id})


async def _journal_numbered(redmine: Redmine, issue_id: int, number: int) -> int:
    """Redmine's numbers count hidden entries too, which the API leaves out. Only the web page tells them."""
    await redmine.issue(issue_id)
    page = await redmine.http.send("GET", build_path("issues", issue_id))
    if found := re.search(rb'<div id="change-([0-9]+)"[^>]*>\s*<div id="note-%d"' % number, page.body):
        return int(found[1])
    cause = f"The web page of issue {issue_id} shows this user no note {number}"
    raise NotFound(cause, "It may be private or deleted. getIssue has the notes that you may see")


async def _wiki(call: Call, address: Address, project_id: str, page: list[str]) -> Next | None:
    named = Next("getWikiPage", {"projectId": project_id, "wikiVersion": address.query.get("version")})
    match page:
        case []:  # each wiki chooses its start page
            project = await Project.provide(Redmine.provide(call, address.instance.name), project_id)
            return named.but(pageTitle=(await project.redmine.get(*project.path, "wiki"))["wiki_page"]["title"])
        case ["index" | "date_index"]:
            return Next("listWikiPages", {"projectId": project_id})
        case [title] | [title, "edit"] if title not in ("new", "export"):
            return named.but(pageTitle=title)
        case [title, version] if is_number(version):
            return named.but(pageTitle=title, wikiVersion=int(version))
    return None


def _on_instance(call: Call, address: Address, wanted: Next) -> Next:
    """Names the instance only where there is a choice, since markers repeat it."""
    alone = len(call.settings.instances_of(address.instance.backend)) == 1
    return wanted.but(instance=None if alone else address.instance.name)
