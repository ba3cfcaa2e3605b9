"""A watched graph, and what is kept of one of its calls so that it can be run again."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Sequence

import torch

from ..randomness import RandomState
from ..replay import UNKNOWN, copy_of
from ..snapshot import Snapshot


class Role(Enum):
    FORWARD = auto()  # A graph of ATen ops, for training or inference.
    BACKWARD = auto()
    EAGER = auto()  # Dynamo's graph, under a backend that does not use AOTAutograd.
    AUTOGRAD = auto()  # The backward pass that autograd makes of such a graph.


class Exit(NamedTuple):
    """A way for a value to leave a graph: as an output, or in an input that the graph writes to."""

    position: int
    is_input: bool = False


@dataclass
class Watched:
    role: Role
    traced: Snapshot
    input_names: list[str]
    output_names: list[str]  # Of the outputs that are tested.
    written_inputs: set[int]
    random_devices: set[Any] | None  # None if the graph draws no random numbers.
    has_kernels: bool = False
    calls: int = 0
    failures: int = 0
    findings: int = 0
    is_stopped: bool = False
    # For each exit, the counts of NaN and infinity that were found to be harmless, in rising order.
    harmless_counts: dict[Exit, list[float]] = field(default_factory=dict)
    # For each exit that has held -inf, the node that made it.
    mask_makers: dict[Exit, str] = field(default_factory=dict)

    @property
    def makes_gradients(self) -> bool:
        return self.role in (Role.BACKWARD, Role.AUTOGRAD)

    def name_of(self, exit: Exit) -> str:
        if exit.is_input:
            return f"the changed input `{self.input_names[exit.position]}`"
        return self.output_names[exit.position]


class Call:
    """Holds the inputs themselves. Only those that the graph will change are copied."""

    def __init__(self, watched: Watched, step: int, inputs: Sequence[Any], forward: Call | None = None) -> None:
        self.watched = watched
        self.number = watched.calls
        self.step = step
        self.time = time.time()
        self.forward = forward
        self.inputs = list(inputs)
        for position, value in enumerate(inputs):
            if position in watched.written_inputs or type(value) is torch.Generator:
                self.inputs[position] = copy_of(value)
        self.random_state = None if watched.random_devices is None else RandomState(watched.random_devices)
        self.has_failed = False
        # A graph of ATen ops has both of these built in.
        self.is_grad_enabled = False
        self.autocast: dict[str, Any] = {}
        self._versions: list[int | None] = []

    def keep_for_backward(self) -> None:
        self._versions = [version_of(value) for value in self.inputs]

    def names_of_stale_inputs(self) -> list[str]:
        """The inputs that the program has changed between this call and its backward pass."""
        kept = zip(self.watched.input_names, self.inputs, self._versions)
        return [name for name, value, version in kept if version_of(value) != version]

    def known_inputs(self) -> list[Any]:
        return [value for value in self.inputs if value is not UNKNOWN]


def version_of(value: Any) -> int | None:
    """How often a tensor has been written to. One made in inference mode does not count."""
    return value._version if isinstance(value, torch.Tensor) and not value.is_inference() else None


def backward_will_run_again() -> bool:
    """Whether the backward pass under way has `retain_graph`."""
    return bool(torch._C._autograd._get_current_graph_task_keep_graph())
