"""Times a command, and drives a program in a pseudo-terminal."""

import fcntl
import os
import pty
import resource
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Argv = Sequence[str | Path]
PATIENCE_SECONDS = 120
# Each frame of the viewer ends by hiding the cursor.
FRAME_END = b"\x1b[?25l"


@dataclass
class Cost:
    seconds: float
    # User and system time of all threads, which other work on the machine hardly changes.
    processor_seconds: float
    megabytes: float


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(argv: Argv, runs: int = 5) -> Cost:
    """The median times and the peak memory. A first run warms the page cache, if there are several."""
    times, processor_times, peaks = [], [], []
    for _ in range(runs + (runs > 1)):
        # A child's peak would count this process's memory, so GNU time stands between.
        with tempfile.NamedTemporaryFile("r") as peak:
            started, used = time.perf_counter(), children_seconds()
            done = subprocess.run(
                ["time", "-q", "-f", "%M", "-o", peak.name, *argv], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
            times.append(time.perf_counter() - started)
            processor_times.append(children_seconds() - used)
            if done.returncode not in (0, 1):
                raise SystemExit(f"{argv} ended with {done.returncode}: {done.stderr.decode()}")
            peaks.append(int(peak.read()) * 1024 / 1e6)
    return Cost(statistics.median(times[-runs:]), statistics.median(processor_times[-runs:]), max(peaks))


class Terminal:
    def __init__(self, argv: Argv, stdin: int | None = None) -> None:
        self.keyboard, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            argv,
            stdin=inner if stdin is None else stdin,
            stdout=inner,
            stderr=inner,
            env={**os.environ, "TERM": "xterm-256color"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )
        os.close(inner)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def wait_for(self, *words: bytes) -> float:
        """The time at which all of `words` have been drawn."""
        seen = b""
        while not all(word in seen for word in words):
            if not select.select([self.keyboard], [], [], PATIENCE_SECONDS)[0]:
                raise SystemExit(f"never saw {words} in {seen[-2000:]!r}")
            seen += os.read(self.keyboard, 1 << 16)
        return time.perf_counter()

    def drain(self, quiet_seconds: float) -> int:
        """Reads until nothing has come for a while, and says how many bytes did."""
        count = 0
        while select.select([self.keyboard], [], [], quiet_seconds)[0]:
            count += len(os.read(self.keyboard, 1 << 16))
        return count

    def wait_until_idle(self) -> None:
        while True:
            before = self.processor_seconds()
            if not self.drain(0.5) and self.processor_seconds() - before < 0.005:
                return

    def type(self, keys: bytes) -> float:
        os.write(self.keyboard, keys)
        return time.perf_counter()

    def processor_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
