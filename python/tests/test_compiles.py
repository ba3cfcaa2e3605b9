"""The records of each compile, which TORCH_TRACE would hold."""

import pytest
from staging import PROGRAMS, TORCH, run_captured

PROGRAM = PROGRAMS / "sizes.py"
pytestmark = pytest.mark.skipif(TORCH < (2, 4), reason="torch has no such records yet")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sizes")


@pytest.fixture(scope="module")
def capture(folder):
    capture = run_captured(folder, PROGRAM, TORCH_TRACE=str(folder / "trace"))
    assert capture.process.returncode == 0, capture.process.stderr
    assert "faults" not in capture.status
    return capture


def records(capture, name):
    return capture.listed("facts", kind="record", name=name)


def test_each_compile_has_its_time_and_its_caller(capture):
    metrics = records(capture, "compilation_metrics")
    assert [record["compile_id"] for record in metrics] == ["0/0", "0/1"]
    assert all(record["fields"]["entire_frame_compile_time_s"] > 0 for record in metrics)
    stack = records(capture, "dynamo_start")[1]["fields"]["stack"]
    assert [(frame["name"], frame["line"]) for frame in stack[:-1]] == [("<module>", 22), ("main", 19)]


def test_a_guard_and_its_failure_name_their_line(capture):
    guards = records(capture, "dynamo_cpp_guards_str")[0]["payload"].splitlines()
    assert any("L['mode'] == 'sum'" in line and "sizes.py:6 in pool" in line for line in guards)
    assert "sizes.py:6 in pool" in capture.listed("events", kind="recompile")[0]["detail"]


def test_a_fixed_size_names_its_line(capture):
    fields = records(capture, "symbolic_shape_specialization")[0]["fields"]
    frame = fields["user_stack"][-1]
    assert (fields["value"], frame["filename"], frame["line"]) == ("6", str(PROGRAM), 8)


def test_a_skip_of_cuda_graphs_is_kept_with_its_compile(capture):
    assert [record["compile_id"] for record in records(capture, "cudagraph_skip")] == ["0/0", "0/1"]


def test_the_users_own_trace_names_torchs_lines(capture, folder):
    (log,) = (folder / "trace").iterdir()
    prefixes = [line.partition("] {")[0] for line in log.read_text().splitlines() if not line.startswith("\t")]
    assert any("convert_frame.py" in prefix for prefix in prefixes)
    assert not any("_graphview_capture" in prefix for prefix in prefixes)


@pytest.mark.skipif(TORCH < (2, 8), reason="torch records no constraints yet")
@pytest.mark.parametrize(("case", "line"), [("bounded", 8), ("aligned", 15)])
def test_an_export_whose_range_was_narrowed_is_placed_at_the_comparison(tmp_path, case, line):
    (error,) = run_captured(tmp_path, PROGRAMS / "narrowed.py", case).listed("events", kind="error")
    assert error["line"] == line
