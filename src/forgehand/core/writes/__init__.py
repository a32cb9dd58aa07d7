"""Verified writes: the ways to send one, how its result is compared, and the gate that all of them pass."""

from forgehand.core.writes.comparing import Fields, changes, confirm, differences
from forgehand.core.writes.lost_answers import found_after_loss, possible_duplicate
from forgehand.core.writes.write import Deleted, Step, Write, save_in_steps

__all__ = ["Deleted", "Fields", "Step", "Write", "save_in_steps"]
__all__ += ["changes", "confirm", "differences", "found_after_loss", "possible_duplicate"]
