"""The capture among other hooks, processes and faults."""

import signal

from staging import PROGRAMS, calling, named, run_captured, run_with_two_ranks

COMPILE = "import torch; print(torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1)).item())"


def test_a_program_without_torch_is_only_noted(tmp_path):
    capture = run_captured(tmp_path, "-c", "import sys; print('_graphview_capture' in sys.modules); 1 / 0")
    assert (capture.process.stdout, capture.status, capture.files) == ("False\n", {"python": ""}, [])


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("print('theirs ran')\nANSWER = 42\n")
    program = "import sitecustomize; print(sitecustomize.ANSWER)"
    capture = run_captured(tmp_path, "-c", program, path=[tmp_path / "site"])
    assert (capture.process.stdout, capture.process.stderr) == ("theirs ran\n42\n", "")


def test_each_process_has_its_own_file_and_a_kill_loses_nothing(tmp_path):
    capture = run_captured(tmp_path, PROGRAMS / "processes.py")
    assert capture.process.returncode == -signal.SIGKILL
    files = range(len(capture.files))
    targets = [[calling(graph, "")[0]["target"] for graph in capture.graphs(file)] for file in files]
    assert targets == [["sin", "exp"], ["cos"], ["tan"]]
    assert [entry["graph"] for line in capture.files[1] for entry in line.get("generated", [])] == [1]


def test_torchrun_workers_know_their_rank(tmp_path):
    capture = run_with_two_ranks(tmp_path, PROGRAMS / "ranks.py")
    assert capture.process.returncode == 0, capture.process.stderr
    graphs = [graph for file in range(len(capture.files)) for graph in capture.graphs(file)]
    assert sorted((graph["rank"], named(graph, "sin")["shape"]) for graph in graphs) == [(0, [2]), (1, [3])]


def test_a_fault_is_noted_and_the_program_goes_on(tmp_path):
    capture = run_captured(tmp_path, "-c", f"import os; os.rmdir(os.environ['GRAPHVIEW_CAPTURE_DIR']); {COMPILE}")
    assert (capture.process.returncode, capture.process.stdout) == (0, "2.0\n")
    faults = [fault.split(": ")[:2] for fault in capture.status["faults"].splitlines()]
    assert faults.count(["record_lazy_graph", "FileNotFoundError"]) == 1
