# SPDX-License-Identifier: GPL-2.0
"""A benchmark's rows as an SVG bar chart."""

from html import escape

from .table import Row, number, tables

WIDTH, LEFT, LONGEST, BAR = 900, 420, 380, 12
BASELINE, OTHER, OURS = "#999999", "#d95f02", "#4477aa"


def label(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def bar(x: float, y: int, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y - 9}" width="{width:.0f}" height="10" fill="{colour}"/>'


def svg(parts: list[str], height: int, font_size: int) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'font-family="sans-serif" font-size="{font_size}" fill="#222">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def plot(title: str, rows: list[Row]) -> str:
    """Each row has its own scale, unless all its table is in percent. Rows of zeroes go."""
    parts = [label(16, 26, title, 'font-size="16"')]
    y = 36
    for table in tables([row for row in rows if any(row.columns.values())]):
        y += 2 * BAR
        titles = list(table[0].columns)
        colours = dict.fromkeys(titles, OTHER) | dict(
            zip(table[0].titles, (BASELINE, OURS), strict=True)
        )
        for place, name in enumerate(titles):
            x = LEFT + 110 * place
            parts += [bar(x, y, 10, colours[name]), label(x + 14, y, name)]
        y += BAR
        alike = len({row.unit for row in table}) == 1 and table[0].unit.startswith("%")
        for row in table:
            most = max(max(one.columns.values()) for one in (table if alike else [row]))
            parts.append(label(LEFT - 8, y + BAR, f"{row.name} ({row.unit})", 'text-anchor="end"'))
            for name, value in row.columns.items():
                y += BAR
                width = LONGEST * value / most
                parts += [
                    bar(LEFT, y, width, colours[name]),
                    label(LEFT + width + 4, y, number(value)),
                ]
            y += BAR // 2
    return svg(parts, y + BAR, 11)
