"""Writing a file without harming what is already at its path."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import sys
from typing import Iterable

_DESCRIPTOR_PATH = re.compile(r"(?:/dev|/proc/(?P<pid>\d+)(?:/task/\d+)?)/fd/(?P<descriptor>\d+)")
_MOST_LINKS = 40
_ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def save(path: str | os.PathLike[str], content: bytes, inputs: Iterable[str]) -> None:
    """Replace a file in one step, or write to a stream. A read-only file, Python source and `inputs` are refused."""
    try:
        _save(os.fspath(path), content, inputs)
    except OSError as error:
        # The error may name the temporary file, which means nothing to the caller.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _save(path: str, content: bytes, inputs: Iterable[str]) -> None:
    descriptor = _descriptor_named_by(path)
    if descriptor is not None:
        _write_to_descriptor(descriptor, content)
        return
    try:
        existing = os.stat(path)
    except FileNotFoundError:
        _replace(path, content, None)
        return
    if not stat.S_ISREG(existing.st_mode):
        with open(path, "wb") as stream:
            stream.write(content)
        return
    # The system would let root write, and would let anyone who owns the folder replace the file.
    if not existing.st_mode & _ANYONE_MAY_WRITE or not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "The file is read-only")
    # The program may have imported a Python file that no graph names.
    if os.path.realpath(path).endswith(".py") or any(_is_file(name, existing) for name in inputs):
        raise OSError(errno.EEXIST, "The dump would replace a source file")
    _replace(path, content, existing)


def _descriptor_named_by(path: str) -> int | None:
    """The 1 of `/dev/stdout`, for example. Opening it anew would empty the file that the shell appends to."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        folder = os.path.realpath(folder)
        path = os.path.join(folder, name)
        match = _DESCRIPTOR_PATH.fullmatch(path)
        if match and match["pid"] in (None, str(os.getpid())):
            return int(match["descriptor"])
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _write_to_descriptor(descriptor: int, content: bytes) -> None:
    # What the program has printed so far comes first.
    for printed in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            printed.flush()
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(content)


def _is_file(name: str, file: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(name), file)
    except (OSError, ValueError):
        return False


def _replace(path: str, content: bytes, existing: os.stat_result | None) -> None:
    target = os.path.realpath(path)
    # Not `tempfile`, whose files only their owner may read.
    temporary = os.path.join(os.path.dirname(target), f".graphview-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if existing is not None:
                _copy_permissions(existing, temporary)
            file.write(content)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _copy_permissions(existing: os.stat_result, path: str) -> None:
    # Only root may give a file away, but any member of its group may keep the group.
    for owner, group in ((-1, existing.st_gid), (existing.st_uid, -1)):
        with contextlib.suppress(AttributeError, OSError):
            os.chown(path, owner, group)
    os.chmod(path, stat.S_IMODE(existing.st_mode))
