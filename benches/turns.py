"""Times two builds by turns, so that a busy machine slows both alike. It shares the inputs of compare.py."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import inputs
from compare import LOG, NODES_AND_SOURCE, TRACE, Benchmarks, milliseconds
from measure import Terminal, cost

# The work's name, what times it once for a build, and how many turns it needs.
Work = tuple[str, Callable[[Path], float], int]


def first_frame(log: Path, words: tuple[bytes, ...], program: Path) -> float:
    with Terminal([program, log, "--source-root", inputs.DATA]) as terminal:
        return terminal.wait_for(*words) - terminal.started


def listing(log: Path, program: Path) -> float:
    return cost([program, "list", log], runs=1).seconds


def works(benchmarks: Benchmarks) -> Iterator[Work]:
    empty = inputs.made(benchmarks.folder / "empty.log", list)
    yield "first frame, empty input", partial(first_frame, empty, (b"empty.",)), 300
    for size, megabytes in [("1 MB", 1), ("1 GB", 1000)]:
        log = benchmarks.repeated(LOG, megabytes)
        yield f"first frame with nodes and source, {size}", partial(first_frame, log, NODES_AND_SOURCE), 300
    yield "`list`, 1 MB of TORCH_LOGS", partial(listing, benchmarks.repeated(LOG, 1)), 100
    yield "`list`, 1 GB of TORCH_LOGS", partial(listing, benchmarks.repeated(LOG, 1000)), 30
    yield "`list`, 100 MB of TORCH_TRACE", partial(listing, benchmarks.repeated(TRACE, 100)), 100
    yield "`list`, 1 GB of TORCH_TRACE", partial(listing, benchmarks.repeated(TRACE, 1000)), 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a release build of graphview")
    parser.add_argument("new", type=Path, help="another")
    parser.add_argument("folder", type=Path, help="where the inputs are made, and kept for the next run")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    programs = [args.old.resolve(), args.new.resolve()]
    print("| work | old | new | ratio |\n| --- | --- | --- | --- |")
    for name, once, turns in works(Benchmarks(programs[1], args.folder.resolve())):
        times: list[list[float]] = [[], []]
        for turn in range(turns):
            for side in (0, 1) if turn % 2 else (1, 0):
                times[side].append(once(programs[side]))
        old, new = map(statistics.median, times)
        print(f"| {name} | {milliseconds(old)} | {milliseconds(new)} | {new / old:.2f} |", flush=True)


if __name__ == "__main__":
    main()
