"""`dump` never harms what is at its path."""

import json
import os
import stat
import subprocess
import sys
import threading

import graphview
import pytest
import torch
from staging import PACKAGE


@pytest.fixture
def graph():
    graph = torch.fx.Graph()
    graph.output(graph.placeholder("x"))
    return graph


def names_in(content):
    return [node["name"] for node in json.loads(content)["graphs"][0]["nodes"]]


def test_a_read_only_file_is_refused(graph, tmp_path):
    path = tmp_path / "kept.json"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only.*kept.json"):
        graphview.dump(graph, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("kept", ["kept.json"])


def test_a_source_file_of_the_graph_is_refused_under_any_name(graph, tmp_path):
    source = tmp_path / "train.py"
    source.write_text("x = 1\n")
    (tmp_path / "link").symlink_to(source)
    next(iter(graph.nodes)).meta["stack_trace"] = f'  File "{source}", line 1, in f\n    x = 1\n'
    with pytest.raises(FileExistsError, match="source file"):
        graphview.dump(graph, tmp_path / "link")
    assert source.read_text() == "x = 1\n"


def test_a_module_that_no_graph_names_is_refused(graph, tmp_path):
    source = tmp_path / "data.py"
    source.write_text("x = 1\n")
    with pytest.raises(FileExistsError, match="source file"):
        graphview.dump(graph, source)
    assert source.read_text() == "x = 1\n"


def test_a_file_keeps_its_mode_and_a_link_stays_a_link(graph, tmp_path):
    path = tmp_path / ("long" * 62)
    path.touch()
    path.chmod(0o640)
    (tmp_path / "link").symlink_to(path)
    graphview.dump(graph, tmp_path / "link")
    assert (stat.S_IMODE(path.stat().st_mode), names_in(path.read_text())) == (0o640, ["x", "output"])
    assert (tmp_path / "link").is_symlink()


def test_a_fifo_is_written_to(graph, tmp_path):
    path = tmp_path / "fifo"
    os.mkfifo(path)
    received = []
    reader = threading.Thread(target=lambda: received.append(path.read_text()), daemon=True)
    reader.start()
    graphview.dump(graph, path)
    assert path.is_fifo()
    reader.join()
    assert names_in(received[0]) == ["x", "output"]


def test_standard_output_is_written_to_in_order_even_if_it_is_a_file(tmp_path):
    program = "from graphview._dump import write; print('before'); write('/dev/stdout', [], {}); print('after')"
    command = [sys.executable, "-B", "-c", program]
    printed = 'before\n{"graphview":1,"graphs":[],"sources":{}}\nafter\n'
    assert subprocess.check_output(command, cwd=PACKAGE.parent, text=True) == printed
    log = tmp_path / "log"
    log.write_text("older\n")
    with log.open("a") as file:
        subprocess.run(command, cwd=PACKAGE.parent, stdout=file, check=True)
    assert log.read_text() == "older\n" + printed


def test_ctrl_c_leaves_the_old_file_and_no_other(graph, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = tmp_path / "dump.json"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        graphview.dump(graph, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["dump.json"])
