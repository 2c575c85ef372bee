"""Draws files from 'tmux capture-pane -e -N', one under another, as an SVG on standard output."""

import html
import itertools
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

CELL_WIDTH, CELL_HEIGHT, BASELINE, FONT_SIZE, MARGIN = 8, 17, 13, 13.3, 10
PAPER, INK = "#16181d", "#d8dadf"
BASIC = "000000 cd3131 0dbc79 e5e510 2472c8 bc3fbc 11a8cd e5e5e5".split()
# Drawn as rectangles, which join up whatever the font: left, top, width and height in a cell.
SHAPES = {glyph: (0.0, 1 - (n + 1) / 8, 1.0, (n + 1) / 8) for n, glyph in enumerate("▁▂▃▄▅▆▇█")}
SHAPES |= {"▏": (0, 0, 0.125, 1), "━": (0, 0.4, 1, 0.24), "╸": (0, 0.4, 0.5, 0.24),
           "─": (0, 0.49, 1, 0.06), "│": (0.44, 0, 0.125, 1)}


@dataclass(frozen=True)
class Look:
    ink: str = INK
    paper: str = PAPER
    bold: bool = False
    underline: bool = False
    reverse: bool = False


def colour(number: int) -> str:
    if number < 16:
        return "#" + BASIC[number % 8]
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = ((number - 16) // step % 6 for step in (36, 6, 1))
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def restyled(look: Look, parameters: str) -> Look:
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code in (38, 48):
            _, number = next(codes), next(codes)
        else:
            number = code % 10
        if code == 0:
            look = Look()
        elif code // 10 == 3:
            look = replace(look, ink=INK if code == 39 else colour(number))
        elif code // 10 == 4:
            look = replace(look, paper=PAPER if code == 49 else colour(number))
        else:
            look = replace(look, bold=look.bold or code == 1, underline=look.underline or code == 4,
                           reverse=look.reverse or code == 7)
    return look


def parse(screen: str) -> list[list[tuple[Look, str]]]:
    look, rows = Look(), []
    for line in screen.rstrip("\n").split("\n"):
        row = []
        for parameters, glyph in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if glyph:
                row.append((look, glyph))
            else:
                look = restyled(look, parameters)
        rows.append(row)
    return rows


def columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(glyph) in "WF") for glyph in text)


def rectangle(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (f'<rect x="{x * CELL_WIDTH:g}" y="{y * CELL_HEIGHT:g}" width="{width * CELL_WIDTH:g}" '
            f'height="{height * CELL_HEIGHT:g}" fill="{fill}"/>')


def draw_run(text: str, look: Look, x: int, y: int) -> Iterator[str]:
    ink, paper = (look.paper, look.ink) if look.reverse else (look.ink, look.paper)
    if paper != PAPER:
        yield rectangle(x, y, columns(text), 1, paper)
    if look.underline:
        yield rectangle(x, y + 0.92, columns(text), 0.06, ink)
    shapes = "".join(SHAPES)
    for part in re.finditer(f"([{shapes}])\\1*|[^ {shapes}]+", text):
        start = x + columns(text[:part.start()])
        if part[1]:
            left, top, width, height = SHAPES[part[1]]
            count, stride = (1, len(part[0])) if width == 1 else (len(part[0]), 1)
            for i in range(count):
                yield rectangle(start + i + left, y + top, width * stride, height, ink)
        else:
            weight = ' font-weight="bold"' if look.bold else ""
            yield (f'<text x="{start * CELL_WIDTH}" y="{y * CELL_HEIGHT + BASELINE}" fill="{ink}"'
                   f'{weight}>{html.escape(part[0])}</text>')


def main() -> None:
    rows: list[list[tuple[Look, str]]] = []
    for name in sys.argv[1:]:
        if rows:
            rows.append([])
        rows += parse(Path(name).read_text(encoding="utf-8"))
    width = max(columns("".join(glyph for _, glyph in row)) for row in rows) * CELL_WIDTH
    width, height = width + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
          f'viewBox="0 0 {width} {height}" font-size="{FONT_SIZE}" '
          'font-family="DejaVu Sans Mono, Menlo, Liberation Mono, monospace">\n'
          f'<rect width="{width}" height="{height}" rx="6" fill="{PAPER}"/>\n'
          f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">')
    for y, row in enumerate(rows):
        x = 0
        for look, cells in itertools.groupby(row, lambda cell: cell[0]):
            text = "".join(glyph for _, glyph in cells)
            print(*draw_run(text, look, x, y), sep="", end="")
            x += columns(text)
        print()
    print("</g></svg>")


if __name__ == "__main__":
    main()
