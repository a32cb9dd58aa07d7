"""The formats of a DOCX's paragraphs and runs, with what they inherit from their styles."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from forgehand.documents.formats.office.blocks import Look
from forgehand.documents.formats.office.open_xml.parts import get, integer, is_on, is_true
from forgehand.documents.formats.office.symbols import is_symbolic

_HEADING = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_SHIFTS = {"superscript": "sup", "subscript": "sub"}
_TOGGLES = ("{w}vanish", "{w}caps", "{w}strike", "{w}b")  # a run's style turns off what its paragraph's turns on
_RELEVANT = {*_TOGGLES, "{w}dstrike", "{w}highlight", "{w}vertAlign", "{w}rFonts", "{w}rStyle"}

Settings = dict[str, Element]  # by tag


class RunFormat(NamedTuple):
    look: Look
    is_hidden: bool
    capitals: bool
    symbol_font: str


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {get(style, "{w}styleId"): style for style in root.findall("{w}style")}
        defaults = (name for name, style in self._styles.items() if _is_default_for_paragraphs(style))
        self.default = next(defaults, "")
        self._base = _settings(root.find("{w}docDefaults/{w}rPrDefault/{w}rPr"))
        self._inherited: dict[tuple[str, str], Settings] = {}
        self._runs: dict[tuple[object, ...], RunFormat] = {}

    def of_paragraph(self, style: str, own: Element | None) -> Settings:
        inherited = self._of_style(style, "{w}pPr")
        return inherited if own is None else inherited | _settings(own)

    def heading_level(self, style: str, settings: Settings) -> int:
        """From 1, or 0 for body text."""
        if "{w}outlineLvl" in settings:
            return (integer(get(settings["{w}outlineLvl"]), 9) + 1) % 10
        name = get(self._styles[style].find("{w}name")) if style in self._styles else style
        return heading_level(name)

    def of_run(self, paragraph_style: str, own: Element | None) -> RunFormat:
        key: tuple[object, ...] = (paragraph_style,)
        if own is not None:
            for setting in own:
                if setting.tag in _RELEVANT:
                    key += (setting.tag, *setting.items())
        if key not in self._runs:
            self._runs[key] = self._resolved(paragraph_style, _settings(own))
        return self._runs[key]

    def _resolved(self, paragraph_style: str, own: Settings) -> RunFormat:
        outer = self._of_style(paragraph_style, "{w}rPr")
        inner = self._of_style(get(own.get("{w}rStyle")), "{w}rPr")
        settings = self._base | outer | inner
        for tag in _TOGGLES:
            if is_on(outer.get(tag)) and is_on(inner.get(tag)):
                del settings[tag]
        settings |= own
        on = {tag for tag, setting in settings.items() if is_on(setting)}
        look = Look(
            highlighted="{w}highlight" in on and get(settings["{w}highlight"]) != "white",
            struck="{w}strike" in on or "{w}dstrike" in on,
            shift=_SHIFTS.get(get(settings.get("{w}vertAlign")), ""),
            bold="{w}b" in on,
        )
        font = get(settings.get("{w}rFonts"), "{w}ascii")
        return RunFormat(look, "{w}vanish" in on, "{w}caps" in on, font if is_symbolic(font) else "")

    def _of_style(self, name: str, kind: str) -> Settings:
        if (name, kind) not in self._inherited:
            self._inherited[name, kind] = {}  # in case the style is based on itself
            if (style := self._styles.get(name)) is not None:
                base = self._of_style(get(style.find("{w}basedOn")), kind)
                self._inherited[name, kind] = base | _settings(style.find(kind))
        return self._inherited[name, kind]


def heading_level(style_name: str) -> int:
    found = _HEADING.fullmatch(style_name)
    return int(found[1] or 1) if found else 0


def _is_default_for_paragraphs(style: Element) -> bool:
    return get(style, "{w}type") == "paragraph" and is_true(style, "{w}default")


def _settings(properties: Element | None) -> Settings:
    """A paragraph's list and its level in it are inherited apart, so they count as two settings."""
    if properties is None:
        return {}
    settings = {setting.tag: setting for setting in properties}
    if "{w}numPr" in settings:
        settings |= _settings(settings["{w}numPr"])
    return settings
