"""The events of a webhook. The forge drops a name that it does not know, and reads some names unlike it writes them."""

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.names import resolve_each
from forgehand.forgejo.products import Product

_USE_THE_WEB = "Nothing was changed. Use the repository's settings page for webhooks"

# Sent to the forge, a group's name means all its members. Coming from the forge, it means the first alone.
_GROUPS = {
    "issues": ["issues_only", *(f"issue_{part}" for part in ("assign", "label", "milestone", "comment"))],
    "pull_request": [
        f"pull_request_{part}"
        for part in ("only", "assign", "label", "milestone", "comment", "review", "review_request", "sync")
    ],
}
_AS_SENT = {group: members[0] for group, members in _GROUPS.items()} | {
    f"pull_request_review_{verdict}": "pull_request_review" for verdict in ("approved", "rejected")
}
_ECHO = "pull_request_review_comment"  # reported with reviews by Gitea, and with plain comments by Forgejo
_COMMON = ["push", "create", "delete", "fork", "wiki", "repository", "release"]


def stored_events(reported: list[str] | None) -> list[str]:
    """The names that, sent to the forge, mean what it reported."""
    return _grouped({_AS_SENT.get(event, event) for event in reported or [] if event != _ECHO})


def resolve_events(product: Product, typed: tuple[str, ...]) -> list[str]:
    grouped = [name for group, members in _GROUPS.items() for name in (group, *members)]
    known = [{"name": name} for name in (*_COMMON, *grouped, *product.own_hook_events)]
    names = [entry["name"] for entry in resolve_each("event", [name.replace("-", "_") for name in typed], known)]
    return _grouped({member for name in names for member in _GROUPS.get(name, [name])})


def check_new_events(product: Product, events: list[str]) -> None:
    if beyond := [event for event in events if event in product.hook_events_for_the_web_only]:
        raise Unsupported(f"The API of {product} cannot turn on {', '.join(beyond)}", _USE_THE_WEB)


def check_updated_events(product: Product, held: list[str], given: list[str] | None) -> None:
    """Every update writes the events anew, as a list of chosen ones."""
    if not held and not given:
        raise InvalidInput("This webhook has no events, and an update would turn on push", "Pass events too")
    # The API shows "all events" as a full list, beneath which no single event is set.
    has_all = set(held) >= {*_COMMON, *_GROUPS, *product.own_hook_events}
    if has_all and not given:
        cause = "This webhook may be set to all events, which any update through the API would turn off"
        raise Unsupported(cause, "Nothing was changed. Use its settings page, or pass the events that it should keep")
    fixed, kept = product.hook_events_fixed_at_creation, [] if has_all else held
    if given and (stuck := [event for event in fixed if (event in given) != (event in kept)]):
        cause = f"An update through the API of {product} cannot set or unset {', '.join(stuck)}"
        raise Unsupported(cause, _USE_THE_WEB)


def _grouped(events: set[str]) -> list[str]:
    for group, members in _GROUPS.items():
        if events.issuperset(members):
            events = events.difference(members) | {group}
    return sorted(events)
