"""Everything that a process keeps in the journal's database."""

from forgehand.core.config.settings import Settings
from forgehand.core.journal.store import Journal, Search
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.privacy.holds import Holds
from forgehand.core.privacy.memory import Memory
from forgehand.core.privacy.store import PrivacyStore


class Stores:
    """None of them connects before it is used."""

    def __init__(self, settings: Settings) -> None:
        self.journal = Journal(settings)
        self._privacy = PrivacyStore(settings)
        self.memory = Memory(self._privacy)
        self.holds = Holds(self._privacy)

    async def decide(self, hold: Hold, decision: Decision, where: str) -> bool:
        """Records a person's answer, such as one given "at a terminal". False if the write no longer waits."""
        if not await self.holds.decide(hold, decision, where):
            return False
        for found in await self.journal.find(Search(id=hold.id), 1):
            if found.entry:
                found.entry.change.decision = f"{found.entry.change.decision}. Then {decision} {where}"
                await self.journal.save(found.entry.change, {})
        return True

    def close(self) -> None:
        self.holds.close()
        self.journal.database.close()
        self.memory.close()
        self._privacy.database.close()
