"""How a graph computes during a comparison: in which precision, and with which random numbers."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from .stage_graph import is_random, may_be_random

aten = torch.ops.aten


class Precision(NamedTuple):
    is_float64: bool
    # Constants are moved by one rounding step, to learn how much their rounding matters.
    nudges_constants: bool = False
    # With a seed, the inputs are moved at random by a few rounding steps.
    input_seed: int | None = None


OWN = Precision(is_float64=False)
FLOAT64 = Precision(is_float64=True)
FLOAT64_NUDGED = Precision(is_float64=True, nudges_constants=True)


def widened_dtype(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def widened(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return widened_dtype(value)
    return value.to(widened_dtype(value.dtype)) if isinstance(value, torch.Tensor) else value


def nudged(tensor: Any, dtype: Any, steps: float, generator: Any) -> Any:
    """The tensor with each element moved at random, by up to so many rounding steps of `dtype`."""
    noise = torch.rand(tensor.shape, generator=generator, dtype=torch.float32, device="cpu") * 2 - 1
    change = tensor * (noise.to(tensor.device) * steps * torch.finfo(dtype).eps)
    # A mask at the end of the dtype's range must not overflow.
    return torch.where(tensor.abs() < torch.finfo(dtype).max / 2, tensor + change, tensor).to(tensor.dtype)


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Dynamo is paused already, and torch's own way to skip it would import it.
        return False

    def __enter__(self) -> Any:
        # Torch 2.8 shows a mode a higher-order op only if the op has a rule for that mode.
        if not hasattr(TorchDispatchMode, "supports_higher_order_operators"):
            for op in torch._ops._higher_order_ops.values():
                if type(self) not in op.python_key_table:
                    op.py_impl(type(self))(functools.partial(_show_to_mode, op))
        return super().__enter__()


def _show_to_mode(op: Any, mode: Any, /, *args: Any, **kwargs: Any) -> Any:
    return mode.__torch_dispatch__(op, (), args, kwargs)


class Observer(_Mode):
    """Hands the result of every op to a function."""

    def __init__(self, observe: Callable[[Any], None]) -> None:
        super().__init__()
        self._observe = observe

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        self._observe(result)
        return result


class Arithmetic(_Mode):
    """Under this mode every stage draws the same random numbers, whatever its order, layout and dtype."""

    def __init__(self, precision: Precision) -> None:
        super().__init__()
        self._precision = precision

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._call(op, args, kwargs or {})

    def _call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = op.name()
        if name == "run_and_save_rng_state":
            return torch.zeros_like(torch.get_rng_state()), self._call(args[0], args[1:], kwargs)
        if name == "run_with_rng_state":
            return self._call(args[1], args[2:], kwargs)
        if self._precision.nudges_constants and op is aten.full.default:
            args = (args[0], _nudged_constant(args[1], kwargs.get("dtype")), *args[2:])
        if self._precision.is_float64:
            if op is aten.view.dtype:
                raise TypeError("the graph reads the bits of a tensor as another dtype")
            args, kwargs = tree_map(widened, (args, kwargs))
        if may_be_random(op):
            _reset_generators()
        result = _draw(op, args, kwargs) if is_random(op) else op(*args, **kwargs)
        if "empty" in name and isinstance(result, torch.Tensor):
            result.fill_(math.nan if result.is_floating_point() else 0)
        return tree_map(widened, result) if self._precision.is_float64 else result


def _nudged_constant(value: Any, dtype: Any) -> Any:
    if dtype is None or not dtype.is_floating_point or abs(value) == 1:
        return value
    return value * (1 - torch.finfo(dtype).eps)


def _reset_generators() -> None:
    # Not `torch.manual_seed`, which would also seed devices that the program has yet to use.
    for generator in _default_generators():
        generator.manual_seed(0)


def _draw(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    family = op.name().partition("::")[2].partition(".")[0]
    given = {argument.name: argument.default_value for argument in op._schema.arguments}
    given.update(zip(list(given), args), **kwargs)
    if family == "native_dropout":
        return _dropout(given["input"], given["p"], given["train"])
    # The caller restores the default generators, but not one of the program's own.
    result = op(*args, **{key: None if key == "generator" else value for key, value in kwargs.items()})
    if family in ("bernoulli", "bernoulli_"):
        chance = given["p"] if "p" in given else given["self"]
        result.copy_(_fixed(torch.rand, result) < chance)
    elif family in ("rand", "rand_like", "uniform", "uniform_"):
        low = given.get("from", 0.0)
        high = given.get("to", 1.0)
        result.copy_(low + (high - low) * _fixed(torch.rand, result))
    elif family in ("randn", "randn_like", "normal", "normal_", "normal_functional"):
        result.copy_(given.get("mean", 0.0) + given.get("std", 1.0) * _fixed(torch.randn, result))
    return result


def _dropout(tensor: Any, chance: float, is_training: bool | None) -> tuple[Any, Any]:
    kept = torch.ones_like(tensor, dtype=torch.bool)
    if is_training is False:
        return tensor.clone(), kept
    kept.copy_(_fixed(torch.rand, tensor) < 1 - chance)
    scale = 0.0 if chance == 1 else 1 / (1 - chance)
    return tensor * kept * scale, kept


def _fixed(distribution: Callable[..., Any], like: Any) -> Any:
    """Random numbers that depend only on the number of elements."""
    generator = torch.Generator().manual_seed(like.numel())
    numbers = distribution(like.shape, generator=generator, dtype=torch.float32, device="cpu").to(like.device)
    return numbers.to(torch.float64) if like.dtype == torch.float64 else numbers


def _default_generators() -> list[Any]:
    generators = [torch.default_generator]
    for backend in (torch.cuda, torch.xpu):
        if backend.is_initialized():
            generators.extend(backend.default_generators)
    if torch.backends.mps.is_available():
        generators.append(torch.mps._get_default_mps_generator())
    return generators


def generator_states() -> list[tuple[Any, Any]]:
    return [(generator, generator.get_state()) for generator in _default_generators()]


def restore_generators(states: list[tuple[Any, Any]]) -> None:
    for generator, state in states:
        generator.set_state(state)
