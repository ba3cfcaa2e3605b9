"""Exceptions as events, each tied to the node that raised it where that is certain."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import traceback
from typing import Any, Iterator

from .._describe import sources
from .._describe.context import loaded
from .._describe.records import Event, Frame
from .guard import Guard
from .recorder import Recorder
from .stage import Place

# What is known of an exception is kept on it: it takes no weak reference, and a strong one would keep its tensors
# alive. The notes are plain data with a process id, since an exception may be pickled and raised elsewhere.
_REPORTED = "_graphview_reported"
_PLACE = "_graphview_place"


def watch_uncaught(guard: Guard) -> None:
    main_hook = sys.excepthook
    thread_hook = threading.excepthook

    def on_main_thread(kind: Any, error: BaseException, trace: Any) -> None:
        guard.run(_record_uncaught, error)
        main_hook(kind, error, trace)

    def on_other_thread(failure: Any) -> None:
        guard.run(_record_uncaught, failure.exc_value)
        thread_hook(failure)

    sys.excepthook = on_main_thread
    threading.excepthook = on_other_thread
    # The program may put its own hook in place of ours.
    atexit.register(lambda: guard.run(_record_uncaught, getattr(sys, "last_value", None)))


def note_generated_frame(recorder: Recorder, *_: Any) -> None:
    """GraphModule is about to raise the current exception again, without the frames of its generated code."""
    error = sys.exc_info()[1]
    place = None if error is None else _place_in_traceback(recorder, error)
    if place:
        vars(error)[_PLACE] = (os.getpid(), *place)


def record_compile_error(recorder: Recorder, _: None, error: BaseException, *__: Any) -> None:
    is_graph_break = isinstance(error, loaded("torch._dynamo.exc", "Unsupported") or ())
    if not is_graph_break:
        _record(recorder, error)


def _record_uncaught(recorder: Recorder, error: BaseException | None) -> None:
    if isinstance(error, Exception) and not any(_REPORTED in vars(cause) for cause in _wrapped_by_torch(error)):
        _record(recorder, error)


def _record(recorder: Recorder, error: BaseException) -> None:
    vars(error)[_REPORTED] = True
    place = next(filter(None, (_place(recorder, cause) for cause in _wrapped_by_torch(error))), None)
    stacks = [
        recorder.record_at(place).get("stack", []) if place else [],
        _frames(getattr(error, "real_stack", None) or []),  # This is the code that Dynamo was tracing.
        _frames(traceback.extract_tb(error.__traceback__)),
    ]
    frames = [frame for stack in stacks for frame in reversed(stack) if sources.is_users(frame["file"])]
    recorder.sources(frame["file"] for frame in frames)
    event = Event(kind="error", compile_id=_text(getattr(error, "compile_id", None)))
    if not _is_explained_below(error):
        event["reason"] = _reason(error)
    if frames:
        event.update({"file": frames[0]["file"], "line": frames[0]["line"]})
    if place:
        event.update({"compile_id": place.compile_id, "graph": place.graph, "node": place.name})
    event["detail"] = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    recorder.event(event)


def _place(recorder: Recorder, error: BaseException) -> Place | None:
    process, *place = vars(error).get(_PLACE, [None])
    return Place(*place) if process == os.getpid() else _place_in_traceback(recorder, error)


def _place_in_traceback(recorder: Recorder, error: BaseException) -> Place | None:
    """The innermost captured node that generated code or an Interpreter was running."""
    interpreter_file = loaded("torch.fx.interpreter", "__file__")
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        place = recorder.place_of_line(frame.f_code.co_filename, line)
        if frame.f_code.co_filename == interpreter_file and frame.f_code.co_name == "run":
            node = frame.f_locals.get("node")
            place = None if node is None else recorder.places.get(node)
        if place:
            return place
    return None


def _wrapped_by_torch(error: BaseException) -> Iterator[BaseException]:
    """The error, and the original one if Dynamo or Inductor wrapped it in a type of their own."""
    yield error
    inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    if isinstance(inner, BaseException) and type(error).__module__.startswith("torch."):
        yield inner


def _frames(summaries: Any) -> list[Frame]:
    return [{"file": summary.filename, "line": summary.lineno} for summary in summaries]


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _is_explained_below(error: BaseException) -> bool:
    """Dynamo gives the cause after the first line, and graphview takes it from the traceback as in a log."""
    return type(error).__module__ == "torch._dynamo.exc" and not hasattr(error, "inner_exception")


def _reason(error: BaseException) -> str:
    message = str(error).strip().partition("\n")[0]
    inner = getattr(error, "inner_exception", None)
    if isinstance(inner, BaseException) and message.endswith(":"):  # "backend='inductor' raised:"
        message = f"{message} {_reason(inner)}"
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
