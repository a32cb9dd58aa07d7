"""Paths inside a repository. The forge silently rewrites some, and fails on others without a message."""

import re
from typing import Annotated

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import ParsedBy

LONGEST_PATH = 500


def _folder_path(typed: str) -> str:
    segments = [segment for segment in typed.split("/") if segment not in ("", ".")]
    if ".." in segments:
        raise ValueError("must be a path from the repository's top, without ..")
    if any(segment.lower() == ".git" for segment in segments):
        raise ValueError("must be a path outside .git")
    return "/".join(segments)


def _file_path(typed: str) -> str:
    path = _folder_path(typed)
    if not path or typed.endswith("/"):
        raise ValueError("must name a file")
    return path


FolderPath = Annotated[str, ParsedBy(_folder_path)]
FilePath = Annotated[str, ParsedBy(_file_path)]


def check_new_path(path: str) -> None:
    """Refuses a name that the forge cannot store, or could not read back."""
    if path.startswith(("-", ":")):
        raise InvalidInput(f"The forge cannot handle a path that starts with {path[0]!r}", "Choose another name")
    if re.search(r"[\x00-\x1f\x7f]", path) or path != path.strip():
        raise InvalidInput(f"{path!r} has a control character, or a space at one end", "Remove it")
    if len(path) > LONGEST_PATH:
        raise InvalidInput(f"A path may have {LONGEST_PATH} characters at most", "Choose a shorter one")
