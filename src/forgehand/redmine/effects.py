"""Which tools' effects a write to Redmine has, whichever tool or undo sends it."""

from collections.abc import Iterator

from forgehand.core.journal.entries import Action
from forgehand.core.journal.recording import open_item
from forgehand.core.operations.call import Target
from forgehand.core.writes import Fields
from forgehand.core.writes.judging import tools_of

# A route that is not here is refused under --deny. Where the fields decide, see `effects_of`.
ROUTES = {
    "POST projects/*/issues": "createIssue",
    "PUT issues/#": "",
    "DELETE issues/#": "deleteIssue",
    "PUT journals/#": "updateIssueNote",
    "POST issues/#/relations": "addIssueRelation",
    "DELETE relations/#": "removeIssueRelation",
    "POST issues/#/watchers": "addIssueWatcher",
    "DELETE issues/#/watchers/#": "removeIssueWatcher",
    "POST projects/*/files": "uploadProjectFile",
    "DELETE attachments/#": "deleteAttachment",
    "PUT projects/*/wiki/*": "",
    "DELETE projects/*/wiki/*": "deleteWikiPage",
    "POST time_entries": "logTime",
    "PUT time_entries/#": "updateTimeEntry",
    "DELETE time_entries/#": "deleteTimeEntry",
    "POST projects/*/news": "createNews",
    "PUT news/#": "updateNews",
    "DELETE news/#": "deleteNews",
    "POST projects": "createProject",
    "PUT projects/*": "updateProject",
    "PUT projects/*/(close|reopen|archive|unarchive)": "setProjectStatus",
    "DELETE projects/*": "deleteProject",
    "POST projects/*/versions": "createVersion",
    "PUT versions/#": "updateVersion",
    "DELETE versions/#": "deleteVersion",
    "POST projects/*/issue_categories": "createCategory",
    "PUT issue_categories/#": "updateCategory",
    "DELETE issue_categories/#": "deleteCategory",
    "POST projects/*/memberships": "addMember",
    "PUT memberships/#": "updateMember",
    "DELETE memberships/#": "removeMember",
    "POST groups": "createGroup",
    "PUT groups/#|POST groups/#/users|DELETE groups/#/users/#": "updateGroup",
    "DELETE groups/#": "deleteGroup",
}


def effects_of(target: Target) -> Iterator[str]:
    route = target.path.removeprefix("/").removesuffix(".json")
    yield from tools_of(ROUTES, f"{target.action} {route}")
    match target.action, *route.split("/"):
        case "POST", "projects", _, "issues":
            yield from _of_issue(target.fields["issue"])
            if target.fields.get("link_copy"):
                yield "addIssueRelation"
            if target.fields.get("copy_attachments"):
                yield "attachFileToIssue"
        case "PUT", "issues", _:
            yield from _of_issue(target.fields["issue"])
            if target.fields["issue"].keys() - {"uploads", "lock_version"}:
                yield "updateIssue"
        case "PUT", "projects", _, "wiki", _:
            yield from _of_wiki_page(target.fields["wiki_page"])


def _of_issue(fields: Fields) -> Iterator[str]:
    if fields.get("uploads"):
        yield "attachFileToIssue"
    if fields.get("watcher_user_ids"):
        yield "addIssueWatcher"
    if fields.keys() & {"checklists_attributes", "agile_data_attributes"}:
        yield "updateChecklistAndPoints"


def _of_wiki_page(fields: Fields) -> Iterator[str]:
    """Every such request carries the whole text, so only the journal's item tells what is new in it."""
    item = open_item()
    if fields.get("uploads"):
        yield "attachFileToWikiPage"
    elif item and item.action is Action.MADE:
        yield "createWikiPage"
    else:
        if item is None or "text" in item.after:
            yield "updateWikiPage"
        if fields.keys() & {"title", "parent_title"}:
            yield "renameWikiPage"
