"""Commits the changes that the forge's API cannot make: a file's mode, and a folder's move."""

from forgehand.core.errors import Unsupported
from forgehand.forgejo.domain.files.changes import Step
from forgehand.forgejo.domain.git.destinations import Target
from forgehand.forgejo.domain.git.pushing import push
from forgehand.forgejo.domain.git.store import committer, holding
from forgehand.gitstore.objects import (
    EXECUTABLE,
    FILE,
    SUBMODULE,
    Entry,
    Index,
    attributes_among,
    attributes_of,
    files_of,
    index_of,
    make_commit,
    read_blobs,
    tree_of,
)
from forgehand.gitstore.store import Store


async def push_steps(target: Target, steps: list[Step], message: str, parent: str) -> str | None:
    """The new commit, `parent` if nothing would change, or None if another write got there first."""
    me = await committer(target.repo, target.about)
    async with holding(target.repo, parent) as store:
        tree = await staged_tree(store, steps, parent)
        if not target.is_new and tree == await tree_of(store.git, parent):
            return parent
        commit = await make_commit(store.git, tree, [parent], message, me)
        is_pushed = await push(target, store, commit, parent)
        return commit if is_pushed else None


async def staged_tree(store: Store, steps: list[Step], parent: str) -> str:
    async with index_of(store, parent) as index:
        await _stage(index, steps, parent)
        return await index.tree()


async def _stage(index: Index, steps: list[Step], parent: str) -> None:
    old = await files_of(index.git, parent)
    blobs = {step.path: _blob(index, step) for step in steps if step.data is not None}
    shas = dict(zip(blobs, await index.add_blobs(list(blobs.values())), strict=True))
    entries: dict[str, Entry | None] = {}
    carried: dict[str, str] = {}  # the new paths of the files in moved folders, with their old ones
    for step in steps:
        source = step.before.path if step.before else None
        if source and step.moves_folder:
            inside = [path for path in old if path.startswith(f"{source}/")]
            carried |= {step.path + path.removeprefix(source): path for path in inside}
            continue
        if source:
            entries[source] = None
        if step.data is not None:
            old_mode = old[source].mode if source else FILE
            entries[step.path] = Entry(_mode(step, old_mode), shas[step.path])
    for moved, path in carried.items():
        if old[path].mode == SUBMODULE:
            raise Unsupported(f"{path} is a submodule, whose move must be recorded too", "Move it in a clone")
        entries[path] = None
        entries[moved] = old[path]
    await index.put(entries, parent)
    if carried:
        await _convert_carried(index, old, carried, parent)


async def _convert_carried(index: Index, old: dict[str, Entry], carried: dict[str, str], parent: str) -> None:
    """The files of a moved folder may come under other attributes."""
    earlier = await attributes_among(index.git, old)
    later = await attributes_of(index.git, await index.tree())
    affected = {new: path for new, path in carried.items() if old[path].is_file and later.of(new) != earlier.of(path)}
    for new, path in affected.items():
        if later.of(new).get("filter") != earlier.of(path).get("filter"):
            cause = f"{new} would have to go into LFS or another filter, or out of it, as its folder moves"
            raise Unsupported(cause, "Move that file on its own, or change .gitattributes in the same commit")
    contents = await read_blobs(index.git, (old[path].sha for path in affected.values()))
    blobs = [index.checked_in(later, new, data, data) for new, data in zip(affected, contents, strict=True)]
    shas = await index.add_blobs(blobs)
    await index.put({new: Entry(old[affected[new]].mode, sha) for new, sha in zip(affected, shas, strict=True)}, parent)


def _blob(index: Index, step: Step) -> bytes:
    assert step.data is not None
    return index.pointer_to(step.data) if step.in_lfs else step.data


def _mode(step: Step, before: str) -> str:
    if step.executable is None:
        return before
    return EXECUTABLE if step.executable else FILE
