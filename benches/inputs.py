"""Makes the benchmarks' large inputs from the recorded dumps in tests/data."""

import json
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "tests" / "data"
FRAME_ID = re.compile(rb'(?:(?<=\] \[)|(?<="frame_id": ))\d+(?=/\d|,)')
PREFIX = "V0101 12:00:00.000000 4242 torch/_dynamo/output_graph.py:2000] [0/0] [__graph_code] "
FRAME = {"file": "/home/user/project/model.py", "line": 15, "function": "forward"}
COMMENT = (
    "# File: /home/user/project/model.py:15 in forward, "
    "code: scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)"
)

Call = tuple[str, list[str]]


def recorded(name: str) -> bytes:
    path = DATA / name
    return subprocess.check_output(["zstd", "-dcq", path]) if path.suffix == ".zst" else path.read_bytes()


def made(path: Path, pieces: Callable[[], Iterable[bytes]]) -> Path:
    """`path`, which is written unless an earlier run has left it."""
    if not path.exists():
        partial = path.with_name(path.name + ".partial")
        with partial.open("wb") as file:
            file.writelines(pieces())
        partial.rename(path)
    return path


def repeated(name: str, megabytes: float) -> Iterator[bytes]:
    """A recorded log again and again, each time as the compiles of another frame."""
    log = recorded(name)
    around_ids = FRAME_ID.split(log)
    for copy in range(max(1, round(megabytes * 1e6 / len(log)))):
        yield str(copy).encode().join(around_ids)


def chain(nodes: int, extra_at: int = -1) -> Iterator[Call]:
    """Each call reads the one before it, and one far behind. `extra_at` adds a call, as an edit would."""
    last = "x"
    for index in range(1, nodes - 1):
        if index == extra_at:
            yield "extra", [last, last]
            last = "extra"
        yield f"add_{index}", [last, f"add_{index // 2}" if index > 1 else "x"]
        last = f"add_{index}"


def star(users: int) -> Iterator[Call]:
    yield "add_1", ["x", "x"]
    yield from ((f"add_{index}", ["add_1", str(index)]) for index in range(2, users + 2))


def one_line(arguments: int) -> Iterator[Call]:
    yield "add_1", ["x", "x"]
    yield "add_2", [f"[{', '.join(['add_1'] * arguments)}]"]


def as_json(calls: Iterable[Call]) -> Iterator[bytes]:
    yield b'{"graphview": 1, "graphs": [{"name": "chain", "nodes": [\n{"name": "x", "op": "placeholder"},\n'
    name = "x"
    for index, (name, args) in enumerate(calls):
        node = {
            "name": name,
            "op": "call_function",
            "target": "torch.ops.aten.add.Tensor",
            "args": args,
            "dtype": "f32",
            "shape": [2, 8, 32],
            "stack": [FRAME],
            "nn_module_stack": [{"path": f"layers.{index // 50}", "type": "model.Block"}],
        }
        yield json.dumps(node).encode() + b",\n"
    yield json.dumps({"name": "output", "op": "output", "args": [name]}).encode() + b"]}]}\n"


def as_log(calls: Iterable[Call]) -> Iterator[bytes]:
    def lines() -> Iterator[str]:
        yield from ["TRACED GRAPH", " ===== chain =====", " <eval_with_key>.0 class GraphModule(torch.nn.Module):"]
        yield '    def forward(self, x: "f32[2, 8, 32]"):'
        name = "x"
        for index, (name, args) in enumerate(calls):
            if index % 5 == 0:
                yield f"        {COMMENT}"
            yield f'        {name}: "f32[2, 8, 32]" = torch.ops.aten.add.Tensor({", ".join(args)})'
        yield f"        return ({name},)"

    return (f"{PREFIX}{line}\n".encode() for line in lines())


def interleaved(ranks: int) -> Iterator[bytes]:
    """One graph from each rank, with the ranks taking turns line by line."""
    for line in as_log(chain(1000)):
        yield from (b"[rank%d]:%s" % (rank, line) for rank in range(ranks))
