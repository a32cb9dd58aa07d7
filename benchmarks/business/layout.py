"""The blocks of a printed document. Each writes itself as HTML for Chromium, and as OpenDocument for LibreOffice."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Protocol

RULE, SHADE = "0.5pt solid #444444", "background-color:#e4e9f0"
# For each look of a table: the heading's style, that of odd rows and that of even rows. Both formats spell them alike.
LOOKS = {
    "unruled": ("", "", ""),
    "ruled": (f"border:{RULE}",) * 3,
    "zebra": (SHADE, "", SHADE),
    "ruled rows": (f"border-bottom:{RULE}",) * 3,
    "ruled heading": (f"border-top:{RULE};border-bottom:{RULE}", "", ""),
    "ruled columns": (f"border:{RULE}", *[f"border-left:{RULE};border-right:{RULE}"] * 2),
}


class Styles:
    """The styles that an OpenDocument file uses, named as they come."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}

    def name(self, family: str, attributes: str, inside: str = "") -> str:
        properties = f"<style:{family}-properties {attributes}>{inside}</style:{family}-properties>"
        return self.names.setdefault((family, properties), f"s{len(self.names)}")

    def paragraph(self, content: str, attributes: str = "", inside: str = "") -> str:
        return f'<text:p text:style-name="{self.name("paragraph", attributes, inside)}">{content}</text:p>'

    def bold(self, text: str, size: str = "100%") -> str:
        name = self.name("text", f'fo:font-weight="bold" fo:font-size="{size}"')
        return f'<text:span text:style-name="{name}">{escape(text)}</text:span>'

    def table(self, widths: list[int], rows: str) -> str:
        columns = (self.name("table-column", f'style:rel-column-width="{width * 600}*"') for width in widths)
        start = "".join(f'<table:table-column table:style-name="{name}"/>' for name in columns)
        name = self.name("table", 'table:align="margins" fo:margin-bottom="10pt"')
        return f'<table:table table:style-name="{name}">{start}{rows}</table:table>'

    def xml(self) -> str:
        return "".join(
            f'<style:style style:name="{name}" style:family="{family}">{properties}</style:style>'
            for (family, properties), name in self.names.items()
        )


class Block(Protocol):
    def html(self) -> str: ...
    def odt(self, styles: Styles) -> str: ...


@dataclass
class Heading:
    text: str

    def html(self) -> str:
        return f'<h2 style="font-size:140%;margin:8pt 0">{escape(self.text)}</h2>'

    def odt(self, styles: Styles) -> str:
        return styles.paragraph(styles.bold(self.text, "14pt"), 'fo:margin-top="8pt" fo:margin-bottom="8pt"')


@dataclass
class Paragraph:
    text: str
    align: str = "left"

    def html(self) -> str:
        style = f"text-align:{self.align};white-space:pre-line;margin:0 0 8pt;break-inside:avoid"
        return f'<p style="{style}">{escape(self.text)}</p>'

    def odt(self, styles: Styles) -> str:
        attributes = f'fo:text-align="{self.align}" fo:margin-bottom="8pt" fo:keep-together="always"'
        return styles.paragraph(escape(self.text).replace("\n", "<text:line-break/>"), attributes)


@dataclass
class Leader:
    label: str
    value: str

    def html(self) -> str:
        dots = '<span style="flex:1;border-bottom:1pt dotted"></span>'
        return f'<div style="display:flex;margin-bottom:4pt">{escape(self.label)}{dots}{escape(self.value)}</div>'

    def odt(self, styles: Styles) -> str:
        stop = 'style:position="16cm" style:type="right" style:leader-style="dotted" style:leader-text="."'
        stops = f"<style:tab-stops><style:tab-stop {stop}/></style:tab-stops>"
        return styles.paragraph(f"{escape(self.label)}<text:tab/>{escape(self.value)}", 'fo:margin-bottom="4pt"', stops)


@dataclass
class Table:
    rows: list[list[str]]
    widths: list[int]  # in percent; a negative one is aligned right
    look: str = "unruled"
    heading: bool = False
    vertical: str = "top"
    padding: int = 2

    def _cells(self, number: int) -> Iterator[tuple[str, str, str]]:
        style = LOOKS[self.look][0 if self.heading and not number else 2 - number % 2]
        for text, width in zip(self.rows[number], self.widths, strict=True):
            yield text, "right" if width < 0 else "left", f"padding:{self.padding}pt;{style}"

    def html(self) -> str:
        rows = []
        for number in range(len(self.rows)):
            cells = "".join(
                f'<td style="text-align:{align};vertical-align:{self.vertical};{style}">{escape(text)}</td>'
                for text, align, style in self._cells(number)
            )
            rows.append(f'<tr style="break-inside:avoid">{cells}</tr>')
        if self.heading:
            rows[0] = f'<thead style="font-weight:bold">{rows[0]}</thead>'
        columns = "".join(f'<col style="width:{abs(width)}%">' for width in self.widths)
        return f'<table style="width:100%;border-collapse:collapse;margin-bottom:10pt">{columns}{"".join(rows)}</table>'

    def odt(self, styles: Styles) -> str:
        rows, unbroken = [], styles.name("table-row", 'fo:keep-together="always"')
        for number in range(len(self.rows)):
            cells = ""
            for text, align, style in self._cells(number):
                attributes = " ".join('fo:{}="{}"'.format(*rule.split(":")) for rule in style.split(";") if rule)
                name = styles.name("table-cell", f'{attributes} style:vertical-align="{self.vertical}"')
                content = styles.bold(text) if self.heading and not number else escape(text)
                paragraph = styles.paragraph(content, f'fo:text-align="{align}"')
                cells += f'<table:table-cell table:style-name="{name}">{paragraph}</table:table-cell>'
            rows.append(f'<table:table-row table:style-name="{unbroken}">{cells}</table:table-row>')
        if self.heading:
            rows[0] = f"<table:table-header-rows>{rows[0]}</table:table-header-rows>"
        return styles.table([abs(width) for width in self.widths], "".join(rows))


@dataclass
class Beside:
    left: Block
    right: Block

    def html(self) -> str:
        halves = f"<div>{self.left.html()}</div><div>{self.right.html()}</div>"
        return f'<div style="display:grid;grid-template-columns:45% 55%">{halves}</div>'

    def odt(self, styles: Styles) -> str:
        cells = "".join(f"<table:table-cell>{half.odt(styles)}</table:table-cell>" for half in (self.left, self.right))
        return styles.table([45, 55], f"<table:table-row>{cells}</table:table-row>")


@dataclass
class Columns:
    blocks: list[Block]

    def html(self) -> str:
        return f'<div style="columns:2;column-gap:8mm">{"".join(block.html() for block in self.blocks)}</div>'

    def odt(self, styles: Styles) -> str:
        name = styles.name("section", "", '<style:columns fo:column-count="2" fo:column-gap="8mm"/>')
        content = "".join(block.odt(styles) for block in self.blocks)
        return f'<text:section text:style-name="{name}" text:name="columns">{content}</text:section>'


@dataclass
class Document:
    blocks: list[Block]
    font: str
    size: int
    landscape: bool

    @property
    def paper(self) -> tuple[str, str]:
        return ("297mm", "210mm") if self.landscape else ("210mm", "297mm")

    def html(self) -> str:
        style = f"@page{{size:{' '.join(self.paper)};margin:18mm}}body{{margin:0;font:{self.size}pt '{self.font}'}}"
        return f"<!doctype html><meta charset=utf-8><style>{style}</style>{''.join(b.html() for b in self.blocks)}"

    def odt(self) -> str:
        styles, (width, height) = Styles(), self.paper
        body = "".join(block.odt(styles) for block in self.blocks)
        spaces = {name: name for name in ("office", "text", "table", "style")} | {"fo": "xsl-fo-compatible"}
        names = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{to}:1.0"' for key, to in spaces.items())
        return f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {names} office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.text">
<office:styles><style:default-style style:family="paragraph">
<style:text-properties fo:font-family="{self.font}" fo:font-size="{self.size}pt"/></style:default-style></office:styles>
<office:automatic-styles>{styles.xml()}<style:page-layout style:name="paper">
<style:page-layout-properties fo:page-width="{width}" fo:page-height="{height}" fo:margin="18mm"/>
</style:page-layout></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="paper"/></office:master-styles>
<office:body><office:text>{body}</office:text></office:body></office:document>"""
