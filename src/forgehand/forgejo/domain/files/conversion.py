"""Converts a file as `git add` would. The forge's API handles LFS, but no other attribute."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from forgehand.core.records import Record
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.files.blobs import file_bytes
from forgehand.forgejo.domain.files.changes import Step
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.lfs import switched_off
from forgehand.gitstore.attributes import FILE_NAME, Attributes, folders_above, is_attributes_file
from forgehand.gitstore.conversion import converted, depends_on_before

_KEPT_SECONDS = 3600


class _RawSettings(Record, frozen=True):
    lfs_disabled: bool = False


async def attribute_files(tree: Tree, paths: Iterable[str]) -> dict[str, bytes]:
    """The `.gitattributes` files that can apply to the paths.

    Their folders are listed anyway, so a repository with none costs nothing.
    """
    folders = {folder for path in paths for folder in folders_above(path)}
    candidates = [f"{folder}/{FILE_NAME}".removeprefix("/") for folder in folders]
    files: dict[str, bytes] = {}

    async def read(path: str) -> None:
        entry = await tree.entry(path)
        commit = tree.commit
        if entry and commit and entry.type == "file":
            files[path] = await tree.repo.call.shared.cached(
                ("blob", entry.sha), _KEPT_SECONDS, lambda: file_bytes(tree.repo, commit, path, entry.sha)
            )

    await asyncio.gather(*map(read, candidates))
    return files


async def as_git_stores(tree: Tree, steps: list[Step], files: dict[str, bytes]) -> list[Step]:
    """`files` comes from `attribute_files`. Changes that the steps make to those files are taken into account."""
    files = dict(files)
    for step in steps:
        if step.before:
            files.pop(step.before.path, None)
    files |= {step.path: step.data for step in steps if step.data is not None and is_attributes_file(step.path)}
    attributes = Attributes(files)
    return await asyncio.gather(*(_converted(tree, step, attributes) for step in steps))


async def _converted(tree: Tree, step: Step, attributes: Attributes) -> Step:
    if step.data is None:
        return step
    if attributes.in_lfs(step.path):
        if await _is_lfs_off(tree.repo.forge):
            raise switched_off(step.path)
        return replace(step, in_lfs=True)
    if step.keeps_bytes and step.before and step.before.path == step.path:
        return step
    values = attributes.of(step.path)
    before = None
    if step.before and tree.commit and depends_on_before(step.data, values):
        before = await file_bytes(tree.repo, tree.commit, step.before.path, step.before.sha)
    data = converted(step.path, step.data, values, before)
    return replace(step, data=data, is_converted=data != step.data)


async def _is_lfs_off(forge: Forge) -> bool:
    settings = await forge.cached("repository settings", lambda: forge.get(_RawSettings, "settings", "repository"))
    return settings.lfs_disabled
