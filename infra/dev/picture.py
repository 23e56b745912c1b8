"""`make picture`: runs the demo in a pseudo-terminal, and draws what it printed as an SVG."""

import os
import pty
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

COLUMNS = 80
CELL_WIDTH, LINE_HEIGHT, MARGIN = 8.4, 20, 20
BACKGROUND, FOREGROUND = "#16191f", "#d5d9e0"
FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"

#: By the number in the terminal's escape.
STYLES = {
    "0": "",
    "1": ' fill="#ffffff" font-weight="bold"',
    "2": ' fill="#8f98a8"',
    "31": ' fill="#f0868c"',
    "32": ' fill="#7ed491"',
    "33": ' fill="#e8c36c"',
}


def demo_output() -> str:
    screen, terminal = pty.openpty()
    variables = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    demo = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("demo.py")], stdout=terminal, env=variables
    )
    os.close(terminal)
    shown = b""
    # Linux reports the terminal's end as an error.
    with suppress(OSError):
        while piece := os.read(screen, 4096):
            shown += piece
    if demo.wait() != 0:
        raise SystemExit(f"{shown.decode()}\nThe demo failed, so the picture stays as it was.")
    return shown.decode()


def spans(line: str) -> Iterator[str]:
    parts = ["0", *re.split(r"\x1b\[(\d+)m", line)]
    for style, text in zip(parts[::2], parts[1::2], strict=True):
        if text:
            yield f"<tspan{STYLES[style]}>{escape(text)}</tspan>"


def draw(text: str) -> str:
    lines = text.splitlines()
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = (
        f'<text x="{MARGIN}" y="{MARGIN + 14 + index * LINE_HEIGHT}" xml:space="preserve">'
        f"{''.join(spans(line))}</text>\n"
        for index, line in enumerate(lines)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="14" '
        f'fill="{FOREGROUND}">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>\n'
        f"{''.join(rows)}</svg>\n"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(draw(f"\x1b[2m$\x1b[0m make demo\n{demo_output()}"))
