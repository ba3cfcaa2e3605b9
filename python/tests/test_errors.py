"""Crashes and compile errors."""

import pytest
from staging import NET, PROGRAMS, line_of, run_captured


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return run_captured(tmp_path_factory.mktemp("crashes"), PROGRAMS / "crashes.py")


def test_each_failure_is_one_event_and_still_fails(capture):
    assert len(capture.listed("events", kind="error")) == 4
    assert capture.process.returncode == 1
    assert "IndexError: index out of range in self" in capture.process.stderr
    assert "_graphview_capture" not in capture.process.stderr
    assert "faults" not in capture.status


@pytest.mark.parametrize(("position", "kind"), [(0, "dynamo"), (1, "dynamo"), (3, "forward")])
def test_a_crash_is_tied_to_its_node_and_line(capture, position, kind):
    event = capture.listed("events", kind="error")[position]
    graph, node = capture.follow(event, "node")
    assert (graph["kind"], node["name"], event["compile_id"]) == (kind, "index_select", graph["compile_id"])
    assert (event["file"], event["line"]) == (NET, line_of("index_select"))
    assert event["detail"].startswith("Traceback")
    assert "\nIndexError: index out of range in self" in event["detail"]


def test_a_compile_error_gives_the_backends_reason(capture):
    event = capture.listed("events", kind="error")[2]
    assert "backend='refusing' raised:\nValueError: no graph is good enough" in event["detail"]
    assert "node" not in event


def test_generated_lines_are_those_that_the_traceback_shows(capture):
    code = capture.listed("generated", graph=1)[0]
    lines = {name: line for line, name in code["lines"].items()}
    assert f'File "{code["key"]}", line {lines["index_select"]}, in forward' in capture.process.stderr
    calls = [node["name"] for node in capture.graphs()[0]["nodes"] if node["op"] != "placeholder"]
    assert list(lines)[-len(calls) :] == calls
