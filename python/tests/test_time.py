"""`run --time`."""

import shutil

import pytest
from staging import PROGRAMS, TORCH, calling, run_captured

pytestmark = pytest.mark.skipif(TORCH < (2, 4), reason="needs the profiler's spans around compiled code")


def timed(folder, way, steps):
    capture = run_captured(folder, PROGRAMS / "timed.py", way, steps, GRAPHVIEW_PROBES="time")
    assert (capture.process.returncode, capture.status.get("faults")) == (0, None), capture.process.stderr
    assert capture.listed("facts", kind="coverage") == []
    return capture


def count(profile, start):
    return sum(event["name"].startswith(start) for event in profile["traceEvents"])


def test_whole_steps_are_profiled_once_compiling_has_settled(tmp_path):
    capture = timed(tmp_path, "recompile", 12)
    (profile,) = capture.listed("facts", kind="trace")
    counts = [count(profile, name) for name in ("ProfilerStep#", "aten::addmm", "CompiledFunctionBackward")]
    assert (counts, profile["step"], capture.process.stdout) == ([5, 5, 5], 11, "2\n")
    assert count(profile, "[memory]") > 0
    assert "profiler_start" not in capture.process.stderr


def test_the_steps_before_a_last_compile_are_kept(tmp_path):
    (profile,) = timed(tmp_path, "recompile", 5).listed("facts", kind="trace")
    assert [count(profile, name) for name in ("ProfilerStep#", "CompiledFunctionBackward")] == [2, 2]


def test_the_replay_of_a_nan_is_no_part_of_the_profile(tmp_path):
    capture = run_captured(tmp_path, PROGRAMS / "timed.py", "nan", 12, GRAPHVIEW_PROBES="values,time")
    assert [event["finding"]["step"] for event in capture.listed("events", kind="nan")] == [4]
    (profile,) = capture.listed("facts", kind="trace")
    assert [count(profile, name) for name in ("ProfilerStep#", "aten::addmm")] == [5, 5]


def test_without_an_optimizer_a_training_step_has_all_layers_and_their_backward(tmp_path):
    profile = timed(tmp_path, "layers", 9).listed("facts", kind="trace")[-1]
    counts = [count(profile, name) for name in ("ProfilerStep#", "aten::addmm", "CompiledFunctionBackward")]
    assert counts == [5, 15, 15]


def test_without_an_optimizer_a_step_is_a_call(tmp_path):
    (profile,) = timed(tmp_path, "inference", 5).listed("facts", kind="trace")
    assert [count(profile, name) for name in ("ProfilerStep#", "Torch-Compiled Region", "aten::addmm")] == [3, 3, 3]


def test_the_programs_own_profiler_gets_all_its_events(tmp_path):
    capture = timed(tmp_path, "profiler", 4)
    (profile,) = capture.listed("facts", kind="trace")
    assert (capture.process.stdout, count(profile, "ProfilerStep#")) == ("3\n1\n", 2)


def test_a_program_that_ends_too_soon_is_told_so(tmp_path):
    capture = timed(tmp_path, "training", 2)
    assert capture.listed("facts", kind="trace") == []
    assert "nothing was profiled, as the program ended too soon" in capture.process.stderr


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_under_inductor_kernels_are_timed_and_gradients_have_modules(tmp_path):
    capture = timed(tmp_path, "inductor", 4)
    (profile,) = capture.listed("facts", kind="trace")
    assert count(profile, "graph_0_cpp_fused") > 0
    backward = [graph for graph in capture.graphs() if graph["kind"] == "post_grad"][-1]
    assert all("nn_module_stack" in node for node in calling(backward, "aten.mm")) and calling(backward, "aten.mm")
