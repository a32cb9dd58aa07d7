"""Who can read and write a plugin's texts. They name no author, so only the permissions of outsiders tell."""

from dataclasses import dataclass

from forgehand.core.privacy.reading import Audience
from forgehand.redmine.api import Api
from forgehand.redmine.audience.lookups import Audiences
from forgehand.redmine.audience.screening import Json, Screen
from forgehand.redmine.records import RawNamed


@dataclass(frozen=True)
class PluginTexts:
    reading: str  # the permission
    writing: tuple[str, ...]
    titles: tuple[str, ...]  # the fields without markup
    bodies: tuple[str, ...] = ()

    async def note(
        self, redmine: Api, records: list[Json], what: str, project: RawNamed, *, is_private: bool = False
    ) -> None:
        """Notes where the records are, and screens them in place. `redmine` must itself note nothing."""
        if not records:
            return
        audiences = Audiences(redmine)
        reading = redmine.call.reading
        place = await audiences.place(project.id, project.name)
        if not place.audience.may_be_public:
            reading.note(redmine.label(place.name), place.audience)
            return
        if any([await audiences.outsiders_may(permission) for permission in self.writing]):
            self._screen(Screen(redmine, place, frozenset()), records)
        if is_private or not await audiences.outsiders_surely_may(self.reading):
            reading.note(redmine.label(what), Audience.PRIVATE)
            return
        texts = [record.get(name) or "" for record in records for name in (*self.titles, *self.bodies)]
        reading.note(redmine.label(place.name), place.audience, texts)

    def _screen(self, screen: Screen, records: list[Json]) -> None:
        whose = screen.whose(None)
        for record in records:
            for name in filter(record.get, self.titles):
                screen.title(record, name, whose)
            for name in filter(record.get, self.bodies):
                screen.body(record, name, whose)
