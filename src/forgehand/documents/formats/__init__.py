"""One module per family of files. To add one, follow `interface.Format` and list it here."""

from forgehand.documents.formats import binary, embedded, html, image, mail, outlook, text, winmail
from forgehand.documents.formats.archives import compressed, rar, seven_zip, tar_archive, zip_archive
from forgehand.documents.formats.interface import Format, Source
from forgehand.documents.formats.office import microsoft
from forgehand.documents.formats.office.opendocument import reading as opendocument
from forgehand.documents.formats.office.rtf import reading as rtf
from forgehand.documents.formats.pdf import pages as pdf
from forgehand.documents.formats.structured import reading as structured

# The first format that recognises the bytes wins, so order matters. Office files are ZIPs, and a text may well begin
# with an image's `BM`.
FORMATS: tuple[Format, ...] = (
    tar_archive,
    compressed,
    seven_zip,
    rar,
    pdf,
    microsoft,
    opendocument,
    outlook,
    winmail,
    embedded,
    zip_archive,
    rtf,
    mail,
    structured,
    html,
    text,
    image,
    binary,
)


def identify(source: Source) -> tuple[Format, str]:
    for family in FORMATS:
        if kind := family.kind_of(source):
            return family, kind
    raise AssertionError("`binary` accepts every file")
