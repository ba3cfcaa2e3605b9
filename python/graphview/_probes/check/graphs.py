"""Comparing one graph with another. In float64 rounding is out of the way, so that a tiny fault shows."""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple

from .arithmetic import FLOAT64, FLOAT64_NUDGED, OWN, Precision
from .differences import FLOAT64_TOLERANCE, differs, distance, largest_scale, scale_of
from .report import one_line
from .running import Slot

Run = Callable[[Precision], Dict[Slot, Any]]

# A result that is zero in exact arithmetic is rounding noise, at most this share of the largest value around it.
_NOISE_FLOOR = 1e-11
_ROUNDING_STEPS = 30
_FINEST_OWN_TOLERANCE = 1e-3


class Mismatch(NamedTuple):
    slot: Slot
    expected: Any
    actual: Any


class Comparison(NamedTuple):
    mismatch: Mismatch | None
    precision: Precision
    tolerance: float
    # Why float64 was of no use, if it was not.
    limit: str | None = None

    @property
    def method(self) -> str:
        return f"in {'float64' if self.precision.is_float64 else 'their own dtypes'}, to {self.tolerance:.0e}"

    @property
    def fingerprint_tolerance(self) -> float:
        """A fault may grow on its way to a result, so it is looked for with a finer tolerance."""
        return self.tolerance / 5


def compare(before: Run, after: Run, epsilon_before: float, epsilon_after: Callable[[], float]) -> Comparison:
    """The epsilons are those of each graph's narrowest dtype. The later one is known once that graph has run."""
    try:
        expected = before(FLOAT64)
        actual = after(FLOAT64)
    except Exception as error:  # noqa: BLE001 - some ops and devices have no float64
        return _compare_as_they_are(before, after, epsilon_before, f"float64 failed ({one_line(error)})")
    mismatches = find_mismatches(expected, actual, FLOAT64_TOLERANCE)
    if mismatches:
        mismatches = _beyond_rounded_constants(mismatches, after(FLOAT64_NUDGED))
    if mismatches:
        mismatches = _seen_in_own_precision(mismatches, before(OWN), after(OWN), epsilon_before)
        if not mismatches:
            return _compare_as_they_are(before, after, epsilon_before, "the graph computes otherwise in float64")
        return Comparison(mismatches[0], FLOAT64, FLOAT64_TOLERANCE)
    # Float64 hides a cast to a narrower type.
    if epsilon_after() > epsilon_before:
        narrowed = _compare_as_they_are(before, after, epsilon_before, None)
        if narrowed.mismatch:
            return narrowed
    return Comparison(None, FLOAT64, FLOAT64_TOLERANCE)


def find_mismatches(expected: dict[Slot, Any], actual: dict[Slot, Any], tolerance: float) -> list[Mismatch]:
    floor = _NOISE_FLOOR * largest_scale(expected.values())
    pairs = (Mismatch(slot, value, actual[slot]) for slot, value in expected.items() if slot in actual)
    return [pair for pair in pairs if differs(pair.expected, pair.actual, tolerance, floor)]


def _compare_as_they_are(before: Run, after: Run, epsilon: float, limit: str | None) -> Comparison:
    tolerance = _ROUNDING_STEPS * epsilon
    if limit is not None:
        tolerance = max(tolerance, _FINEST_OWN_TOLERANCE)
    expected = before(OWN)
    actual = after(OWN)
    # Rounding can tip single elements over a threshold, so only the tensor as a whole counts.
    floor = epsilon * largest_scale(expected.values())
    for mismatch in find_mismatches(expected, actual, tolerance):
        if distance(mismatch.expected, mismatch.actual) > tolerance * scale_of(mismatch.expected) + floor:
            return Comparison(mismatch, OWN, tolerance, limit)
    return Comparison(None, OWN, tolerance, limit)


def _beyond_rounded_constants(mismatches: list[Mismatch], nudged: dict[Slot, Any]) -> list[Mismatch]:
    """Constant folding rounds a constant to the graph's own dtype, which is no fault."""
    return [
        mismatch
        for mismatch in mismatches
        if distance(mismatch.expected, mismatch.actual) > 4 * distance(mismatch.actual, nudged[mismatch.slot])
    ]


def _seen_in_own_precision(
    mismatches: list[Mismatch], expected: dict[Slot, Any], actual: dict[Slot, Any], epsilon: float
) -> list[Mismatch]:
    """A difference that is large enough to show in the graph's own dtypes, and does not, comes from float64."""
    seen = []
    for mismatch in mismatches:
        own_distance = distance(expected[mismatch.slot], actual[mismatch.slot])
        rounding = epsilon * scale_of(mismatch.expected)
        if distance(mismatch.expected, mismatch.actual) <= 10 * (own_distance + rounding):
            seen.append(mismatch)
    return seen
