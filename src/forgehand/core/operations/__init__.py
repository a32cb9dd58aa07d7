"""How an operation is declared, found and run. An operation's module imports what it needs from here."""

from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Effect, Group, operation
from forgehand.core.operations.paging import OffsetPaging, Paging
from forgehand.core.operations.resources import Resource

__all__ = ["Call", "Effect", "Group", "OffsetPaging", "Paging", "Resource", "operation"]
