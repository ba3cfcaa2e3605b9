"""check_figures.py GRAPHVIEW CORPUS: the known answers for dumps that this repository may not hold."""

import json
import subprocess
import sys
from typing import Any

PROVENANCE = "gpu/inductor_provenance_jit_cuda_log.txt"


def ask(*args: str) -> Any:
    return json.loads(subprocess.check_output([sys.argv[1], *args, "--json"], cwd=sys.argv[2]))


def kernel_lines(kernel: str) -> list[tuple[str, int]]:
    return [
        (source["file"].rsplit("/", 1)[-1], source["line"]) for source in ask("trace", PROVENANCE, kernel)["sources"]
    ]


def events(log: str) -> list[tuple[str, str]]:
    return [(event["kind"], event["reason"].split(":")[0]) for event in ask("list", log)["events"]]


def main() -> None:
    root = next(module for module in ask("modules", "torch-2.16/resnet18.log")["modules"] if module["path"] == "")
    checks = [
        (root["saved_bytes"], 43_232_256),
        (kernel_lines("triton_poi_fused_addmm_relu_sigmoid_0"), [("aot.py", 29), ("aot.py", 30), ("aot.py", 31)]),
        (kernel_lines("triton_poi_fused_mul_1"), [("aot.py", 32)]),
        (events("gpu/comp_failure.log"), [("error", "BackendCompilerFailed")]),
        ([kind for kind, _ in events("gpu/cache_hit_miss.log")], ["cache_hit"]),
    ]
    wrong = [f"got {got}, want {want}" for got, want in checks if got != want]
    print(*wrong, f"figures: {len(checks) - len(wrong)} passed, {len(wrong)} failed", sep="\n")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
