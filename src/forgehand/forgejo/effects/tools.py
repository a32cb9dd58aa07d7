"""Which tools' effects a request to the forge has."""

from collections.abc import AsyncIterator, Iterator

from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.core.writes.judging import tools_of
from forgehand.forgejo.effects.merges import MERGE, update_is_a_merge
from forgehand.forgejo.effects.requests import Request
from forgehand.forgejo.records import RawIssue

PULL_FIELDS = frozenset({"title", "body", "state", "base"})  # those that update_pull_request sets

_POST = "repo/issues/(#|comments/#)"
_ASSETS = f"{_POST}/assets"
_RELEASE_ASSETS = "repo/releases/#/assets"
_LABELS = "(repo|orgs/*)/labels"

# A route that is not here is refused under --deny and --branches. Where the fields decide, see `effects_of`.
ROUTES = {
    "POST repo/contents": "",
    "POST repo/branches": "create_branch",
    "PATCH repo/branches/*": "rename_branch",
    "DELETE repo/branches/*": "delete_branch",
    "POST repo/tags": "create_tag",
    "DELETE repo/tags/*": "delete_tag",
    "POST repo/issues": "create_issue",
    "PATCH repo/issues/#|(PUT|POST) repo/issues/#/labels|DELETE repo/issues/#/labels/*": "update_issue",
    "POST repo/issues/#/comments": "create_issue_comment",
    "PATCH repo/issues/comments/#": "update_issue_comment",
    "DELETE repo/issues/comments/#": "delete_issue_comment",
    "POST repo/issues/#/dependencies": "add_issue_dependency",
    "DELETE repo/issues/#/dependencies": "remove_issue_dependency",
    f"(POST|DELETE) {_POST}/reactions": "set_reaction",
    "(POST|DELETE) repo/issues/#/pin": "pin_issue",
    "(PUT|DELETE) repo/issues/#/subscriptions/*": "subscribe_to_issue",
    "POST repo/issues/#/times": "add_tracked_time",
    "DELETE repo/issues/#/times/#": "delete_tracked_time",
    "DELETE repo/issues/#/times": "reset_tracked_time",
    "POST repo/issues/#/stopwatch/start": "start_stopwatch",
    "POST repo/issues/#/stopwatch/stop": "stop_stopwatch",
    "DELETE repo/issues/#/stopwatch/delete": "cancel_stopwatch",
    "POST repo/pulls": "create_pull_request",
    "PATCH repo/pulls/#": "update_pull_request",
    "POST repo/pulls/#/merge": MERGE,
    "DELETE repo/pulls/#/merge": "cancel_scheduled_merge",
    "POST repo/pulls/#/update": "update_pull_request_branch",
    "POST repo/pulls/#/requested_reviewers": "add_pull_reviewers",
    "DELETE repo/pulls/#/requested_reviewers": "remove_pull_reviewers",
    "POST repo/pulls/#/reviews(/#/comments)?": "create_pull_review",
    "POST repo/pulls/#/reviews/#": "submit_pull_review",
    "DELETE repo/pulls/#/reviews/#(/comments/#)?": "delete_pull_review",
    "POST repo/pulls/#/reviews/#/(un)?dismissals": "dismiss_pull_review",
    "POST repo/pulls/comments/#/(un)?resolve": "resolve_review_thread",
    f"POST {_ASSETS}": "upload_attachment",
    f"PATCH {_ASSETS}/#": "rename_attachment",
    f"DELETE {_ASSETS}/#": "delete_attachment",
    f"POST {_RELEASE_ASSETS}": "upload_attachment update_release",
    f"PATCH {_RELEASE_ASSETS}/#": "rename_attachment update_release",
    f"DELETE {_RELEASE_ASSETS}/#": "delete_attachment update_release",
    f"POST {_LABELS}": "create_label",
    f"PATCH {_LABELS}/#": "update_label",
    f"DELETE {_LABELS}/#": "delete_label",
    "POST repo/milestones": "create_milestone",
    "PATCH repo/milestones/#": "update_milestone",
    "DELETE repo/milestones/#": "delete_milestone",
    "POST repo/releases": "create_release",
    "PATCH repo/releases/#": "update_release",
    "DELETE repo/releases/#": "delete_release",
    "POST repo/wiki/new": "create_wiki_page",
    "PATCH repo/wiki/page/*": "update_wiki_page",
    "DELETE repo/wiki/page/*": "delete_wiki_page",
    "POST repo/statuses/*": "create_commit_status",
    "POST repo/actions/workflows/*/dispatches": "dispatch_workflow",
    "POST repo/actions/runs/#/cancel": "cancel_workflow_run",
    "POST repo/actions/runs/#(/jobs/#)?/rerun": "rerun_workflow_run",
    "(POST|PUT) repo/actions/variables/*": "set_ci_variable",
    "PUT repo/actions/secrets/*": "set_ci_secret",
    "DELETE repo/actions/(variables|secrets)/*": "delete_ci_variable",
    "POST repo/branch_protections": "create_branch_protection",
    "PATCH repo/branch_protections/*": "update_branch_protection",
    "DELETE repo/branch_protections/*": "delete_branch_protection",
    "POST repo/tag_protections|PATCH repo/tag_protections/#": "set_tag_protection",
    "DELETE repo/tag_protections/#": "delete_tag_protection",
    "POST repo/hooks": "create_webhook",
    "PATCH repo/hooks/#": "update_webhook",
    "DELETE repo/hooks/#": "delete_webhook",
    "POST repo/hooks/#/tests": "test_webhook",
    "POST (user|orgs/*)/repos": "create_repo",
    "POST repo/forks": "fork_repo",
    "PATCH repo|PUT repo/topics": "update_repo",
    "PATCH notifications/threads/#": "mark_notification_read",
    "PUT (repo/)?notifications": "mark_all_notifications_read",
    "PUT repo/collaborators/*": "add_collaborator",
    "DELETE repo/collaborators/*": "remove_collaborator",
    "POST orgs": "create_org",
    "PATCH orgs/*": "update_org",
    "DELETE orgs/*": "delete_org",
    "DELETE orgs/*/members/*": "remove_org_member",
    "POST orgs/*/teams": "create_team",
    "PATCH teams/#": "update_team",
    "DELETE teams/#": "delete_team",
    "PUT teams/#/members/*": "add_team_member",
    "DELETE teams/#/members/*": "remove_team_member",
    "PUT teams/#/repos/*/*": "add_team_repo",
    "DELETE teams/#/repos/*/*": "remove_team_repo",
}


async def effects_of(request: Request) -> AsyncIterator[str]:
    """An effect that takes a look-up to find is sought only if it is denied."""
    for tool in (*tools_of(ROUTES, f"{request.method} {request.route}"), *_by_fields(request)):
        yield tool
    forge, denials = request.forge, request.forge.call.denials
    match request.parts:
        case ["PATCH", "repo", "issues", index] if "update_pull_request" in denials:
            issue = await forge.get(RawIssue, *request.home, "issues", index)
            if issue.pull_request and PULL_FIELDS & request.fields.keys():
                yield "update_pull_request"
        case ["POST", "repo", "pulls", index, "update"] if MERGE in denials:
            if await update_is_a_merge(forge, await request.pull(index)):
                yield MERGE
        case [_, "repo", "releases", *_] if "create_release" in denials or "create_tag" in denials:
            if tag := await request.published_tag():
                yield "create_release"
                if await forge.find(Empty, *request.home, "tags", tag) is None:
                    yield "create_tag"


def _by_fields(request: Request) -> Iterator[str]:
    fields = request.fields
    match request.parts:
        case ["POST", "repo", "contents"]:
            if fields.get("new_branch"):
                yield "create_branch"
            for file in fields["files"]:
                yield from _of_file(file)
        case ["POST", "repo", "pulls", _, "merge"] if fields.get("delete_branch_after_merge"):
            yield "delete_branch"
        case ["POST", "repo", "pulls", _, "reviews"] if fields["event"] in ("COMMENT", "PENDING"):
            if not fields.get("comments"):
                yield "create_issue_comment"
        case ["POST", *_, "repos"] if fields.get("auto_init"):
            yield "create_file"


def _of_file(file: Fields) -> list[str]:
    if file.get("from_path"):
        return ["delete_file", "create_file"]
    return [f"{file['operation']}_file"]
