"""The things that a write can change, and how each is put back."""

from forgehand.core.undoing.previews import Planned
from forgehand.core.undoing.records import RestRecord
from forgehand.core.undoing.subjects import Stateful, Subject, Undone

__all__ = ["Planned", "RestRecord", "Stateful", "Subject", "Undone"]
