"""How an operation is declared, found and run. All that its signature and its reply need is imported from here."""

from forgehand.core.arguments import Content, Id, Offset, ParsedBy, Range
from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Effect, Group, Risk, operation
from forgehand.core.operations.paging import OffsetPaging, Paging
from forgehand.core.operations.resources import Resource
from forgehand.core.replies import Page, Structured, Text, json_only

__all__ = ["Call", "Effect", "Group", "Resource", "Risk", "operation"]
__all__ += ["Content", "Id", "Offset", "OffsetPaging", "Paging", "ParsedBy", "Range"]
__all__ += ["Page", "Structured", "Text", "json_only"]
