"""Opening the viewer on a live graph."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile

from ._describe.context import loaded
from ._dump import dump


def view(obj: object) -> None:
    """Open the viewer on anything that `dump` takes, and return when it closes. Given a Node, it opens there.

    Raises FileNotFoundError if the `graphview` program is not installed, and CalledProcessError if it fails.
    """
    program = _find_program()
    is_node = isinstance(obj, loaded("torch.fx", "Node") or ())
    selection = ["--graph", "1", "--node", str(obj)] if is_node else []
    with tempfile.TemporaryDirectory(prefix="graphview-") as folder:
        path = os.path.join(folder, "graph.json")
        dump(obj, path)
        subprocess.run([program, path, *selection], check=True)


def _find_program() -> str:
    """An environment need not be activated, so its own folders come before PATH."""
    folders = [os.path.dirname(sys.executable or ""), sysconfig.get_path("scripts"), *os.get_exec_path()]
    program = shutil.which("graphview", path=os.pathsep.join(filter(None, folders)))
    if program is None:
        raise FileNotFoundError(
            f"the graphview program is neither beside {sys.executable} nor on PATH: "
            "install it, or save the graph with graphview.dump(obj, path) and open that elsewhere"
        )
    return program
