"""check_memory.py GRAPHVIEW CORPUS: the peak from a log alone, against the allocator, for each of CORPUS/cost."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

TOLERANCE = 0.01
# Nothing in a log shows how long a tensor lives that crosses a graph break.
TOLERANCE_WITH_BREAKS = 0.04


def memory(*inputs: Path) -> Any:
    return json.loads(subprocess.check_output([sys.argv[1], "memory", *inputs, "--json"]))


def faults(case: Path, backend: str) -> list[str]:
    truth = json.loads((case / "truth.json").read_text())
    log = case / f"{backend}.log.gz"
    answer = memory(log)
    error = answer["peak_bytes"] / truth["peak_bytes_between_calls"][backend] - 1
    print(f"{case.name} {backend}: {answer['peak_bytes']} bytes, {error:+.2%}")
    largest = answer["live"][0]
    measured = memory(log, case / f"{backend}.trace.json.gz")["measured_peak_bytes"]
    checks = {
        "the peak": abs(error) <= (TOLERANCE if len(answer["compiles"]) == 1 else TOLERANCE_WITH_BREAKS),
        "the basis": answer["basis"] == ("generated" if backend == "inductor" else "graph"),
        "the largest tensor": all(largest[key] == value for key, value in truth["largest_at_peak"].items()),
        "the measured peak": measured == truth["peak_bytes"][backend],
    }
    return [f"{case.name} {backend}: {what} is wrong" for what, holds in checks.items() if not holds]


def main() -> None:
    cases = sorted(truth.parent for truth in Path(sys.argv[2]).glob("cost/*/truth.json"))
    wrong = [fault for case in cases for backend in ("inductor", "aot_eager") for fault in faults(case, backend)]
    print(*wrong, f"memory: {len(cases)} cases, {len(wrong)} faults", sep="\n")
    sys.exit(bool(wrong) or not cases)


if __name__ == "__main__":
    main()
