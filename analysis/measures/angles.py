"""Comparing variables as points on a circle."""

from dataclasses import dataclass

import numpy as np

from analysis.measures.variables import TURN, Variables, standardise, varies

# A line is wound onto the circle in steps of 1/32 turn; coarser ones cost a perfect unit its 1.000.
WINDING_STEP, WINDINGS = TURN / 32, 36
CACHED = 8  # lines that are wound at a time; more leave the processor's cache
OUTLIERS = 0.002  # This share at either end of a line does not count towards its length.
USUAL_PERIODS = (TURN, 360.0, 1.0, np.pi, 180.0)
MOST_OF_A_TURN = 0.6  # A factor that spans less of a period shows no sign of going round.


@dataclass
class Angle:
    """How a unit lies on a circular factor. Errors are in degrees of the factor's turn."""

    period: float
    median_error: float
    error_95: float


def circular_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(a's columns, b's columns), for complex points: negative where they turn opposite ways.

    It is the modulus of the correlation of complex numbers. That ignores any offset, needs no mean
    direction, which evenly spread angles lack, and becomes Pearson's r on a short arc.
    """
    a, b = standardise(a).T / len(a), standardise(b)
    return _signed(a @ b.conj(), a @ b)


def wound_correlation(lines: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`circular_correlation` with each line wound as tightly as suits it, and that winding."""
    steps, points = wound(lines, 1).T, standardise(points)
    against = np.hstack([np.ones((len(points), 1)), points.conj(), points]) / len(points)
    moments = np.empty((WINDINGS, len(steps), against.shape[1]), complex)
    for first in range(0, len(steps), CACHED):
        step = np.ascontiguousarray(steps[first : first + CACHED])
        turned = step.copy()
        for moment in moments:
            moment[first : first + CACHED] = turned @ against
            turned *= step
    variance = 1 - abs(moments[..., :1]) ** 2  # of points on the unit circle
    live = variance > 1e-9
    r = _signed(*np.split(moments[..., 1:], 2, axis=2)) * live / np.sqrt(variance.clip(min=1e-9))
    best = abs(r).argmax(0)
    return np.take_along_axis(r, best[None], 0)[0], best + 1


def wound(lines: np.ndarray, winding: int) -> np.ndarray:
    """Each column as points on the circle, of which it covers `winding` steps."""
    values = standardise(lines)
    length = np.ptp(np.quantile(values, [OUTLIERS, 1 - OUTLIERS], axis=0), axis=0)
    length = np.where(length > 0, length, np.ptp(values, axis=0))
    return np.exp(1j * WINDING_STEP * winding * values / np.where(length > 0, length, 1))


def aligned(unit: Variables, target: Variables) -> tuple[np.ndarray, np.ndarray]:
    """Two columns as points on the circle, with the unit turned and mirrored onto the target."""
    if unit.circular[0] and target.circular[0]:
        a, b = unit.points(), target.points()
    elif unit.circular[0]:
        a = unit.points()
        b = wound(target.values, wound_correlation(target.values, a)[1].item())
    else:
        b = target.points()
        a = wound(unit.values, wound_correlation(unit.values, b)[1].item())
    a = a if circular_correlation(a, b).item() >= 0 else a.conj()
    return a[:, 0] * np.exp(1j * np.angle(np.vdot(a, b))), b[:, 0]


def describe(unit: Variables, target: Variables) -> Angle:
    """The errors that are left of a circular `target` after the best offset and direction."""
    a, b = aligned(unit, target)
    median, most = np.quantile(abs(np.angle(a / b, deg=True)), [0.5, 0.95])
    return Angle(float(target.periods[0]), float(median), float(most))


def likeliest_period(angles: Variables, values: np.ndarray) -> tuple[float, float]:
    """The period under which an angle unit follows `values` best, and the |r| that it reaches."""
    rows = np.isfinite(values)
    if not (angles.width and varies(values)):
        return 0.0, 0.0
    levels = np.unique(values[rows])
    own = np.ptp(levels) * len(levels) / (len(levels) - 1)  # a grid stops a step short of a turn
    periods = np.array([p for p in USUAL_PERIODS if own >= MOST_OF_A_TURN * p] + [own])
    candidates = np.exp(1j * TURN * (values[rows, None] - levels[0]) / periods)
    r = abs(circular_correlation(angles[rows].points(), candidates)).max(0)
    best = r.round(3).argmax()  # of equals, a usual period
    return float(periods[best]), float(r[best])


def _signed(same: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    """The larger modulus of the correlations for either direction."""
    return np.where(abs(same) >= abs(opposite), abs(same), -abs(opposite))
