"""Works out what a reply has shown its caller, for the memory."""

from collections.abc import Iterable, Sequence

from forgehand.core.privacy.memory import Kind, Sight
from forgehand.core.privacy.passages import fingerprints, probes
from forgehand.core.privacy.reading import Reading
from forgehand.core.replies import Marker, Text, first_few

_MOST_NAMED = 3


def people_wrote(leaves: Iterable[object]) -> list[str]:
    """Of a reply's values, those that can hold a passage. A link may be quoted anywhere."""
    texts = [leaf.content if isinstance(leaf, Text) else leaf for leaf in leaves if not isinstance(leaf, Marker)]
    return [text for text in texts if isinstance(text, str) and not ("://" in text and " " not in text)]


def sights_of(reading: Reading, shown: Sequence[str], asked: Sequence[str], *, is_read: bool) -> list[Sight]:
    """`asked` are the caller's own words, which a reply may echo. Only a read that succeeds `is_read`."""
    sights = [Sight(Kind.OUTSIDER, whose) for whose in reading.outsiders]
    seen = fingerprints(shown) - probes(asked)
    public = seen
    if reading.private:
        public = seen & fingerprints(reading.public_texts)
        if is_read or seen - public:
            sights.append(Sight(Kind.PRIVATE, first_few(list(reading.private), _MOST_NAMED), seen - public))
    if is_read and reading.public and public:
        sights.append(Sight(Kind.PUBLIC, "", public))
    return sights
