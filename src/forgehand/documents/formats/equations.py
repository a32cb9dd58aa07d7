"""Equations as LaTeX. anydoc converts them only within a document, so each batch is wrapped in the smallest one."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Literal

_OPEN_XML = "http://schemas.openxmlformats.org"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_BORDER = "NEXTEQUATION"


def from_office_math(equations: Sequence[bytes]) -> list[str]:
    """Each is an `m:oMath` element."""
    spaces = f'xmlns:w="{_OPEN_XML}/wordprocessingml/2006/main" xmlns:m="{_OPEN_XML}/officeDocument/2006/math"'
    body = "".join(f"<w:p>{one.decode()}</w:p><w:p><w:r><w:t>{_BORDER}</w:t></w:r></w:p>" for one in equations)
    return _convert("docx", {"word/document.xml": f"<w:document {spaces}><w:body>{body}</w:body></w:document>"})


def from_mathml(equation: str) -> str:
    """It is a `math` element that declares its namespace."""
    spaces = f'xmlns:o="{_ODF}:office:1.0" xmlns:t="{_ODF}:text:1.0" xmlns:d="{_ODF}:drawing:1.0"'
    text = f"<t:p><d:frame><d:object>{equation}</d:object></d:frame></t:p><t:p>{_BORDER}</t:p>"
    content = f"<o:document-content {spaces}><o:body><o:text>{text}</o:text></o:body></o:document-content>"
    return _convert("odt", {"content.xml": content})[0]


def _convert(kind: Literal["docx", "odt"], parts: Mapping[str, str]) -> list[str]:
    import anydoc

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as package:
        for name, xml in parts.items():
            package.writestr(name, xml)
    markdown = anydoc.to_markdown_bytes(packed.getvalue(), kind)
    return [_inline_formula(piece) for piece in markdown.split(_BORDER)[:-1]]


def _inline_formula(markdown: str) -> str:
    formula = " ".join(markdown.strip("$\n ").split())
    if not formula:
        return ""
    return f"${formula}$"
