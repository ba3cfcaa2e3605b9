"""Times two builds by turns, so that a busy machine slows both alike. It shares the inputs of compare.py."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import inputs
from compare import LOG, NODES_AND_SOURCE, TRACE, Benchmarks, first_frame, milliseconds
from measure import cost

# The work's name, what times it once for a build, and how many turns it needs.
Work = tuple[str, Callable[[Benchmarks], float], int]


def opening(log: Path, words: tuple[bytes, ...], build: Benchmarks) -> float:
    return first_frame(build.viewer(log), *words, runs=1)


def listing(log: Path, build: Benchmarks) -> float:
    return cost([build.program, "list", log], runs=1).seconds


def works(benchmarks: Benchmarks) -> Iterator[Work]:
    empty = inputs.made(benchmarks.folder / "empty.log", list)
    yield "first frame, empty input", partial(opening, empty, (b"empty.",)), 300
    for size, megabytes in [("1 MB", 1), ("1 GB", 1000)]:
        log = benchmarks.repeated(LOG, megabytes)
        yield f"first frame with nodes and source, {size}", partial(opening, log, NODES_AND_SOURCE), 300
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
    builds = [Benchmarks(program.resolve(), args.folder.resolve()) for program in (args.old, args.new)]
    print("| work | old | new | ratio |\n| --- | --- | --- | --- |")
    for name, once, turns in works(builds[1]):
        times: list[list[float]] = [[], []]
        for turn in range(turns):
            for side in (0, 1) if turn % 2 else (1, 0):
                times[side].append(once(builds[side]))
        old, new = map(statistics.median, times)
        print(f"| {name} | {milliseconds(old)} | {milliseconds(new)} | {new / old:.2f} |", flush=True)


if __name__ == "__main__":
    main()
