"""A file's bytes after its diff. Where the diff has git's hashes, they resolve any ambiguity in its lines."""

import hashlib

from forgehand.core.encoding import is_utf8
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.gitstore.patches.diffs import FileDiff, not_carried
from forgehand.gitstore.patches.hunks import ADDED, all_lines
from forgehand.gitstore.patches.placing import CRLF, LF, Patched


def has_hash(data: bytes, prefix: str | None) -> bool:
    """The patch may come from a repository with the other kind of hash."""
    if not prefix:
        return False
    if not prefix.strip("0"):
        return not data
    blob = b"blob %d\0" % len(data) + data
    return any(hashlib.new(name, blob).hexdigest().startswith(prefix) for name in ("sha1", "sha256"))


def new_content(path: str, old: bytes, diff: FileDiff, *, hashes_are_real: bool, trusts_numbers: bool) -> bytes:
    is_as_expected = diff.is_new or has_hash(old, diff.old_hash)
    if not is_as_expected and has_hash(old, diff.new_hash):
        raise Conflict(f"{path} already has the change of this patch", "Nothing was stored")
    if not diff.hunks:
        return _without_hunks(path, old, diff, is_as_expected)
    has_changed = bool(diff.old_hash) and not is_as_expected
    patched = Patched(path, old, diff.hunks, trusts_numbers=trusts_numbers or is_as_expected, has_changed=has_changed)
    result = patched.likeliest()
    if diff.new_hash and not diff.is_deleted:
        if has_hash(result, diff.new_hash):
            return result
        for line_end in (None, CRLF, LF):
            other = patched.with_line_end(line_end)
            if has_hash(other, diff.new_hash):
                return other
    if patched.doubt and (result or not diff.is_deleted):  # a deletion that leaves nothing has lost no line
        raise patched.doubt
    if diff.new_hash and is_as_expected and hashes_are_real and not diff.is_deleted:
        cause = f"The diff of {path} does not give the file that its index line names, so it may be damaged"
        raise InvalidInput(cause, "Make it anew. If you changed it on purpose, remove the lines that start with index")
    added = b"".join(line.text for line in all_lines(diff.hunks) if line.kind == ADDED)
    if not added.isascii() and not is_utf8(old):
        raise InvalidInput(f"{path} is not UTF-8, so the bytes of non-ASCII text in it are unknown", "Use a clone")
    return result


def _without_hunks(path: str, old: bytes, diff: FileDiff, is_as_expected: bool) -> bytes:
    if diff.binary or (diff.is_deleted and old):
        if not diff.old_hash and not diff.binary:
            raise InvalidInput(f"patch deletes {path} without showing its lines", "Add them, or use delete_file")
        if not is_as_expected:
            raise Conflict(f"{path} is not the version that the patch was made for", "Make the patch anew")
        if not diff.binary:
            return b""
        result = diff.binary.applied(old)
        if not has_hash(result, diff.new_hash):
            raise InvalidInput(f"The data of {path} in patch is damaged", "Give it as git diff --binary prints it")
        return result
    says_it_differs = diff.new_hash and diff.new_hash != diff.old_hash and not has_hash(old, diff.new_hash)
    says_something = diff.is_new or diff.is_deleted or diff.source or diff.new_mode
    if diff.lacks_content or says_it_differs or not says_something:
        raise not_carried(path)
    return old
