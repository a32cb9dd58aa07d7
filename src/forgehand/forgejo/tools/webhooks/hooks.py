"""A repository's webhooks. Of a URL only the host is shown, since any other part may be a token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted, Write, changes, differences
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, commit_at, is_relative
from forgehand.forgejo.products import Product
from forgehand.forgejo.tools.webhooks.events import (
    check_new_events,
    check_updated_events,
    resolve_events,
    stored_events,
)

HIDDEN = "…"
_URL = re.compile(r"(https?://)(?:([^/?#\s]*)@)?([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]+)?([/?#]\S*)?", re.IGNORECASE)
_SECRET_FIELDS = ("url", "authorization_header")

Kind = Literal["gitea", "forgejo", "gogs", "slack", "discord", "msteams", "dingtalk", "feishu", "wechatwork"]


@dataclass(frozen=True)
class Delivery(Group):
    events: Annotated[
        tuple[str, ...] | None,
        "Such as push, create, delete, release, wiki, issue_comment. "
        "issues and pull_request include their comments, labels and so on; issues_only and pull_request_only do not",
    ] = None
    branch_filter: Annotated[str | None, "A pattern such as {main,release/*}"] = None
    content_type: Literal["json", "form"] | None = None
    authorization_header: str | None = None
    active: bool | None = None


@dataclass(frozen=True)
class Webhook:
    id: int
    type: str
    url: str
    active: bool
    events: list[str]
    branch_filter: str | None
    content_type: str | None
    has_authorization_header: bool | None  # None where the forge does not tell

    @classmethod
    def of(cls, product: Product, hook: Json) -> Self:
        held = _settings_of(hook)
        without_header = None if product.may_hide_hook_header else False
        return cls(
            id=hook["id"],
            type=hook["type"],
            url=_masked(held["url"]),
            active=held["active"],
            events=held["events"],
            branch_filter=held["branch_filter"],
            content_type=held["content_type"],
            has_authorization_header=bool(held["authorization_header"]) or without_header,
        )


@dataclass(frozen=True)
class Queued:
    queued: str
    note: str


@operation(Effect.READ)
async def list_webhooks(repo: Repo, paging: Paging) -> Page[Webhook]:
    """List a repository's webhooks. Of each URL only the host is shown."""
    return await repo.page("hooks", paging=paging, view=partial(Webhook.of, await repo.product()))


@operation(Effect.READ)
async def get_webhook(repo: Repo, hook_id: Id) -> Webhook:
    """Get one webhook, without its secrets."""
    return Webhook.of(await repo.product(), await _fetch(repo, hook_id))


@operation(Effect.DESTRUCTIVE)
async def create_webhook(
    repo: Repo,
    url: str,
    delivery: Delivery,
    secret: Annotated[str | None, "Signs each delivery"] = None,
    type_: Annotated[Kind, "The payload's format"] = "gitea",
    channel: Annotated[str | None, "For slack"] = None,
) -> Webhook:
    """Add a webhook that posts a repository's events to a URL. By default it is active and sends pushes as JSON."""
    if type_ == "forgejo" and not (await repo.product()).is_forgejo:
        raise InvalidInput("Gitea has no webhooks of the type forgejo", "Pass gitea, whose payload is the same")
    if (type_ == "slack") != bool(channel):
        raise InvalidInput("channel goes with the type slack", "Pass both or neither")
    given = {name: value for name, value in vars(delivery).items() if value is not None}
    defaults: Json = {"events": ["push"], "content_type": "json", "active": True}
    asked = defaults | await _checked(repo, given | {"url": url})
    product = await repo.product()
    check_new_events(product, asked["events"])
    write = repo.write("POST", "hooks", type=type_, **_fields(asked, secret=secret, channel=channel))
    hooks, held = partial(repo.get_all, "hooks"), partial(_held, product, asked)
    with _unquoted(asked, secret):
        hook = await write.add(
            _disguised(asked), hooks, lambda new: f"webhook {new['id']}", "list_webhooks", held, match_by=["url"]
        )
    return _as_sent(product, asked, hook)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_webhook(
    repo: Repo,
    hook_id: Id,
    delivery: Delivery,
    url: str | None = None,
    clear: list[Literal["branch_filter", "authorization_header"]] | None = None,
) -> Webhook:
    """Change, enable or disable a webhook. The forge cannot change a secret: create a new webhook for that."""
    given = await _checked(repo, changes({"url": url, **vars(delivery)}, clear))
    # The forge resets the events, the filter and the header when they are left out.
    before = _settings_of(await _fetch(repo, hook_id))
    asked, product = before | given, await repo.product()
    check_updated_events(product, before["events"], given.get("events"))
    if product.may_hide_hook_header and not before["authorization_header"] and "authorization_header" not in given:
        cause = f"{product} may not show a webhook's authorization header, and an update would erase it"
        raise InvalidInput(cause, "Nothing was changed. Pass authorization_header again, or name it in clear")

    async def send() -> Any:
        stored = await repo.write("PATCH", "hooks", hook_id, **_fields(asked)).send()
        if asked["authorization_header"] or not _settings_of(stored)["authorization_header"]:
            return stored
        # Newer Forgejo does not store an empty header, but a blank one does away with the secret.
        return await repo.write("PATCH", "hooks", hook_id, **_fields(asked | {"authorization_header": " "})).send()

    read, held = partial(_fetch, repo, hook_id), partial(_held, product, asked)
    with _unquoted(before), _unquoted(asked):
        hook = await Write(send).save(_disguised(asked), read, f"Webhook {hook_id} was updated", "get_webhook", held)
    return _as_sent(product, asked, hook)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_webhook(repo: Repo, hook_id: Id) -> Deleted:
    """Delete a webhook."""
    await _fetch(repo, hook_id)
    return await repo.delete("hooks", hook_id, what=f"webhook {hook_id}", check_with="list_webhooks")


@operation(Effect.WRITE)
async def test_webhook(repo: Repo, hook_id: Id, branch: str | None = None) -> Queued:
    """Test a webhook: send it a push event for a branch's newest commit."""
    hook = await get_webhook(repo, hook_id)
    # In these cases, and for an empty repository, the forge reports success and sends nothing.
    if not hook.active:
        raise Conflict(f"Webhook {hook_id} is not active", "Turn it on with update_webhook")
    if "push" not in hook.events:
        raise Conflict(f"A test is a push event, which webhook {hook_id} does not take", "Add it with update_webhook")
    name = branch_name(branch) if branch else (await repo.get())["default_branch"]
    if is_relative(name):
        raise InvalidInput(f"{name!r} is no branch", "Pass a branch's name alone")
    await commit_at(repo, f"refs/heads/{name}")
    await repo.request("POST", "hooks", hook_id, "tests", query={"ref": f"refs/heads/{name}"})
    note = "Only the webhook's settings page shows whether it arrived"
    if hook.branch_filter not in (None, "", "*", name):
        note = f"It is sent only if {name} matches the filter {hook.branch_filter}. {note}"
    return Queued(f"a push of {name} to {hook.url}", note)


async def _fetch(repo: Repo, hook_id: int) -> Json:
    hook: Json | None = await repo.find("hooks", hook_id)
    if hook is None:
        await repo.get()
        raise NotFound(f"{repo.full_name} has no webhook {hook_id}", "list_webhooks shows the ids", status=404)
    return hook


def _settings_of(hook: Json) -> Json:
    config = hook.get("config") or {}
    return {
        "url": config.get("url") or hook.get("url") or "",
        "content_type": config.get("content_type") or hook.get("content_type"),
        "events": stored_events(hook.get("events")),
        "branch_filter": hook.get("branch_filter"),
        "authorization_header": (hook.get("authorization_header") or "").strip(),
        "active": bool(hook.get("active")),
    }


async def _checked(repo: Repo, given: Json) -> Json:
    asked = dict(given)
    if "url" in given:
        asked["url"] = given["url"].strip()
        if HIDDEN in asked["url"] or not _URL.fullmatch(asked["url"]):
            raise InvalidInput("url is not a whole http or https address", "Pass all of it, not a shortened form")
    if "events" in given:
        asked["events"] = resolve_events(await repo.product(), given["events"])
    return asked


def _fields(asked: Json, **config: str | None) -> Json:
    fields = dict(asked)
    config |= {name: fields.pop(name) for name in ("url", "content_type")}
    return fields | {"config": {name: value for name, value in config.items() if value}}


def _disguised(asked: Json) -> Json:
    """For a comparison, whose error quotes both sides."""
    return asked | {name: "the value meant" for name in _SECRET_FIELDS if asked.get(name) is not None}


def _held(product: Product, asked: Json, hook: Json) -> Json:
    stored = _settings_of(hook)
    if product.may_hide_hook_header and not hook.get("authorization_header"):
        stored["authorization_header"] = asked.get("authorization_header")
    missed = differences(asked, stored)
    return stored | {name: "something else" if name in missed else "the value meant" for name in _SECRET_FIELDS}


def _as_sent(product: Product, asked: Json, hook: Json) -> Webhook:
    return replace(Webhook.of(product, hook), has_authorization_header=bool(asked.get("authorization_header")))


def _masked(url: str) -> str:
    parts = _URL.fullmatch(url)
    if not parts or "@" in (parts[5] or ""):  # what looks like the host may be the start of a password
        return HIDDEN
    scheme, credentials, host, port, rest = parts.groups("")
    return f"{scheme}{credentials and f'{HIDDEN}@'}{host}{port}{rest.strip('/') and f'/{HIDDEN}'}"


@contextmanager
def _unquoted(settings: Json, secret: str | None = None) -> Iterator[None]:
    """Takes the secrets out of a refusal that quotes them, whole or in part."""
    try:
        yield
    except Failure as failure:
        wholes = [text for text in (secret, *map(settings.get, _SECRET_FIELDS)) if text]
        forms = {form for whole in wholes for form in (whole, unquote(whole))}
        # Short parts, such as the "hook" of a path, would blot out the message's own words.
        parts = {part for form in forms for part in re.split(r"[\s/?#&=:@]", form) if len(part) > 5}
        for text in sorted(forms | parts, key=len, reverse=True):
            failure.cause = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "[secret]", failure.cause)
        raise
