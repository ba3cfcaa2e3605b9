"""A node's Python stack and module stack, from torch's spellings of them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from ._format import Record, known

_FRAME = re.compile(r'File "(.+)", line (\d+), in (.+)(?:\n(?!\s*File ")[ \t]+(\S.*))?')
_DYNAMO_SOURCE = re.compile(r"(?:getattr\()*[LG]\[")
_PATH_PART = re.compile(r"'([^']*)'|(\w+)")
_CALL_SUFFIX = re.compile(r"@(\d+)$")
_CONTAINERS = ("_modules", "_parameters", "_buffers")
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"


@lru_cache(maxsize=4096)
def frames(stack_trace: str) -> list[Record]:
    """The frames of a formatted traceback. Callers share the result, so must not change it."""
    return [
        known(file=file, line=int(line), function=function, code=code.rstrip() or None)
        for file, line, function, code in _FRAME.findall(stack_trace)
    ]


@lru_cache(maxsize=4096)
def plain_path(path: str) -> str:
    """`L['self']._modules['layers'][0].attn` and its kin, as `layers.0.attn`."""
    if not _DYNAMO_SOURCE.match(path):
        return path
    parts = [quoted or word for quoted, word in _PATH_PART.findall(path) if word != "getattr"]
    below_root = parts[3:] if parts[1] == "args" else parts[2:]
    return ".".join(part for part in below_root if part not in _CONTAINERS)


def modules(stack: dict[str, Any]) -> list[Record]:
    """Symbolic tracing in torch 2.1 stores {path: type}; everything later, {key: (path, type)}."""
    entries = ((key, *entry) if isinstance(entry, (tuple, list)) else (key, key, entry) for key, entry in stack.items())
    return [_module(str(key), str(path), _class_name(cls)) for key, path, cls in entries if path != _NO_MODULE]


def _class_name(cls: Any) -> str:
    return f"{cls.__module__}.{cls.__qualname__}" if isinstance(cls, type) else str(cls)


@lru_cache(maxsize=4096)
def _module(key: str, path: str, class_name: str) -> Record:
    repeat = _CALL_SUFFIX.search(key)
    call = int(repeat[1]) if repeat else 0
    return known(path=plain_path(_CALL_SUFFIX.sub("", path)), type=class_name, call=call or None)
