"""What the library would lose or alter in an XLSX."""

import re
import zipfile
from xml.etree.ElementTree import Element, fromstring

from forgehand.documents.formats.interface import NO_RESULT, Sink
from forgehand.documents.formats.office import times
from forgehand.documents.formats.office.package import mended, parts, with_text
from forgehand.documents.formats.scripts import shifted, struck

_MOST_NAMED = 20
# Some programs put a prefix before each name.
_FORMULA = re.compile(
    rb"<((?:\w+:)?)c ([^>]*)>\s*<\1f\b[^>]*?(?:/>|>([^<]*)</\1f>)\s*(?:<\1v\s*/>|<\1v>([^<]*)</\1v>)?\s*</\1c>"
)
_RUN = re.compile(rb"<((?:\w+:)?)r>\s*<\1rPr>(.*?)</\1rPr>.*?</\1r>", re.DOTALL)
_STRIKE = re.compile(rb'strike(?: val="(?:1|true)")?\s*/>')
_NEAR_HALF = re.compile(
    rb'( s="(\d+)"(?: t="n")?>(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?<v>)(-?\d+\.\d*?(?:5|49{6,}\d{0,3}))<'
)
_FIXED = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 37, 38, 39, 40, 41, 42, 43, 44}  # built-in formats that round


def mend(package: zipfile.ZipFile, sink: Sink) -> dict[str, bytes]:
    """The parts that had to change."""
    book = package.read("xl/workbook.xml")
    styles = fromstring(b"".join(map(package.read, parts(package, r"xl/styles\.xml"))) or b"<none/>")
    formats, crossed_out = _formats_of(styles), _styles_that_strike(styles)
    rounding = {at for at, code in enumerate(formats) if "0" in code and not re.search(r"\.[0#]{7}", code)}
    of_times = {at: bare for at, code in enumerate(formats) if (bare := times.time_format(code))}
    sheets = list(fromstring(book).iterfind("{*}sheets/{*}sheet"))
    links = fromstring(b"".join(map(package.read, parts(package, r"xl/_rels/workbook\.xml\.rels"))) or b"<none/>")
    files = {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in links}
    names = {files.get(value): one.get("name") for one in sheets for key, value in one.items() if key.endswith("}id")}
    hidden = [f"the sheet {one.get('name')}" for one in sheets if one.get("state", "visible") != "visible"]
    changed = mended(package, r"xl/sharedStrings\.xml", _with_marks)
    for part in parts(package, r"xl/worksheets/[^/]+\.xml"):
        old, name = package.read(part), names.get(part.rpartition("/")[2], part)
        if b'hidden="1"' in old or b'hidden="true"' in old:
            hidden.append(f"rows or columns of {name}")
        if cells := _cells_with(crossed_out, old):
            more = f" and {len(cells) - _MOST_NAMED} more" * (len(cells) > _MOST_NAMED)
            sink.note(f"Struck through in {name}: {', '.join(cells[:_MOST_NAMED])}{more}.")
        new = _with_formulas(old, b"fullCalcOnLoad" in book)
        if new != old:
            sink.note(NO_RESULT)
        if (new := _halves_up(_with_times(_with_marks(new), of_times), rounding)) != old:
            changed[part] = new
    if hidden:
        sink.note(f"Hidden in Excel, but given here: {'; '.join(hidden)}.")
    return changed


def _with_formulas(sheet: bytes, is_uncalculated: bool) -> bytes:
    if b"f>" not in sheet:
        return sheet
    # Some libraries store 0 for every result, and ask Excel to calculate on opening.
    has_stand_ins = is_uncalculated and all(cell[4] in (None, b"", b"0") for cell in _FORMULA.finditer(sheet))

    def shown(cell: re.Match[bytes]) -> bytes:
        is_empty_text = cell[4] is not None and b't="str"' in cell[2]
        if (cell[4] and not has_stand_ins) or is_empty_text:
            return cell[0]
        space, kept, formula = (
            cell[1],
            re.sub(rb'\bt="\w*"', b"", cell[2]),
            cell[3] or b"(the formula before, filled in)",
        )
        return b'<%bc %b t="inlineStr"><%bis><%bt>=%b</%bt></%bis></%bc>' % (
            space,
            kept,
            space,
            space,
            formula,
            *[space] * 3,
        )

    return _FORMULA.sub(shown, sheet)


def _with_marks(xml: bytes) -> bytes:
    def marked(run: re.Match[bytes]) -> bytes:
        way = "sup" if b'"superscript"' in run[2] else "sub" if b'"subscript"' in run[2] else None
        xml = with_text(run[0], lambda text: shifted(text, way)) if way else run[0]
        return with_text(xml, struck) if _STRIKE.search(run[2]) else xml

    return _RUN.sub(marked, xml) if b'script"' in xml or b"strike" in xml else xml


def _with_times(sheet: bytes, formats: dict[int, str]) -> bytes:
    styles = "|".join(map(str, formats)).encode()
    cells = rb'( s="(%b)")(?: t="n")?>(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?<v>(-?[\d.]+(?:[Ee][-+]?\d\d?)?)</v>' % styles

    def shown(cell: re.Match[bytes]) -> bytes:
        return b'%b t="inlineStr"><is><t>%b</t></is>' % (
            cell[1],
            times.shown(float(cell[3]), formats[int(cell[2])]).encode(),
        )

    return re.sub(cells, shown, sheet) if formats else sheet


def _halves_up(sheet: bytes, rounding: set[int]) -> bytes:
    """Excel shows 0.125 as 0.13, and the library would show 0.12. This raises it beyond the digits that Excel keeps."""

    def raised(cell: re.Match[bytes]) -> bytes:
        return b"%b%r<" % (cell[1], float(cell[3]) * (1 + 5e-16)) if int(cell[2]) in rounding else cell[0]

    return _NEAR_HALF.sub(raised, sheet) if rounding else sheet


def _formats_of(styles: Element) -> list[str]:
    """The number format of each style."""
    own = {int(one.get("numFmtId", "0")): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/*")}
    codes = dict.fromkeys(_FIXED, "0") | times.BUILT_IN | own
    return [codes.get(int(style.get("numFmtId", "0")), "") for style in styles.iterfind("{*}cellXfs/*")]


def _styles_that_strike(styles: Element) -> list[int]:
    marks = enumerate(font.find("{*}strike") for font in styles.iterfind("{*}fonts/*"))
    fonts = {str(at) for at, mark in marks if mark is not None and mark.get("val") not in ("0", "false")}
    return [at for at, style in enumerate(styles.iterfind("{*}cellXfs/*")) if style.get("fontId") in fonts]


def _cells_with(styles: list[int], sheet: bytes) -> list[str]:
    pattern = rf' r="([A-Z]+\d+)" s="(?:{"|".join(map(str, styles))})"[^>]*(?<!/)>'
    return [cell.decode() for cell in re.findall(pattern.encode(), sheet)] if styles else []
