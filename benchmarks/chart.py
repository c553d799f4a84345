"""Draws the ratios as an SVG bar chart."""

from collections.abc import Mapping

_ROW, _LEFT, _BAR, _TOP = 26, 130, 460, 46


def draw(ratios: Mapping[str, float], database: str) -> str:
    width, height = _LEFT + _BAR + 70, _TOP + _ROW * len(ratios) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="14">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="16" y="28" font-weight="bold">Times as fast as OpenStack Placement, on {database}</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top, length = _TOP + row * _ROW, round(_BAR * ratio / max(ratios.values()))
        parts += [
            f'<text x="{_LEFT - 10}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length}" height="19" fill="#2563a8"/>',
            f'<text x="{_LEFT + length + 6}" y="{top + 14}">{ratio:.{0 if ratio >= 10 else 1}f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
