"""The events of a webhook.

The forge drops unknown names, and some names mean different things when sent and when returned.
"""

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.names import Choice, resolve_each
from forgehand.forgejo.products import Product

_USE_THE_WEB = "Nothing was changed. Use the repository's settings page for webhooks"

# Sent to the forge, a group's name means all its members. Coming from the forge, it means the first alone.
_GROUPS = {
    "issues": ["issues_only", "issue_assign", "issue_label", "issue_milestone", "issue_comment"],
    "pull_request": [
        "pull_request_only",
        "pull_request_assign",
        "pull_request_label",
        "pull_request_milestone",
        "pull_request_comment",
        "pull_request_review",
        "pull_request_review_request",
        "pull_request_sync",
    ],
}
_AS_SENT = {
    "issues": "issues_only",
    "pull_request": "pull_request_only",
    "pull_request_review_approved": "pull_request_review",
    "pull_request_review_rejected": "pull_request_review",
}
_ECHO = "pull_request_review_comment"  # reported with reviews by Gitea, and with plain comments by Forgejo
_COMMON = ["push", "create", "delete", "fork", "wiki", "repository", "release"]


def stored_events(reported: list[str] | None) -> list[str]:
    """Translates the event names that the forge reported into the names to send for the same events."""
    return _grouped({_AS_SENT.get(event, event) for event in reported or [] if event != _ECHO})


def resolve_events(product: Product, typed: tuple[str, ...]) -> list[str]:
    known = list(_COMMON)
    for group, members in _GROUPS.items():
        known += [group, *members]
    known += product.own_hook_events
    choices = [Choice(name, name) for name in known]
    wanted = [name.replace("-", "_") for name in typed]
    events: set[str] = set()
    for choice in resolve_each("event", wanted, choices):
        events.update(_GROUPS.get(choice.name, [choice.name]))
    return _grouped(events)


def check_new_events(product: Product, events: list[str]) -> None:
    beyond = [event for event in events if event in product.hook_events_for_the_web_only]
    if beyond:
        raise Unsupported(f"The API of {product} cannot turn on {', '.join(beyond)}", _USE_THE_WEB)


def check_updated_events(product: Product, held: list[str], given: list[str] | None) -> None:
    """Every update rewrites the events as an explicit list."""
    if not held and not given:
        raise InvalidInput("This webhook has no events, and an update would turn on push", "Pass events too")
    # The API shows "all events" as a full list, although no individual event is set.
    has_all = set(held) >= {*_COMMON, *_GROUPS, *product.own_hook_events}
    if has_all and not given:
        cause = "This webhook may be set to all events, which any update through the API would turn off"
        raise Unsupported(cause, "Nothing was changed. Use its settings page, or pass the events that it should keep")
    if not given:
        return
    kept = [] if has_all else held
    changed = set(given) ^ set(kept)
    stuck = [event for event in product.hook_events_fixed_at_creation if event in changed]
    if stuck:
        cause = f"An update through the API of {product} cannot set or unset {', '.join(stuck)}"
        raise Unsupported(cause, _USE_THE_WEB)


def _grouped(events: set[str]) -> list[str]:
    for group, members in _GROUPS.items():
        if events.issuperset(members):
            events = events.difference(members) | {group}
    return sorted(events)
