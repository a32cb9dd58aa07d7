"""The events of a webhook. The forge drops a name that it does not know, and reads some names unlike it writes them."""

from forgehand.core.names import resolve_each
from forgehand.forgejo.client import Api
from forgehand.forgejo.products import product_of

# Sent to the forge, a group's name means all its members. Coming from the forge, it means the first alone.
_GROUPS = {
    "issues": ["issues_only", *(f"issue_{part}" for part in ("assign", "label", "milestone", "comment"))],
    "pull_request": [
        f"pull_request_{part}"
        for part in ("only", "assign", "label", "milestone", "comment", "review", "review_request", "sync")
    ],
}
_AS_SENT = {group: members[0] for group, members in _GROUPS.items()} | {
    f"pull_request_review_{verdict}": "pull_request_review" for verdict in ("approved", "rejected", "comment")
}
_COMMON = ["push", "create", "delete", "fork", "wiki", "repository", "release", "package"]
_OF_PRODUCT = {
    "Forgejo": ["action_run_failure", "action_run_recover", "action_run_success"],
    "Gitea": ["status", "workflow_run", "workflow_job"],
}


def stored_events(reported: list[str] | None) -> list[str]:
    """The names that, sent to the forge, mean what it reported."""
    return _grouped({_AS_SENT.get(event, event) for event in reported or []})


async def resolve_events(api: Api, typed: tuple[str, ...]) -> list[str]:
    grouped = [name for group, members in _GROUPS.items() for name in (group, *members)]
    known = [{"name": name} for name in _COMMON + grouped + _OF_PRODUCT[(await product_of(api)).name]]
    names = [entry["name"] for entry in resolve_each("event", [name.replace("-", "_") for name in typed], known)]
    return _grouped({member for name in names for member in _GROUPS.get(name, [name])})


def _grouped(events: set[str]) -> list[str]:
    for group, members in _GROUPS.items():
        if events.issuperset(members):
            events = events.difference(members) | {group}
    return sorted(events)
