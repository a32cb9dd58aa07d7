"""Draws the README's chart from the tables that `benchmarks.peers` prints."""

import re
from html import escape

from benchmarks.contenders import OURS, PEERS, REST

LEFT, WIDTH, BAR, TOP = 270, 330, 14, 44
COLOURS = {"ours": "#1a7f37", "peer": "#8250df", "rest": "#8c959f"}


def chart_of(output: str) -> str:
    titles = dict(re.findall(r"^\| (J\d) (\w.*?) \|", output, re.MULTILINE))
    rows = re.findall(r"^\| (J\d) \| (\S+) \| \d+ \| ([\d,]+) \|.*\|(.*)\|$", output, re.MULTILINE)
    shapes, y = [_text(12, 24, "Tokens for each job. Bars are scaled within a job; shorter is better.", "bold")], TOP
    for job, title in titles.items():
        complete = {name: int(n.replace(",", "")) for of, name, n, lacks in rows if of == job and not lacks.strip()}
        best_peer = min((name for name in complete if name in PEERS), key=complete.get, default=None)
        shapes.append(_text(12, y + 11, title))
        for kind, name in (("ours", OURS), ("peer", best_peer), ("rest", REST)):
            if name in complete:
                length = max(complete[name] / max(complete.values()) * WIDTH, 1)
                shapes.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="12" fill="{COLOURS[kind]}"/>')
                shapes.append(_text(LEFT + length + 6, y + 11, f"{complete[name]:,} {name}"))
            elif kind == "peer":
                shapes.append(_text(LEFT, y + 11, "no peer completes it"))
            y += BAR if name in complete or kind == "peer" else 0
        y += 12
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {y}" font-family="sans-serif" font-size="12">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])


def _text(x: float, y: int, text: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}" fill="#1f2328">{escape(text)}</text>'
