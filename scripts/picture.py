"""Draws docs/screen.svg, the README's picture, from the real program in tmux.

python3 scripts/picture.py target/release/graphview
"""

import html
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 150, 24
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 17, 10
BACKGROUND, FOREGROUND = "#1c1c1c", "#d0d0d0"


@dataclass
class Pen:
    colour: str = FOREGROUND
    background: str = ""
    bold: bool = False

    def apply(self, codes: Iterator[int]) -> None:
        for code in codes:
            if code in (38, 48):
                next(codes)
                setattr(self, "colour" if code == 38 else "background", palette(next(codes)))
            self.colour = FOREGROUND if code in (0, 39) else self.colour
            self.background = "" if code in (0, 49) else self.background
            self.bold = code == 1 or (self.bold and code not in (0, 22))


def palette(index: int) -> str:
    """A colour of xterm's cube or grey ramp, which is all that the dark theme uses."""
    steps = [(index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6]
    levels = [8 + 10 * (index - 232)] * 3 if index >= 232 else [step and 55 + 40 * step for step in steps]
    return "#" + "".join(f"{level:02x}" for level in levels)


def screen(program: Path) -> str:
    tmux = ["tmux", "-u", "-f", "/dev/null", "-L", "graphview-picture"]
    viewer = [str(program), "--demo", "--theme", "dark"]
    subprocess.run([*tmux, "new", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-c", ROOT / "demo", *viewer], check=True)
    time.sleep(1)
    shown = subprocess.check_output([*tmux, "capture-pane", "-e", "-p"], text=True)
    subprocess.run([*tmux, "kill-server"], check=True)
    return shown


def shapes(shown: str) -> Iterator[str]:
    pen = Pen()
    for row, line in enumerate(shown.splitlines()):
        column, top = 0, MARGIN + row * CELL_HEIGHT
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            if not text:
                pen.apply(int(code or 0) for code in codes.split(";"))
                continue
            if pen.background:
                size = f'width="{len(text) * CELL_WIDTH:.1f}" height="{CELL_HEIGHT}"'
                yield f'<rect x="{MARGIN + column * CELL_WIDTH:.1f}" y="{top}" {size} fill="{pen.background}"/>'
            # Each word is placed by itself, so that the columns hold in any font.
            for word in re.finditer(r"\S+", text):
                place = f'x="{MARGIN + (column + word.start()) * CELL_WIDTH:.1f}" y="{top + 13}"'
                weight = ' font-weight="bold"' * pen.bold
                length = f'textLength="{len(word[0]) * CELL_WIDTH:.1f}"'
                yield f'<text {place} {length} fill="{pen.colour}"{weight}>{html.escape(word[0])}</text>'
            column += len(text)


def main() -> None:
    width, height = round(COLUMNS * CELL_WIDTH + 2 * MARGIN), ROWS * CELL_HEIGHT + 2 * MARGIN
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>',
        f'<rect width="{width}" height="{height}" rx="6" fill="{BACKGROUND}"/>',
        *shapes(screen(Path(sys.argv[1]).resolve())),
        "</svg>\n",
    ]
    (ROOT / "docs" / "screen.svg").write_text("\n".join(parts))


if __name__ == "__main__":
    main()
