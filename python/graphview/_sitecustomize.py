"""The entry point of `graphview run`, which copies this file to `sitecustomize.py` beside `_graphview_capture/`.

It runs in every Python process of the program, so it imports next to nothing until the process imports torch.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PACKAGE = "_graphview_capture"
_HERE = os.path.dirname(os.path.abspath(__file__))


def _note_status(folder: str, name: str, text: str = "") -> None:
    try:
        with open(os.path.join(os.path.dirname(folder), "status", name), "a", encoding="utf-8") as file:
            file.write(text)
    except (OSError, ValueError):
        pass


def _load(spec: Any) -> None:
    from importlib.util import module_from_spec

    module = module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)


class _TorchFinder:
    """Finds nothing itself, but has the capture patch some of torch's modules as soon as each has run."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._started = False
        self._imports: Any = None  # The capture's `Imports`, once it has started.
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self._finding or not self._is_awaited(name):
            return None
        self._finding.add(name)  # Another finder that delegates would come back here.
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec.loader, self.announce)  # type: ignore[assignment]
        return spec

    def _is_awaited(self, name: str) -> bool:
        # A program may only look for `torch`. A search for one of its modules shows that it is being imported.
        if name == "torch":
            return True
        if not name.startswith("torch."):
            return False
        self.start()
        return self._imports is not None and bool(self._imports.awaits(name))

    def announce(self, module: Any) -> None:
        if self._imports is not None:
            self._imports.announce(module)

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        _note_status(self._folder, "torch")
        try:
            from importlib import import_module
            from importlib.machinery import PathFinder

            _load(PathFinder.find_spec(_PACKAGE, [_HERE]))  # The program may have changed sys.path by now.
            self._imports = import_module(f"{_PACKAGE}._run").start(self._folder)
        except Exception as error:  # noqa: BLE001 - the program must run regardless
            _note_status(self._folder, "faults", f"starting the capture: {error!r}\n")


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Any) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)


def _watch_for_torch(folder: str) -> None:
    _note_status(folder, "python")
    finder = _TorchFinder(folder)
    sys.meta_path.insert(0, finder)
    if "torch" in sys.modules:  # A .pth file has imported it already.
        finder.start()
        finder.announce(sys.modules["torch"])


def _run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    # This skips the folder of an enclosing `graphview run` too.
    others = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, _PACKAGE))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        _load(spec)


if __name__ == "sitecustomize":
    if os.environ.get("GRAPHVIEW_CAPTURE_DIR"):
        _watch_for_torch(os.path.abspath(os.environ["GRAPHVIEW_CAPTURE_DIR"]))
    _run_hidden_sitecustomize()
