"""The text of the user's own files."""

from __future__ import annotations

import linecache
import os
from typing import Iterable

from .context import loaded
from .records import NodeRecord

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# Some of torch's passes name themselves by a relative path.
_NOT_FILES_OF_THE_USER = ("<eval_with_key>", "<frozen ", "torch/")


def is_users(file: str) -> bool:
    if file.startswith(_NOT_FILES_OF_THE_USER) or _LIBRARY_FOLDERS.intersection(file.split(os.sep)):
        return False
    # These lie directly in the folders of the standard library, of torch and of this package.
    landmarks = (os.__file__, loaded("torch", "__file__"), os.path.dirname(__file__))
    return not file.startswith(tuple(os.path.dirname(path) + os.sep for path in landmarks if path))


def is_torchs(file: str) -> bool:
    return file.startswith(os.path.dirname(loaded("torch", "__file__")) + os.sep)


def named_in(nodes: Iterable[NodeRecord]) -> list[str]:
    return list(dict.fromkeys(frame["file"] for node in nodes for frame in node.get("stack", ())))


def read(files: Iterable[str]) -> dict[str, str]:
    """Linecache holds the text that torch quoted, and notebook cells that are on no disk."""
    texts = {file: "".join(linecache.getlines(file)) for file in files if is_users(file)}
    return {file: text for file, text in texts.items() if text}
