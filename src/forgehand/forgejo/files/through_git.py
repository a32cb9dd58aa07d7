"""Commits the changes that the forge's API cannot make: a file's mode, and a folder's move."""

from forgehand.core.errors import Unsupported
from forgehand.forgejo.files.changes import Step
from forgehand.forgejo.git.destinations import Target
from forgehand.forgejo.git.pushing import push
from forgehand.forgejo.git.store import committer, holding
from forgehand.gitstore.objects import (
    EXECUTABLE,
    FILE,
    Entry,
    Index,
    attributes_among,
    attributes_of,
    files_of,
    index_of,
    make_commit,
    tree_of,
)


async def push_steps(target: Target, steps: list[Step], message: str, parent: str) -> str | None:
    """The new commit, `parent` if nothing would change, or None after a lost race."""
    me = await committer(target.repo, target.about)
    async with holding(target.repo, parent) as store:
        async with index_of(store, parent) as index:
            await _stage(index, steps, parent)
            tree = await index.tree()
        if not target.is_new and tree == await tree_of(store.git, parent):
            return parent
        commit = await make_commit(store.git, tree, [parent], message, me)
        return commit if await push(target, store, commit, parent) else None


async def _stage(index: Index, steps: list[Step], parent: str) -> None:
    old = await files_of(index.git, parent)
    entries: dict[str, Entry | None] = {}
    sources: dict[str, str] = {}  # of the files whose bytes stay
    rewritten = [step for step in steps if step.data is not None and not step.keeps_bytes]
    blobs = await index.add_blobs([step.data or b"" for step in rewritten])
    new_shas = dict(zip((step.path for step in rewritten), blobs, strict=True))
    for step in steps:
        source = step.before.path if step.before else ""
        if step.moves_folder:
            for path in (path for path in old if path.startswith(f"{source}/")):
                moved = step.path + path.removeprefix(source)
                if old[path].mode == "160000":
                    raise Unsupported(f"{path} is a submodule, whose move must be recorded too", "Move it in a clone")
                entries[path], entries[moved], sources[moved] = None, old[path], path
            continue
        entries |= {source: None} if source else {}
        if step.data is not None:
            kept_mode = old[source].mode if source else FILE
            mode = kept_mode if step.executable is None else EXECUTABLE if step.executable else FILE
            entries[step.path] = Entry(mode, new_shas.get(step.path) or old[source].sha)
            sources |= {step.path: source} if step.keeps_bytes else {}
    earlier = await attributes_among(index.git, old)
    await index.put(entries, parent)
    later = await attributes_of(index.git, await index.tree())
    for path in (*sources, *new_shas):
        if later.in_lfs(path) != (path in sources and earlier.in_lfs(sources[path])):
            cause = f"{path} would have to go into LFS or out of it, which a push of a mode or a folder cannot do"
            raise Unsupported(cause, "Change that file in a commit of its own")
