"""One module per family of files. To add one, follow `interface.Format` and list it here."""

from forgehand.documents.formats import binary, image, office, pdf, text, zip_archive
from forgehand.documents.formats.interface import Format, Source

# The first that knows the bytes wins. Office files are ZIPs, and a text may well begin with an image's `BM`.
FORMATS: tuple[Format, ...] = (pdf, office, zip_archive, text, image, binary)


def identify(source: Source) -> tuple[Format, str]:
    return next((family, kind) for family in FORMATS if (kind := family.kind_of(source)))
