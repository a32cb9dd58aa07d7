"""Creating, forking and describing repositories."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Risk, operation
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Fields, Step, changes, save_in_steps
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.git.refs import branch_name, check_new_ref, existing_ref
from forgehand.forgejo.domain.merge_settings import SWITCHES, Style, allowed_styles
from forgehand.forgejo.domain.owners import fetch_org
from forgehand.forgejo.domain.repositories import Repository
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.records import RawRepository

MOST_TOPICS = 25
_TOPIC = re.compile(r"[a-z0-9][a-z0-9.-]{0,34}")


@dataclass(frozen=True)
class StoredRepository:
    full_name: str
    visibility: str
    default_branch: str | None
    description: str | None
    website: str | None
    topics: list[str]
    flags: list[str]
    fork_of: str | None
    url: str | None

    @classmethod
    def of(cls, forge: Forge, repository: RawRepository) -> Self:
        """The fields of `Repository` that this class has too."""
        whole = vars(Repository.of(forge, repository))
        return cls(**{name: whole[name] for name in cls.__dataclass_fields__})


@dataclass(frozen=True)
class UpdatedRepository(StoredRepository):
    merge_styles: list[str]
    default_merge_style: str | None
    delete_merged_branches: bool | None


@dataclass(frozen=True)
class RepoSettings(InRepo, Stateful):
    kind: ClassVar[str] = "repository"

    @property
    def what(self) -> str:
        return "settings"

    async def read(self, names: list[str]) -> Values | None:
        return _values(UpdatedRepository.of(self.repo.forge, await self.repo.get(RawRepository)))

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        found = {}
        if "default_branch" in wanted and not await self.repo.exists("branches", wanted["default_branch"]):
            found["default_branch"] = f"the branch {wanted['default_branch']} no longer exists"
        new = {**now, **wanted}
        if new["default_merge_style"] not in new["merge_styles"]:
            for name in wanted.keys() & {"merge_styles", "default_merge_style"}:
                found[name] = "the default style would not be allowed"
        return found

    async def restore(self, wanted: Values, now: Values) -> None:
        asked = {name: "" if value is None else value for name, value in wanted.items()}
        await _update(self.repo, await self.repo.get(RawRepository), asked)


@operation(Effect.WRITE, one_way="An undo never deletes a repository")
async def create_repo(
    forge: Forge,
    name: str,
    org: str | None = None,
    description: str | None = None,
    private: bool = True,
    default_branch: str | None = None,
    auto_init: Annotated[bool, "start with a README"] = False,
) -> StoredRepository:
    """Create a new repository for me or in an organization. It is private unless private is false."""
    if default_branch:
        default_branch = branch_name(default_branch)
        check_new_ref(default_branch)
    target = await _vacancy(forge, org, name)
    asked = {"name": target.name, "description": description, "private": private, "default_branch": default_branch}
    path = ("orgs", target.owner, "repos") if org else ("user", "repos")
    readme = "Default" if auto_init else None
    write = forge.write("POST", *path, **asked, auto_init=auto_init, readme=readme)
    read = partial(target.find, RawRepository)
    with recorded(target, Action.MADE, "repository", after=asked):
        stored = await write.save(asked, read, f"{target.full_name} was created", "get_repo", answer=RawRepository)
    return StoredRepository.of(forge, stored)


@operation(Effect.WRITE, words="create", one_way="An undo never deletes a repository", includes=("create_repo",))
async def fork_repo(repo: Repo, org: str | None = None, name: str | None = None) -> StoredRepository:
    """Fork a repository to my account or to an organization, under its own name or a new one."""
    source = await repo.get(RawRepository)
    target = await _vacancy(repo.forge, org, name or source.name)
    organization = target.owner if org else None
    write = repo.write("POST", "forks", name=target.name, organization=organization)

    def held(fork: RawRepository) -> Fields:
        return {"fork_of": fork.parent and fork.parent.full_name}

    asked = {"full_name": target.full_name, "fork_of": source.full_name}
    read = partial(target.find, RawRepository)
    with recorded(target, Action.MADE, f"fork of {source.full_name}", after=asked):
        stored = await write.save(asked, read, "The fork was created", "get_repo", answer=RawRepository, fields=held)
    return StoredRepository.of(repo.forge, stored)


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,), words="edit")
async def update_repo(
    repo: Repo,
    description: str | None = None,
    website: str | None = None,
    default_branch: str | None = None,
    topics: Annotated[list[str] | None, "replaces all"] = None,
    merge_styles: Annotated[list[Style] | None, "all that are allowed"] = None,
    default_merge_style: Style | None = None,
    delete_merged_branches: Annotated[bool | None, "the web page's default"] = None,
    archived: bool | None = None,
    clear: list[Literal["description", "website"]] | None = None,
) -> UpdatedRepository:
    """Change a repository's description, website, default branch, topics or merge settings, or archive or
    unarchive it."""
    fields = {"description": description, "website": website, "default_branch": default_branch}
    merging = {
        "merge_styles": merge_styles,
        "default_merge_style": default_merge_style,
        "delete_merged_branches": delete_merged_branches,
    }
    if topics is not None:
        topics = _topics(topics)
    others = {"topics": topics, "archived": archived}
    asked = changes(fields | merging | others, clear)
    old = await repo.get(RawRepository)
    repo.call.require_text_kept("a repository's description", old.description, asked.get("description"))
    if default_branch:  # the forge ignores one that does not exist
        branch = await existing_ref(repo, "branch", branch_name(default_branch))
        asked["default_branch"] = branch.name
    return await _update(repo, old, asked)


async def _update(repo: Repo, old: RawRepository, asked: Fields) -> UpdatedRepository:
    if "default_branch" in asked:  # before the first of several requests
        repo.call.settings.branch_patterns.require(asked["default_branch"], old.default_branch)
    topics, archived = asked.get("topics"), asked.get("archived")
    intended = dict(asked)
    request = {name: asked[name] for name in ("description", "website", "default_branch") if name in asked}
    if asked.keys() & {"merge_styles", "default_merge_style", "delete_merged_branches"}:
        request |= _merge_request(old, asked)
        intended["default_merge_style"] = request["default_merge_style"]

    async def read() -> UpdatedRepository:
        return UpdatedRepository.of(repo.forge, await repo.get(RawRepository))

    async def steps() -> AsyncIterator[Step]:
        if archived is False:  # an archived repository accepts no other change
            yield Step(repo.write("PATCH", archived=False), {"archived": False})
        if request:
            expected = {name: value for name, value in asked.items() if name not in ("topics", "archived")}
            yield Step(repo.write("PATCH", **request), expected)
        if topics is not None:
            yield Step(repo.write("PUT", "topics", topics=topics), {"topics": topics})
        if archived:
            yield Step(repo.write("PATCH", archived=True), asked)

    before = _values(UpdatedRepository.of(repo.forge, old))
    with RepoSettings(repo).changing({name: before[name] for name in intended}, intended):
        return await save_in_steps(steps(), asked, read, f"{repo.full_name} was updated", "get_repo", fields=_values)


def _values(stored: UpdatedRepository) -> Fields:
    switches = {"archived": "archived" in stored.flags, "delete_merged_branches": bool(stored.delete_merged_branches)}
    return vars(stored) | switches


def _merge_request(old: RawRepository, asked: Fields) -> Fields:
    if not old.has_pull_requests:
        raise Conflict("Pull requests are switched off in this repository", "Switch them on in its settings first")
    styles = asked.get("merge_styles", allowed_styles(old))
    default = asked.get("default_merge_style") or old.default_merge_style
    if not styles or (default not in styles and "default_merge_style" in asked):
        raise InvalidInput(f"The default style {default} would not be allowed", "Name it in merge_styles")
    if default not in styles:
        default = styles[0]
    return {
        "has_pull_requests": True,  # without which the forge ignores the others
        **{switch: style in styles for style, switch in SWITCHES.items()},
        "default_merge_style": default,
        "default_delete_branch_after_merge": asked.get("delete_merged_branches"),
    }


async def _vacancy(forge: Forge, org: str | None, name: str) -> Repo:
    """Where a new repository will be. Nothing is there yet, so whatever shows up was created by this write."""
    if org:
        owner = (await fetch_org(forge, org)).name
    else:
        owner = await forge.me()
    target = forge.repo(owner, name)
    if (await target.response()).ok:
        raise Conflict(f"{target.full_name} already exists", "Use it, or pass another name")
    return target


def _topics(typed: list[str]) -> list[str]:
    words = ",".join(typed).lower().split(",")
    topics = sorted({word.strip() for word in words} - {""})
    for topic in topics:
        if not _TOPIC.fullmatch(topic):
            next_step = "Use at most 35 of a-z, 0-9, - and . and start with a letter or digit"
            raise InvalidInput(f"{topic[:100]!r} is not a valid topic", next_step)
    if len(topics) > MOST_TOPICS:
        raise InvalidInput(f"A repository may have {MOST_TOPICS} topics, not {len(topics)}", "Pass fewer")
    return topics
