"""Works out what a call has shown its caller and what it has sent, for the memory."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from forgehand.core.privacy.memory import Kind, Sight
from forgehand.core.privacy.passages import fingerprints, probes
from forgehand.core.privacy.reading import Reading
from forgehand.core.replies import Marker, Text, first_few

_MOST_NAMED = 3
_MOST_SENT_CHARACTERS = 1_000_000  # of one text
_ECHO_CHARACTERS = 40  # the reply of a write may show the start of a text
_URI = re.compile(r"(forgejo|redmine)://\S+")
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Exchange:
    shown: Sequence[str]
    asked: Sequence[str]  # the caller's own words, which a reply may echo
    sent: Sequence[str]  # those of them that went to a place that is not public
    is_read: bool  # only a read that succeeds
    sites: Sequence[str] = ()  # the instances' addresses
    is_preview: bool = False  # whose counts alone can tell what a file holds


def people_wrote(leaves: Iterable[object]) -> list[str]:
    """Of a reply's values, those that can hold a passage."""
    texts = [leaf.content if isinstance(leaf, Text) else leaf for leaf in leaves if not isinstance(leaf, Marker)]
    return [text for text in texts if isinstance(text, str) and not _URI.fullmatch(text)]


def sights_of(reading: Reading, exchange: Exchange) -> list[Sight]:
    sites = exchange.sites
    shown = [text for text in exchange.shown if exchange.is_read or not _SHA.fullmatch(text)]
    seen = fingerprints(shown, sites)
    if seen:  # a search that echoes a private passage must not make it public
        seen.difference_update(probes(["\n".join(exchange.asked), *exchange.asked]))
    outsiders = dict(reading.outsiders)
    for text, whose in reading.outsiders_texts.items():
        is_echoed = text.strip() and any(text[:_ECHO_CHARACTERS] in echo for echo in shown)
        if is_echoed or (seen and not seen.isdisjoint(fingerprints([text], sites))):
            outsiders[whose] = None
    sights = [Sight(Kind.OUTSIDER, whose) for whose in outsiders]
    public = seen
    if reading.private:
        public = seen & fingerprints(reading.public_texts, sites) if seen else seen
        if exchange.is_read or exchange.is_preview or seen - public:
            sights.append(Sight(Kind.PRIVATE, first_few(list(reading.private), _MOST_NAMED), seen - public))
    if exchange.is_read and reading.public and public:
        sights.append(Sight(Kind.PUBLIC, "", public))
    if sent := fingerprints((text[:_MOST_SENT_CHARACTERS] for text in exchange.sent), sites):
        sights.append(Sight(Kind.WRITTEN, "", sent))
    return sights
