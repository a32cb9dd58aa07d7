"""Search and replace over a whole branch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Content, Effect, operation
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.changes import MOST_FILES
from forgehand.forgejo.domain.git.destinations import CommitLink, Destination
from forgehand.forgejo.domain.git.pushing import land
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.gitstore.objects import (
    Entry,
    Index,
    Person,
    attributes_among,
    files_of,
    index_of,
    make_commit,
    read_blobs,
)
from forgehand.gitstore.store import Store
from forgehand.gitstore.text.pack import LARGEST_FILE_MB
from forgehand.gitstore.text.replacing import Replacer
from forgehand.snapshot.limits import MEGABYTE

NAMED_WORDS = 300
NAMED_FILES = 100
NAMED_SKIPPED = 5
_BATCH_BYTES = 4 * MEGABYTE


@dataclass(frozen=True)
class Replaced:
    branch: str | None
    commit: CommitLink | None
    replacements: int
    file_count: int
    note: str | None
    words: dict[str, int]  # each whole word that contained a match, with its count
    files: dict[str, int]


@operation(
    Effect.WRITE,
    overwrites=True,
    words="find refactor regex",
    includes=("update_file", "edit_file", "get_file_contents"),
)
async def replace_in_files(
    repo: Repo,
    pattern: Annotated[str, "RE2 regex, unless literal. Matches within a line"],
    replacement: Annotated[Content, r"\1 is a group, unless literal"],
    destination: Destination,
    glob: Annotated[str | None, "e.g. *.py"] = None,
    literal: bool = False,
    word: Annotated[bool, "Only whole words"] = False,
    dry_run: bool = False,
) -> Replaced:
    """Search and replace in all files as one commit, as to rename a symbol everywhere. The reply lists each distinct
    word that was hit: check it, or first use dry_run."""
    includes = glob_matcher(glob)
    Replacer.of(pattern, replacement, literal=literal, whole_words=word)  # refuses bad input before any fetch
    outcomes: list[Replaced] = []

    async def changed_tree(store: Store, parent: str) -> str | None:
        replacer = Replacer.of(pattern, replacement, literal=literal, whole_words=word)
        async with index_of(store, parent) as index:
            counts, is_changed = await _replace(index, parent, includes, replacer)
            outcomes.append(_outcome(replacer, counts))
            return await index.tree() if is_changed else None

    async def build(store: Store, parent: str, me: Person) -> str:
        tree = await changed_tree(store, parent)
        if not tree:
            found = "No match differs from its replacement" if outcomes[-1].replacements else "pattern matches nothing"
            raise Conflict(f"{found}, so no commit was made", outcomes[-1].note or "Check it with search_code")
        message = destination.message or " ".join(f"Replace {pattern} with {replacement or 'nothing'}".split())[:200]
        return await make_commit(store.git, tree, [parent], message, me)

    if dry_run:
        await repo.foresee_hold("POST", ["contents"])
        head = await resolve_ref(repo, destination.branch)
        async with holding(repo, head) as store:
            await changed_tree(store, head)
        note = "dry run, nothing stored"
        if outcomes[-1].note:
            note += f"; {outcomes[-1].note}"
        return replace(outcomes[-1], note=note)
    pushed = await land(repo, destination, build)
    return replace(outcomes[-1], branch=pushed.branch, commit=pushed.commit)


async def _replace(
    index: Index, commit: str, includes: Callable[[str], bool], replacer: Replacer
) -> tuple[dict[str, int], bool]:
    """The number of replacements in each file, and whether any changed something."""
    everything = await files_of(index.git, commit)
    attributes = await attributes_among(index.git, everything)
    files = {path: entry for path, entry in everything.items() if entry.is_file and includes(path)}
    if not files:
        raise InvalidInput("glob matches no file", "Check it with get_repo_tree")
    too_large = [path for path, entry in files.items() if entry.size > LARGEST_FILE_MB * MEGABYTE]
    for path in too_large:
        replacer.skip(f"over {LARGEST_FILE_MB} MB", path)
        del files[path]
    counts: dict[str, int] = {}
    entries: dict[str, Entry | None] = {}

    def replace_in(paths: list[str], blobs: Iterator[bytes]) -> dict[str, bytes]:
        changed = {}
        for path, old in zip(paths, blobs, strict=True):
            new, count = replacer.replaced(path, old)
            if count:
                counts[path] = count
            if new != old:
                changed[path] = index.checked_in(attributes, path, new, old)
        return changed

    for paths in _batches(files):
        blobs = await read_blobs(index.git, (files[path].sha for path in paths))
        if changed := await in_thread(replace_in, paths, blobs):
            shas = await index.add_blobs(list(changed.values()))
            entries |= {path: Entry(files[path].mode, sha) for path, sha in zip(changed, shas, strict=True)}
        if len(entries) > MOST_FILES:
            raise InvalidInput(f"That changes over {MOST_FILES:,} files", "Split it with glob")
    await index.put(entries, commit)
    return counts, bool(entries)


def _batches(files: dict[str, Entry]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path, entry in files.items():
        batch.append(path)
        size += entry.size
        if size > _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    yield batch


def _outcome(replacer: Replacer, counts: dict[str, int]) -> Replaced:
    notes = []
    for reason, paths in replacer.skipped.items():
        named = ", ".join(paths[:NAMED_SKIPPED])
        if len(paths) > NAMED_SKIPPED:
            named += f" and {len(paths) - NAMED_SKIPPED:,} more"
        notes.append(f"left alone ({reason}): {named}")
    if len(replacer.words) > NAMED_WORDS:
        notes.append(f"only the {NAMED_WORDS} most frequent of {len(replacer.words):,} words are listed")
    if len(counts) > NAMED_FILES:
        notes.append(f"only the first {NAMED_FILES} files are listed")
    words = dict(replacer.words.most_common(NAMED_WORDS))
    files = dict(list(counts.items())[:NAMED_FILES])
    return Replaced(None, None, sum(counts.values()), len(counts), "; ".join(notes) or None, words, files)
