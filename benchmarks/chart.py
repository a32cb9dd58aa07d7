"""Draws the README's chart from the first table that `benchmarks.peers` prints."""

from html import escape

from benchmarks.contenders import OURS, REST

LEFT, WIDTH, BAR, TOP = 270, 330, 14, 44
COLOURS = {"ours": "#1a7f37", "peer": "#8250df", "rest": "#8c959f"}


def chart_of(summary: str) -> str:
    rows = [line for line in summary.splitlines() if line.startswith("|")][2:]
    shapes, y = [_text(12, 24, "Tokens for each job. Bars are scaled within a job; shorter is better.", "bold")], TOP
    for row in rows:
        title, _, ours, peer, _, theirs, rest, *_ = (cell.strip() for cell in row.split("|")[1:])
        longest = max(_number(figure) for figure in (ours, theirs, rest) if figure)
        shapes.append(_text(12, y + 11, title))
        for kind, name, figure in (("ours", OURS, ours), ("peer", peer, theirs), ("rest", REST, rest)):
            if figure:
                length = max(_number(figure) / longest * WIDTH, 1)
                shapes.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="12" fill="{COLOURS[kind]}"/>')
                shapes.append(_text(LEFT + length + 6, y + 11, f"{figure} {name}"))
                y += BAR
            elif kind == "peer":
                shapes.append(_text(LEFT, y + 11, "no peer completes it"))
                y += BAR
        y += 12
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {y}" font-family="sans-serif" font-size="12">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])


def _number(figure: str) -> int:
    return int(figure.replace(",", ""))


def _text(x: float, y: int, text: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}" fill="#1f2328">{escape(text)}</text>'
