"""A torch that the hooks do not fit, and the interface that probes get."""

import pytest
from staging import PROGRAMS, TORCH, run_captured

VERSION = ".".join(map(str, TORCH))
COMPILE = "import torch; print(torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1)).item())"


def test_hooks_that_cannot_attach_are_named_and_the_others_attach(tmp_path):
    torch = tmp_path / "site" / "torch"
    (torch / "_logging").mkdir(parents=True)
    (torch / "__init__.py").write_text("__version__ = '2.99.0'\nimport torch._logging._internal\n")
    (torch / "_logging" / "__init__.py").touch()
    (torch / "_logging" / "_internal.py").write_text("def getArtifactLogger(): pass\n")
    program = "import torch; print(hasattr(torch._logging._internal.getArtifactLogger, '__wrapped__'))"
    capture = run_captured(tmp_path, "-c", program, path=[tmp_path / "site"])
    assert (capture.process.stdout, capture.process.stderr) == ("True\n", "")
    faults = capture.status["faults"].splitlines()
    assert faults[0] == "the hook `graphs` cannot attach to torch 2.99: torch._logging._internal has no LazyString"
    assert "the hook `recompiles` cannot attach to torch 2.99: it has no module torch._dynamo.guards" in faults
    assert not any("graph breaks" in fault or "skipfiles" in fault for fault in faults)


def test_graphs_that_bypass_the_hook_are_not_taken_for_no_compile(tmp_path):
    bypass = "import torch._logging._internal as log; log.LazyString.__init__ = log.LazyString.__init__.__wrapped__"
    capture = run_captured(tmp_path, "-c", f"{bypass}; {COMPILE}")
    assert (capture.process.stdout, capture.graphs() if capture.files else []) == ("2.0\n", [])
    assert capture.status["faults"].startswith(f"the hook `graphs` cannot attach to torch {VERSION}: Dynamo compiled")


def test_looking_for_torch_is_not_importing_it(tmp_path):
    capture = run_captured(tmp_path, "-c", "import importlib.util; print(importlib.util.find_spec('torch').name)")
    assert (capture.process.stdout, capture.status) == ("torch\n", {"python": ""})


def test_a_probe_that_refuses_an_old_torch_hooks_nothing(tmp_path):
    torch = tmp_path / "site" / "torch"
    for package in ("_logging", "optim"):
        (torch / package).mkdir(parents=True)
        (torch / package / "__init__.py").touch()
    (torch / "__init__.py").write_text("__version__ = '2.1.2'\nimport torch._logging._internal\n")
    (torch / "_logging" / "_internal.py").touch()
    (torch / "optim" / "optimizer.py").write_text("hooks = []\nregister_optimizer_step_post_hook = hooks.append\n")
    program = "from torch.optim.optimizer import hooks; print(len(hooks))"
    capture = run_captured(tmp_path, "-c", program, path=[tmp_path / "site"], GRAPHVIEW_PROBES="values,time")
    assert capture.process.stdout == "0\n"
    for probe in ("values", "time"):
        assert f"--{probe}: starting failed (it needs torch 2.4 or later)" in capture.process.stderr


@pytest.mark.skipif(TORCH < (2, 4), reason="probes need torch 2.4")
def test_a_probe_reports_findings_and_failures_also_after_a_fork(tmp_path):
    capture = run_captured(tmp_path, PROGRAMS / "probe.py", GRAPHVIEW_PROBES="unheard")
    assert (capture.process.returncode, capture.status.get("faults")) == (0, None), capture.process.stderr
    assert [len(capture.graphs(file)) for file in (0, 1)] == [2, 1]
    parents, childs = capture.listed("events", kind="nan")
    assert (parents["graph"], childs["graph"]) == (2, 1)
    assert (childs["node"], childs["code"]) == ("sin", "return x.sin() * self.weight + self.shift")
    assert (childs["finding"]["module"], childs["finding"]["step"]) == ("scale", 1)
    assert [fact["untested"] for fact in capture.listed("facts", kind="coverage")] == [
        ["starting failed (there is no such probe)"],
        ["attaching to torch.absent failed (this torch has no such module)"],
        ["dividing failed (ZeroDivisionError: division by zero)"],
    ]
    assert capture.process.stderr.count("--trial: dividing failed") == 1
    assert "NaN at step 1, call 1, in node sin (sin): made ?[31mup" in capture.process.stderr
