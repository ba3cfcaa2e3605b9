"""The barrier between torch and the capture: no fault crosses it."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

from ._context import loaded
from ._recorder import Recorder


class Guard:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._start_recorder()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_recorder)

    def _start_recorder(self) -> None:
        self._recorder = Recorder(self._folder)

    def run(self, action: Callable[..., None], *args: Any) -> None:
        """Call `action(recorder, *args)`, noting a fault in place of raising it."""
        recorder = self._recorder
        # Below a compiled function, Dynamo would take whatever the action calls for more code to compile.
        set_eval_frame = getattr(getattr(loaded("torch._C", "_dynamo"), "eval_frame", None), "set_eval_frame", None)
        callback = set_eval_frame(None) if set_eval_frame else None
        try:
            with recorder.lock:
                action(recorder, *args)
        except Exception as error:  # noqa: BLE001
            recorder.journal.fault(f"{action.__name__.strip('_')}: {type(error).__name__}: {error}")
        finally:
            if set_eval_frame:
                set_eval_frame(callback)

    def after(self, owner: Any, name: str, action: Callable[..., None]) -> None:
        """Have each call of `owner.name` that returns run `action(recorder, result, *its positional arguments)`."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def observed(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            self.run(action, result, *args)
            return result

        is_static = isinstance(vars(owner).get(name), staticmethod)
        setattr(owner, name, staticmethod(observed) if is_static else observed)
