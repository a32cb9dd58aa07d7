"""The base of the marks on an issue or a pull request that are either on or off, such as a pin."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.journal.values import Values
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Write
from forgehand.forgejo.domain.subjects import InRepo


@dataclass(frozen=True)
class OfIssue(InRepo, Stateful):
    """An issue or a pull request, or a part of one."""

    index: int

    @property
    def url(self) -> str:
        return self.repo.page_of(["issues", self.index])  # the forge redirects it for a pull request


@dataclass(frozen=True)
class Switch(OfIssue):
    field: ClassVar[str]  # such as "pinned"
    check_with: ClassVar[str]  # the tool that shows it

    @abstractmethod
    async def is_on(self) -> bool: ...

    @abstractmethod
    async def request(self, *, on: bool) -> Write: ...

    async def turn(self, *, on: bool, was_on: bool) -> None:
        async def is_as_asked() -> bool:
            return await self.is_on() == on

        write = await self.request(on=on)
        with self.changing({self.field: was_on}, {self.field: on}):
            await write.ensure(is_as_asked, self.check_with, otherwise=f"the {self.what} is as before")

    async def read(self, names: list[str]) -> Values:
        return {self.field: await self.is_on()}

    async def restore(self, wanted: Values, now: Values) -> None:
        await self.turn(on=bool(wanted[self.field]), was_on=now[self.field])
