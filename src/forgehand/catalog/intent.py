"""What the form of a request says, apart from its subject: whether it asks, changes or destroys, and where."""

import math
import re
from dataclasses import dataclass
from typing import Self

from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import Operation

_COURTESY = "please redmine forgejo gitea i want need to can you temporarily permanently also"
_ASKING = """
what which who whose why when where how is are was were did does has have any show list get read view see fetch display
find search look browse grab download check count summarize summarise compare tell print inspect grep
"""
_CHANGING = """
create add new make update edit change modify set close reopen rename move merge assign reassign unassign mark put post
upload attach publish approve request enable disable allow require protect restrict give grant invite write append fix
correct bump raise log book start stop cancel trigger rerun retry apply revert resolve link pin unpin lock archive
unarchive copy clone fork sync rebase squash tag label reply leave cut submit rotate replace dismiss subscribe comment
unsubscribe react record track push bulk promote convert turn switch extend postpone send follow watch thumbs initialise
initialize kick spin bring roll share notify ask hand retarget deactivate slap stick seed jot polish retitle recolor
recolour replace swap tie insist
"""
_DESTROYING = """
delete deletion remove drop erase rm purge wipe destroy nuke rid prune clean cleanup trash clear reset discard revoke
kick offboard unprotect cancel take throw scrap undo lift bin ditch yank disband dissolve retract retire tear
unhook boot kill zero cut
"""


@dataclass(frozen=True)
class Intent:
    asks: bool
    changes: bool
    destroys: bool
    searches: bool  # so that its other words are what is sought
    backend: str | None
    wants_list: bool | None

    @classmethod
    def of(cls, query: str) -> Self:
        words = re.findall("[a-z]+", query.lower())
        opening = next((word for word in words if word not in _COURTESY.split()), "")
        asks = opening in _ASKING.split() and "rid" not in words
        destroys = not asks and not {*words}.isdisjoint(_DESTROYING.split())
        backend = "redmine" if "redmine" in words else "forgejo" if {"forgejo", "gitea"} & {*words} else None
        is_plural = any(re.fullmatch(r"\w{2,}[^siua]s", word) and word != "does" for word in words) or opening == "list"
        wants_list = True if is_plural else False if re.search(r"\d", query) else None
        return cls(asks, opening in _CHANGING.split(), destroys, opening in ("search", "grep"), backend, wants_list)

    def fit(self, tool: Operation) -> float:
        """A factor for the tool's score. What deletes or changes access is never offered in passing."""
        verb, is_read = tool.function.__name__.partition("_")[0], tool.effect is Effect.READ
        erases = verb in ("delete", "remove", "reset", "cancel")
        if tool.effect is Effect.DESTRUCTIVE and (self.asks or (erases and not self.destroys)):
            return 0
        writes = self.changes or self.destroys
        factors = {
            0.4: self.backend and tool.backend and tool.backend.name != self.backend,
            0.6: writes if is_read else self.asks,
            0.7: self.destroys and not self.changes and not (tool.overwrites or erases),
            0.9: not (is_read or writes or self.asks),
            0.92: verb == {True: "get", False: "list", None: None}[self.wants_list],
            1.03: tool.listed,
            1.1: self.destroys and erases,
        }
        return math.prod(factor for factor, applies in factors.items() if applies)
