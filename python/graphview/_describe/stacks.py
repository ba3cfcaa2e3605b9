"""A node's Python stack and module stack, from torch's spellings of them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from .records import Frame, ModuleCall

_FRAME = re.compile(r'File "(.+)", line (\d+), in (.+)(?:\n(?!\s*File ")[ \t]+(\S.*))?')
_DYNAMO_SOURCE = re.compile(r"(?:getattr\()*[LG]\[")
_PATH_PART = re.compile(r"'([^']*)'|(\w+)")
_CALL_SUFFIX = re.compile(r"@(\d+)$")
_CONTAINERS = ("_modules", "_parameters", "_buffers")
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"


@lru_cache(maxsize=4096)
def frames(stack_trace: str) -> list[Frame]:
    """The frames of a formatted traceback. Callers share the result, so must not change it."""
    found = []
    for file, line, function, code in _FRAME.findall(stack_trace):
        frame = Frame(file=file, line=int(line), function=function)
        if code:
            frame["code"] = code.rstrip()
        found.append(frame)
    return found


@lru_cache(maxsize=4096)
def plain_path(path: str) -> str:
    """`L['self']._modules['layers'][0].attn` and similar spellings, as `layers.0.attn`."""
    if not _DYNAMO_SOURCE.match(path):
        return path
    parts = [quoted or word for quoted, word in _PATH_PART.findall(path) if word != "getattr"]
    below_root = parts[3:] if parts[1] == "args" else parts[2:]
    return ".".join(part for part in below_root if part not in _CONTAINERS)


def modules(stack: dict[str, Any]) -> list[ModuleCall]:
    """Symbolic tracing in torch 2.1 stores {path: type}; everything later, {key: (path, type)}."""
    calls = []
    for key, entry in stack.items():
        path, cls = entry if isinstance(entry, (tuple, list)) else (key, entry)
        if path != _NO_MODULE:
            calls.append(_module_call(str(key), str(path), _class_name(cls)))
    return calls


def _class_name(cls: Any) -> str:
    return f"{cls.__module__}.{cls.__qualname__}" if isinstance(cls, type) else str(cls)


@lru_cache(maxsize=4096)
def _module_call(key: str, path: str, class_name: str) -> ModuleCall:
    module = ModuleCall(path=plain_path(_CALL_SUFFIX.sub("", path)), type=class_name)
    repeat = _CALL_SUFFIX.search(key)
    if repeat and int(repeat[1]) > 0:
        module["call"] = int(repeat[1])
    return module
