#!/usr/bin/env python3
"""Measure what `graphview run` adds to a program's time.

    python3 benches/capture.py [--rounds N] GRAPHVIEW PROGRAM [ARGUMENT ...]

The program runs with and without capture by turns, with torch's graph caches off in both. Exit status 0 means
that capture added at most 5% to the elapsed time, by the median over the rounds.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

TARGET = 0.05
CACHES_OFF = {"TORCHINDUCTOR_AUTOGRAD_CACHE": "0", "TORCHINDUCTOR_FX_GRAPH_CACHE": "0"}


class Seconds(NamedTuple):
    elapsed: float
    cpu: float


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(command: list[str]) -> Seconds:
    environment = {**os.environ, **CACHES_OFF}
    started, cpu_before = time.perf_counter(), children_cpu()
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return Seconds(time.perf_counter() - started, children_cpu() - cpu_before)


def measure_pair(plain: list[str], captured: list[str], plain_first: bool) -> tuple[Seconds, Seconds]:
    if plain_first:
        return measure(plain), measure(captured)
    with_capture = measure(captured)
    return measure(plain), with_capture


def report(label: str, pairs: list[tuple[float, float]]) -> float:
    """Print one row, and return the share added. Comparing within each round cancels a drift in the machine's load."""
    shares = [captured / plain - 1 for plain, captured in pairs]
    plain, captured = (statistics.median(column) for column in zip(*pairs, strict=True))
    added = statistics.median(shares)
    spread = f"{min(shares):+.1%} to {max(shares):+.1%}"
    print(f"{label:8} plain {plain:.2f} s, captured {captured:.2f} s, added {added:+.1%} ({spread})")
    return added


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=10, help="pairs of runs (default 10)")
    parser.add_argument("graphview", help="the built program")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="a Python command that compiles something")
    args = parser.parse_args()
    if not args.program or args.rounds < 1:
        parser.error("give a program, and at least one round")

    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder, "captured.json")
        captured = [args.graphview, "run", "-o", output, "--", *args.program]
        measure(captured)  # warms the file and kernel caches
        if not os.path.exists(output):
            sys.exit("nothing was captured, so there is nothing to measure")
        pairs = [measure_pair(args.program, captured, number % 2 == 0) for number in range(args.rounds)]

    added = report("elapsed", [(plain.elapsed, captured.elapsed) for plain, captured in pairs])
    report("cpu", [(plain.cpu, captured.cpu) for plain, captured in pairs])
    print(f"{'within' if added <= TARGET else 'over'} the target of {TARGET:.0%}, in {args.rounds} rounds")
    return int(added > TARGET)


if __name__ == "__main__":
    sys.exit(main())
