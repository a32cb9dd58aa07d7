"""One module per family of files. To add one, follow `interface.Format` and list it here."""

from forgehand.documents.formats import (
    binary,
    compressed,
    embedded,
    html,
    image,
    mail,
    office,
    opendocument,
    outlook,
    pdf,
    rtf,
    seven_zip,
    tar_archive,
    text,
    zip_archive,
)
from forgehand.documents.formats.interface import Format, Source

# The first that knows the bytes wins. Office files are ZIPs, and a text may well begin with an image's `BM`.
FORMATS: tuple[Format, ...] = (
    tar_archive,
    compressed,
    seven_zip,
    pdf,
    office,
    opendocument,
    outlook,
    embedded,
    zip_archive,
    rtf,
    mail,
    html,
    text,
    image,
    binary,
)


def identify(source: Source) -> tuple[Format, str]:
    return next((family, kind) for family in FORMATS if (kind := family.kind_of(source)))
