"""Writes the XML of an Office file in another way that means the same."""

import io
import zipfile
from copy import deepcopy
from xml.etree.ElementTree import iterparse

from tests.support.documents import zip_of

_XML = "http://www.w3.org/XML/1998/namespace"
_SPACE = f"{{{_XML}}}space"
_LISTS_OF_PREFIXES = ("Requires", "Ignorable")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}


def rewritten(package_bytes, random):
    """`random` is a `random.Random`, which makes every choice."""
    with zipfile.ZipFile(io.BytesIO(package_bytes)) as package:
        entries = {name: package.read(name) for name in package.namelist()}
    for name, data in entries.items():
        if data and name.endswith((".xml", ".rels")):
            entries[name] = _Writer(data, random).document()
    return zip_of(entries)


def _split(name):
    """The namespace and the local name."""
    space, _, local = name.lstrip("{").rpartition("}")
    return space, local


class _Writer:
    def __init__(self, data, random):
        self.random = random
        events = iterparse(io.BytesIO(data), ["start-ns"])
        declared = [declaration for _, declaration in events]
        self.root = events.root
        self.old = {prefix: space for prefix, space in declared if prefix}
        spaces = list(dict.fromkeys(space for _, space in declared if space))
        random.shuffle(spaces)
        self.new = {space: f"q{number}q" for number, space in enumerate(spaces)} | {_XML: "xml"}
        is_qualified = all(element.tag.startswith("{") for element in self.root.iter())
        self.default = random.choice([None, _split(self.root.tag)[0]]) if is_qualified else None

    def document(self):
        # The old prefixes stay declared, since values such as `of:=A1` use them.
        spaces = self.old | {prefix: space for space, prefix in self.new.items() if space != _XML}
        declarations = {f"xmlns:{prefix}": space for prefix, space in spaces.items()}
        if self.default:
            declarations["xmlns"] = self.default
        encoding = self.random.choice(["UTF-8", "UTF-8", "UTF-16"])
        return f'<?xml version="1.0" encoding="{encoding}"?>{self.element(self.root, declarations)}'.encode(encoding)

    def element(self, element, declarations=None):
        space, local = _split(element.tag)
        name = local if space == self.default else self.name(element.tag)
        attributes = [*(declarations or {}).items(), *(self.attribute(*pair) for pair in element.items())]
        self.random.shuffle(attributes)
        start = name
        for key, value in attributes:
            quote = self.random.choice("\"'")
            start += self.random.choice([" ", "\n  "]) + f"{key}={quote}{self.escaped(value)}{quote}"
        content = self.content(element)
        if not content and self.random.random() < 0.5:
            return f"<{start}/>"
        return f"<{start}>{content}</{name}>"

    def name(self, name):
        space, local = _split(name)
        return f"{self.new[space]}:{local}" if space else local

    def attribute(self, name, value):
        if _split(name)[1] in _LISTS_OF_PREFIXES:
            value = " ".join(self.new.get(self.old.get(prefix), prefix) for prefix in value.split())
        return self.name(name), value

    def content(self, element):
        texts = [element.text, *(child.tail for child in element)]
        # In OpenDocument, white space between elements can be text.
        if not len(element) or "opendocument" in element.tag or any(text and text.strip() for text in texts):
            return self.text(element.text) + "".join(self.element(child) + self.text(child.tail) for child in element)
        pieces = [self.element(piece) for child in element for piece in self.runs(child)]
        return "".join(self.random.choice(["", "", "\n\t", "<!-- <t>1</t> -->"]) + piece for piece in pieces)

    def runs(self, element):
        """A run of text as two with the same format. Anything else stays one."""
        names = [_split(each.tag)[1] for each in (element, *element)]
        if names not in (["r", "t"], ["r", "rPr", "t"]) or self.random.random() < 0.5:
            return [element]
        text = element[-1].text or ""
        is_drawing = "drawingml" in element.tag  # it keeps all white space, and has no attribute for that
        if len(text) < 2 or "_x" in text or not (is_drawing or text == text.strip() or element[-1].get(_SPACE)):
            return [element]
        cut = self.random.randrange(1, len(text))
        halves = [deepcopy(element), deepcopy(element)]
        for half, piece in zip(halves, (text[:cut], text[cut:]), strict=True):
            half[-1].text = piece
            if not is_drawing:
                half[-1].set(_SPACE, "preserve")
        return halves

    def text(self, text):
        if not text:
            return ""
        way = self.random.randrange(4)
        if way == 0 and "]]>" not in text and "\r" not in text:
            return f"<![CDATA[{text}]]>"
        if way == 1:
            cut = self.random.randrange(len(text))
            return f"{self.escaped(text[:cut])}<!-- -->{self.escaped(text[cut:])}"
        return self.escaped(text)

    def escaped(self, text):
        pieces = []
        for character in text:
            if character in "\t\n\r" or self.random.random() < 0.1:
                pieces.append(self.random.choice(["&#{};", "&#x{:X};"]).format(ord(character)))
            else:
                pieces.append(_ESCAPES.get(character, character))
        return "".join(pieces)
