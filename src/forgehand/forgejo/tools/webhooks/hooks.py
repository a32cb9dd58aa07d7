"""A repository's webhooks. Only the host of a URL is shown, since any other part may be a token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import unquote

from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values, differing, withheld
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.records import Empty, Record, origin
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted, Fields, changes, confirm, differences, found_after_loss
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, commit_at, is_relative
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.products import Product
from forgehand.forgejo.records import RawRepository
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


class RawHookConfig(Record, frozen=True):
    url: str = ""
    content_type: str = ""


class RawHook(Record, frozen=True):
    id: int = 0
    type: str = ""
    url: str = ""
    content_type: str | None = None
    config: RawHookConfig = RawHookConfig()  # Gitea has the two fields above only in here
    events: list[str] = []
    branch_filter: str | None = None
    authorization_header: str = ""
    active: bool = False
    created_at: datetime | None = None

    @property
    def target_url(self) -> str:
        return self.config.url or self.url

    @property
    def payload_type(self) -> str | None:
        return self.config.content_type or self.content_type

    @property
    def has_header(self) -> bool:
        return bool(self.authorization_header.strip())

    @property
    def origin(self) -> str:
        return origin(None, self.created_at)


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
    def of(cls, product: Product, hook: RawHook) -> Self:
        has_header: bool | None = hook.has_header
        if not has_header and product.may_hide_hook_header:
            has_header = None
        return cls(
            id=hook.id,
            type=hook.type,
            url=_masked(hook.target_url),
            active=hook.active,
            events=stored_events(hook.events),
            branch_filter=hook.branch_filter,
            content_type=hook.payload_type,
            has_authorization_header=has_header,
        )


@dataclass(frozen=True)
class Queued:
    queued: str
    note: str


@dataclass(frozen=True)
class Hook(InRepo, Stateful):
    kind: ClassVar[str] = "webhook"

    hook_id: int

    @property
    def what(self) -> str:
        return f"webhook {self.hook_id}"

    async def read(self, names: list[str]) -> Values | None:
        hook = await self.repo.find(RawHook, "hooks", self.hook_id)
        return _for_journal(_settings_of(hook)) if hook else None

    async def restore(self, wanted: Values, now: Values) -> None:
        given = {name: "" if value is None else value for name, value in wanted.items()}
        await _change(self.repo, self.hook_id, given)

    async def remove(self, now: Values) -> None:
        await delete_webhook(self.repo, self.hook_id)


@operation(Effect.READ, words="hooks", includes=("get_webhook",))
async def list_webhooks(repo: Repo, paging: Paging) -> Page[Webhook]:
    """List a repository's webhooks. Of each URL only the host is shown."""
    return await repo.page(RawHook, "hooks", paging=paging, view=partial(Webhook.of, await repo.product()))


@operation(Effect.READ, words="hook details", includes=("list_webhooks",))
async def get_webhook(repo: Repo, hook_id: Id) -> Webhook:
    """Get one webhook, without its secrets."""
    return Webhook.of(await repo.product(), await _fetch(repo, hook_id))


@operation(Effect.DESTRUCTIVE, words="hook new")
async def create_webhook(
    repo: Repo,
    url: str,
    delivery: Delivery,
    secret: Annotated[str | None, "Signs each delivery"] = None,
    type_: Annotated[Kind, "The payload's format"] = "gitea",
    channel: Annotated[str | None, "For slack"] = None,
) -> Webhook:
    """Add a webhook that posts a repository's events to a URL. By default it is active and sends pushes as JSON."""
    if type_ == "forgejo" and not (await repo.product()).has_forgejo_hook_type:
        raise InvalidInput("Gitea has no webhooks of the type forgejo", "Pass gitea, whose payload is the same")
    if (type_ == "slack") != bool(channel):
        raise InvalidInput("channel goes with the type slack", "Pass both or neither")
    given = {name: value for name, value in vars(delivery).items() if value is not None}
    defaults: dict[str, Any] = {"events": ["push"], "content_type": "json", "active": True}
    asked = defaults | await _checked(repo, given | {"url": url})
    product = await repo.product()
    check_new_events(product, asked["events"])
    write = repo.write("POST", "hooks", type=type_, **_fields(asked, secret=secret, channel=channel))
    with _unquoted(asked, secret), recorded(repo, Action.MADE, "a new webhook", after=_for_journal(asked)) as item:
        hook = await write.add(
            _disguised(asked),
            partial(repo.get_all, RawHook, "hooks"),
            lambda new: f"webhook {new.id}",
            "list_webhooks",
            answer=RawHook,
            fields=partial(_held, product, asked),
            match_by=["url"],
        )
        item.found_as(Hook(repo, hook.id).made(_for_journal(_settings_of(hook))))
    return _as_sent(product, asked, hook)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="hook edit")
async def update_webhook(
    repo: Repo,
    hook_id: Id,
    delivery: Delivery,
    url: str | None = None,
    clear: list[Literal["branch_filter", "authorization_header"]] | None = None,
) -> Webhook:
    """Change, enable or disable a webhook. The forge cannot change a secret: create a new webhook for that."""
    given = await _checked(repo, changes({"url": url, **vars(delivery)}, clear))
    return await _change(repo, hook_id, given)


async def _change(repo: Repo, hook_id: int, given: dict[str, Any]) -> Webhook:
    # The forge resets the events, the filter and the header when they are left out.
    old = await _fetch(repo, hook_id)
    before = _settings_of(old)
    asked = before | given
    product = await repo.product()
    check_updated_events(product, stored_events(old.events), given.get("events"))
    if product.may_hide_hook_header and not old.has_header and "authorization_header" not in given:
        cause = f"{product} may not show a webhook's authorization header, and an update would erase it"
        raise InvalidInput(cause, "Nothing was changed. Pass authorization_header again, or name it in clear")
    replaced = [name for name in differing(before, asked) if name in _SECRET_FIELDS and before[name]]
    changing = Hook(repo, hook_id).changing(_for_journal(before), _for_journal(asked))
    with _unquoted(before), _unquoted(asked), changing as item:
        if product.may_hide_hook_header and not old.has_header:
            item.kind, item.one_way = None, f"{product} may not show the authorization header that the webhook had"
        elif replaced:
            item.one_way = f"The journal does not keep the old {' and '.join(replaced)}"
        hook = await _update(repo, product, hook_id, asked)
    return _as_sent(product, asked, hook)


@operation(
    Effect.DESTRUCTIVE, overwrites=True, words="hook remove", one_way="The journal keeps no webhook's URL or secret"
)
async def delete_webhook(repo: Repo, hook_id: Id) -> Deleted:
    """Delete a webhook."""
    old = _for_journal(_settings_of(await _fetch(repo, hook_id)))
    return await repo.delete("hooks", hook_id, what=f"webhook {hook_id}", check_with="list_webhooks", old=old)


@operation(Effect.WRITE, words="hook ping delivery trigger", one_way="A delivery cannot be taken back")
async def test_webhook(repo: Repo, hook_id: Id, branch: str | None = None) -> Queued:
    """Test a webhook: send it a push event for a branch's newest commit."""
    hook = await get_webhook(repo, hook_id)
    # In these cases, and for an empty repository, the forge reports success and sends nothing.
    if not hook.active:
        raise Conflict(f"Webhook {hook_id} is not active", "Turn it on with update_webhook")
    if "push" not in hook.events:
        raise Conflict(f"A test is a push event, which webhook {hook_id} does not take", "Add it with update_webhook")
    if branch:
        name = branch_name(branch)
    else:
        name = (await repo.get(RawRepository)).default_branch
    if is_relative(name):
        raise InvalidInput(f"{name!r} is no branch", "Pass a branch's name alone")
    await commit_at(repo, f"refs/heads/{name}")
    write = repo.write_request("POST", "hooks", hook_id, "tests", query={"ref": f"refs/heads/{name}"})
    if_lost = "Look at the deliveries on the webhook's settings page, and send it again only if it is not there"
    with recorded(repo, Action.SENT, f"a test of webhook {hook_id}", after={"branch": name}):
        await write.unverifiable("no API lists a webhook's deliveries", if_lost)
    note = "Only the webhook's settings page shows whether it arrived"
    if hook.branch_filter not in (None, "", "*", name):
        note = f"It is sent only if {name} matches the filter {hook.branch_filter}. {note}"
    return Queued(f"a push of {name} to {hook.url}", note)


async def _fetch(repo: Repo, hook_id: int) -> RawHook:
    hook = await repo.find(RawHook, "hooks", hook_id)
    if hook is None:
        await repo.get(Empty)
        raise NotFound(f"{repo.full_name} has no webhook {hook_id}", "list_webhooks shows the ids", status=404)
    return hook


async def _update(repo: Repo, product: Product, hook_id: int, asked: Fields) -> RawHook:
    """Like `Write.save`, but with a second request if the first left a header that was to be removed."""
    what = f"Webhook {hook_id} was updated"
    expected = _disguised(asked)
    read = partial(_fetch, repo, hook_id)
    held = partial(_held, product, asked)

    async def if_as_asked() -> RawHook | None:
        hook = await read()
        return None if differences(expected, held(hook)) else hook

    async def if_lost(lost: Failure) -> RawHook:
        return await found_after_loss(lost, if_as_asked, "get_webhook")

    async def check(response: Response) -> RawHook:
        try:
            hook = response.decode(RawHook)
        except OutcomeUnknown as unreadable:
            return await if_lost(unreadable)
        if hook.has_header and not asked["authorization_header"]:
            # Newer Forgejo does not store an empty header, but a blank one removes the secret.
            blanking = repo.write("PATCH", "hooks", hook_id, **_fields({**asked, "authorization_header": " "}))
            return await blanking.save(expected, read, what, "get_webhook", answer=RawHook, fields=held)
        confirm(what, expected, held(hook))
        return hook

    return await repo.write("PATCH", "hooks", hook_id, **_fields(asked)).checked_by(check, if_lost)


def _settings_of(hook: RawHook) -> dict[str, Any]:
    """The webhook's settings, in the form in which they are requested."""
    return {
        "url": hook.target_url,
        "content_type": hook.payload_type,
        "events": stored_events(hook.events),
        "branch_filter": hook.branch_filter,
        "authorization_header": hook.authorization_header.strip(),
        "active": hook.active,
    }


def _for_journal(settings: Fields) -> Values:
    return {**settings, **{name: withheld(settings[name]) for name in _SECRET_FIELDS if settings.get(name)}}


async def _checked(repo: Repo, given: Fields) -> dict[str, Any]:
    asked = dict(given)
    if "url" in given:
        asked["url"] = given["url"].strip()
        if HIDDEN in asked["url"] or not _URL.fullmatch(asked["url"]):
            raise InvalidInput("url is not a whole http or https address", "Pass all of it, not a shortened form")
    if "events" in given:
        asked["events"] = resolve_events(await repo.product(), given["events"])
    return asked


def _fields(asked: Fields, **config: str | None) -> Fields:
    fields = dict(asked)
    config["url"] = fields.pop("url")
    config["content_type"] = fields.pop("content_type")
    fields["config"] = {name: value for name, value in config.items() if value}
    return fields


def _disguised(asked: Fields) -> Fields:
    """Masks secrets for a comparison, since its error quotes both sides."""
    disguised = dict(asked)
    for name in _SECRET_FIELDS:
        if asked.get(name) is not None:
            disguised[name] = "the value meant"
    return disguised


def _held(product: Product, asked: Fields, hook: RawHook) -> Fields:
    """The stored settings, masked for the same comparison."""
    stored = _settings_of(hook)
    if product.may_hide_hook_header and not hook.authorization_header:
        stored["authorization_header"] = asked.get("authorization_header")
    missed = differences(asked, stored)
    for name in _SECRET_FIELDS:
        stored[name] = "something else" if name in missed else "the value meant"
    return stored


def _as_sent(product: Product, asked: Fields, hook: RawHook) -> Webhook:
    return replace(Webhook.of(product, hook), has_authorization_header=bool(asked.get("authorization_header")))


def _masked(url: str) -> str:
    parts = _URL.fullmatch(url)
    if not parts or "@" in (parts[5] or ""):  # what looks like the host may be the start of a password
        return HIDDEN
    scheme, credentials, host, port, rest = parts.groups("")
    if credentials:
        host = f"{HIDDEN}@{host}"
    path = f"/{HIDDEN}" if rest.strip("/") else ""
    return f"{scheme}{host}{port}{path}"


@contextmanager
def _unquoted(settings: Fields, secret: str | None = None) -> Iterator[None]:
    """Takes the secrets out of a refusal that quotes them, whole or in part."""
    try:
        yield
    except Failure as failure:
        quotable: set[str] = set()
        for whole in (secret, *map(settings.get, _SECRET_FIELDS)):
            if whole:
                quotable |= _whole_and_parts(whole) | _whole_and_parts(unquote(whole))
        for text in sorted(quotable, key=len, reverse=True):
            failure.cause = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "[secret]", failure.cause)
        raise


def _whole_and_parts(secret: str) -> set[str]:
    # Short parts, such as the "hook" of a path, would also redact the message's own words.
    parts = [part for part in re.split(r"[\s/?#&=:@]", secret) if len(part) > 5]
    return {secret, *parts}
