"""Which read tool answers each of Redmine's web pages."""

import re

from forgehand.core.errors import NotFound, Unavailable, Unsupported
from forgehand.core.operations import Call
from forgehand.core.replies import Delegation
from forgehand.links.addresses import Address, is_number
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import RawWikiPage

_OPENS = "It opens issues, notes, projects, wiki pages, attachments and users. find_tools may have a tool for the rest"
_FORMAT = r"\.(json|xml|html|pdf|txt|atom)$"
_LISTS = {"files": "listProjectFiles", "roadmap": "listVersions", "versions": "listVersions"}


async def redmine_call(call: Call, address: Address) -> Delegation:
    wanted = await _call_for(call, address)
    if wanted is None:
        raise Unsupported("open_link cannot open that page of Redmine", _OPENS)
    return _client(call, address).delegation(wanted.tool, **wanted.arguments)


async def _call_for(call: Call, address: Address) -> Delegation | None:
    path = address.path
    if path:
        path[-1] = re.sub(_FORMAT, "", path[-1])
    match path:
        case ["issues", number] if is_number(number):
            return await _issue(call, address, int(number))
        case ["attachments", "download" | "thumbnail", number, *_] | ["attachments", number, *_] if is_number(number):
            return Delegation("getAttachmentById", {"attachmentId": int(number)})
        case ["users", number] if is_number(number):
            return Delegation("getUser", {"user": number})
        case ["issues"]:
            return _issues(call, address, None)
        case ["projects", project, "issues"]:
            return _issues(call, address, project)
        case ["projects", project] if project != "new":
            return Delegation("getProject", {"projectId": project})
        case ["projects", project, tab] if tab in _LISTS:
            return Delegation(_LISTS[tab], {"projectId": project})
        case ["projects", project, "wiki", *page]:
            return await _wiki(call, address, project, page)
    return None


def _issues(call: Call, address: Address, project: str | None) -> Delegation:
    listing = Delegation("listIssues", {"projectId": project, "queryId": address.query.get("query_id")})
    # Any field may be a filter, so every parameter that is not known to be harmless is treated as one.
    filters = [name for name in address.query if not re.fullmatch(r"query_id|set_filter|jump|utf8|utm_.*", name)]
    return address.unfiltered(_client(call, address).delegation(listing.tool, **listing.arguments), filters)


async def _issue(call: Call, address: Address, issue_id: int) -> Delegation:
    anchor = re.fullmatch(r"(note|change)-([0-9]{1,18})", address.fragment)
    if not anchor:
        return Delegation("getIssue", {"issueId": issue_id})
    journal_id = int(anchor[2])
    if anchor[1] == "note":
        journal_id = await _journal_numbered(_client(call, address), issue_id, journal_id)
    return Delegation("getIssueJournal", {"issueId": issue_id, "journalId": journal_id})


async def _journal_numbered(redmine: Redmine, issue_id: int, number: int) -> int:
    """Redmine's numbers count hidden entries too, which the API leaves out. Only the web page shows them."""
    await redmine.unshown.issue(issue_id)
    journal_id = await web.journal_numbered(redmine, issue_id, number)
    if journal_id is web.UNKNOWN:
        cause = f"The web page of issue {issue_id} could not be read, and only it tells which note is number {number}"
        raise Unavailable(cause, "getIssue has the notes that you may see")
    if journal_id is not None:
        return journal_id
    cause = f"The web page of issue {issue_id} shows this user no note {number}"
    raise NotFound(cause, "It may be private or deleted. getIssue has the notes that you may see")


async def _wiki(call: Call, address: Address, project_id: str, page: list[str]) -> Delegation | None:
    named = Delegation("getWikiPage", {"projectId": project_id, "wikiVersion": address.query.get("version")})
    match page:
        case []:  # each wiki can choose its own start page
            project = await Project.provide(_client(call, address), project_id)
            start_page = await project.redmine.get(RawWikiPage, *project.path, "wiki", key="wiki_page")
            return named.with_arguments(pageTitle=start_page.title)
        case ["index" | "date_index"]:
            return Delegation("listWikiPages", {"projectId": project_id})
        case [title] | [title, "edit"] if title not in ("new", "export"):
            return named.with_arguments(pageTitle=title)
        case [title, version] if is_number(version):
            return named.with_arguments(pageTitle=title, wikiVersion=int(version))
    return None


def _client(call: Call, address: Address) -> Redmine:
    return Redmine.provide(call, address.instance.name)
