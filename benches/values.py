#!/usr/bin/env python3
"""Measure what `graphview run --values` adds to a healthy training step, and whether anything grows.

    python3 benches/values.py GRAPHVIEW PYTHON [--backend NAME] [--width N] [--batch N] [--steps N]

PYTHON must have torch. A plain process and a watched one train the same two-layer transformer on one thread, and take
their steps by turns. Two processes can differ by several percent for no reason, so the watched one also takes steps
with graphview paused, and the target is held against those. Exit status 0 means that the median step took at most 5%
more CPU time, that the journal did not grow, and that memory grew by at most 2% more than in the plain process.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

TARGET = 0.05
MEMORY_TOLERANCE = 0.02
WARM_UP_STEPS = 10
TOKENS_IN_A_SAMPLE = 16


class Step(NamedTuple):
    cpu_seconds: float
    peak_kib: int
    journal_bytes: int


def graphview_paused() -> Any:
    return importlib.import_module("_graphview_capture._capture.guard").Unobserved()


def train(backend: str, width: int, batch: int) -> None:
    """The measured program. It takes a step for each line of its input, and prints a `Step`."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(width, nhead=4, dim_feedforward=4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, num_layers=2)
    compiled = torch.compile(model, backend=backend)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    tokens, target = torch.randn(2, batch, TOKENS_IN_A_SAMPLE, width)
    folder = os.environ.get("GRAPHVIEW_CAPTURE_DIR")
    for line in sys.stdin:
        started = time.process_time()
        with graphview_paused() if line.strip() == "paused" else contextlib.nullcontext():
            optimizer.zero_grad()
            (compiled(tokens) - target).square().mean().backward()
            optimizer.step()
        seconds = time.process_time() - started
        journal_bytes = sum(file.stat().st_size for file in Path(folder).iterdir()) if folder else 0
        print(json.dumps(Step(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, journal_bytes)), flush=True)


class Trainer:
    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def step(self, mode: str) -> Step:
        assert self._process.stdin and self._process.stdout
        print(mode, file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            sys.exit(f"the program ended with status {self._process.wait()}")
        return Step(*json.loads(line))

    def finish(self) -> None:
        self._process.communicate()


def measure(graphview: str, program: list[str], count: int) -> dict[str, list[Step]]:
    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder, "run.json")
        plain = Trainer(program)
        watched = Trainer([graphview, "run", "--values", "-o", output, "--", *program])
        trainers = {"plain": plain, "watched": watched, "paused": watched}
        steps: dict[str, list[Step]] = {mode: [] for mode in trainers}
        for number in range(WARM_UP_STEPS + count):
            # The step that follows another process finds the processor's caches cold.
            for mode in ("plain", "paused", "watched") if number % 2 else ("plain", "watched", "paused"):
                steps[mode].append(trainers[mode].step(mode))
        plain.finish()
        watched.finish()
        if subprocess.run([graphview, "values", output], stdout=subprocess.DEVNULL, check=False).returncode:
            sys.exit("the run was not watched, or was not healthy, so there is nothing to measure")
    return {mode: taken[WARM_UP_STEPS:] for mode, taken in steps.items()}


def memory_growth(steps: list[Step]) -> float:
    return steps[-1].peak_kib / steps[0].peak_kib - 1


def report_added(label: str, base: list[Step], watched: list[Step]) -> float:
    """Print one row, and return the share added. Pairing the steps cancels a drift in the machine's load."""
    shares = [ours.cpu_seconds / theirs.cpu_seconds - 1 for theirs, ours in zip(base, watched, strict=True)]
    low, added, high = statistics.quantiles(shares)
    print(f"added to a {label} step: {added:+.1%} (quartiles {low:+.1%} and {high:+.1%})")
    return added


def report(plain: list[Step], paused: list[Step], watched: list[Step]) -> bool:
    """Print the figures, and return whether they meet the targets."""
    for label, steps in (("plain", plain), ("watched", watched)):
        milliseconds = 1000 * statistics.median(step.cpu_seconds for step in steps)
        memory = f"{steps[0].peak_kib // 1024} to {steps[-1].peak_kib // 1024} MiB"
        print(f"{label}: {milliseconds:.1f} ms a step, peak memory {memory}")
    print(f"journal: {watched[0].journal_bytes} to {watched[-1].journal_bytes} bytes, in {len(watched)} steps")
    report_added("plain", plain, watched)
    is_cheap = report_added("paused", paused, watched) <= TARGET
    is_level = memory_growth(watched) <= memory_growth(plain) + MEMORY_TOLERANCE
    return is_cheap and is_level and watched[0].journal_bytes == watched[-1].journal_bytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graphview", help="the built program")
    parser.add_argument("python", help="an interpreter with torch")
    parser.add_argument("--backend", default="inductor")
    parser.add_argument("--width", type=int, default=192)
    parser.add_argument("--batch", type=int, default=32, help=f"samples of {TOKENS_IN_A_SAMPLE} tokens (default 32)")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.train:
        train(args.backend, args.width, args.batch)
        return 0
    if args.steps < 2:
        parser.error("give at least two steps")
    is_met = report(**measure(args.graphview, [args.python, __file__, *sys.argv[1:], "--train"], args.steps))
    print("within the targets" if is_met else "over a target")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
