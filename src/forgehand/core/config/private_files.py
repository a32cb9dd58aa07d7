"""Files with secrets in the user's settings folder."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from forgehand.core.errors import InvalidInput


def settings_folder() -> Path:
    from platformdirs import user_config_path

    return user_config_path("forgehand", appauthor=False)


def write_whole(
    path: Path, data: bytes, *, keep_first: bool = False, last_check: Callable[[], None] | None = None
) -> None:
    """Writes atomically. A new file is private to its owner, and an old one keeps its permissions."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if last_check:
            last_check()
        if keep_first:
            path.hardlink_to(draft)
        else:
            mode = path.stat().st_mode if path.exists() else 0o600
            draft.chmod(mode)
            draft.replace(path)
    except FileExistsError:  # if two processes start at once, the first wins
        pass
    finally:
        draft.unlink(missing_ok=True)


def require_private(path: Path, next_step: str) -> None:
    if sys.platform == "win32":
        return
    facts = path.stat()
    if facts.st_mode & 0o077 or facts.st_uid != os.geteuid():
        raise InvalidInput(f"{path} is open to other users of this machine", next_step)
