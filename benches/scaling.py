"""Runs each command on inputs of awkward shapes, at one size and at ten times that.

A factor well above 10 means that a command grows faster than its input.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import inputs
from measure import cost

# Each with the larger of its two sizes, and a node that it has.
SHAPES: dict[str, tuple[Callable[[int], Iterable[bytes]], int, str]] = {
    "17,000 small graphs": (lambda size: inputs.repeated("torch-2.16/corners.log", size), 60, "z"),
    "500 interleaved ranks": (inputs.interleaved, 500, "add_1"),
    "a chain of 1,000,000": (lambda size: inputs.as_log(inputs.chain(size)), 1_000_000, "add_1"),
    "the same as JSON": (lambda size: inputs.as_json(inputs.chain(size)), 1_000_000, "add_1"),
    "100,000 users": (lambda size: inputs.as_log(inputs.star(size)), 100_000, "add_1"),
    "a line of 10 MB": (lambda size: inputs.as_log(inputs.one_line(size)), 1_400_000, "add_2"),
}
COMMANDS = [
    "list",
    "show",
    "context NODE",
    "source NODE",
    "modules",
    "find is:dead",
    "diff INPUT",
    "trace NODE",
    "convert",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of graphview")
    program = parser.parse_args().program.resolve()
    headings = ["input", *(f"`{command.split()[0]}`" for command in COMMANDS)]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    for shape, (make, size, node) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [inputs.made(Path(folder, str(part)), partial(make, part)) for part in (size // 10, size)]
            cells = []
            for name, *rest in map(str.split, COMMANDS):
                small, large = (
                    cost(
                        [program, name, path, *({"NODE": node, "INPUT": str(path)}.get(word, word) for word in rest)],
                        runs=1,
                    ).seconds
                    for path in paths
                )
                cells.append(f"{large:.2f} s ×{large / small:.0f}")
            print(f"| {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
