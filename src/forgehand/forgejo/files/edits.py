"""Edits a file's bytes as text, whatever their encoding."""

from forgehand.core.edits import Edit, edit_text
from forgehand.core.encoding import is_binary, is_utf8, marked_encoding
from forgehand.core.errors import InvalidInput


def edit_bytes(data: bytes, edits: list[Edit], name: str) -> bytes:
    """Changes no byte but those that an edit matches."""
    if is_binary(data):
        raise InvalidInput(f"{name} is binary, so it cannot be edited as text", "Send it whole as content_base64")
    is_known = is_utf8(data)
    if not is_known and not all((edit.old + edit.new).isascii() for edit in edits):
        raise InvalidInput(
            f"{name} is not UTF-8, so the bytes of non-ASCII text in it are unknown",
            "Keep old and new to ASCII, or send the whole file to update_file as content_base64",
        )
    # The bytes of a legacy encoding pass through as they are, so it need not be known.
    codec = "utf-8" if is_known else marked_encoding(data) or "utf-8"
    errors = "surrogateescape" if codec == "utf-8" else "surrogatepass"
    try:
        return edit_text(data.decode(codec, errors), edits, name).encode(codec, errors)
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} is not the {codec} that it claims", "Send it whole as content_base64") from None
