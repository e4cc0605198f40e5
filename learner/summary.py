"""What a run found, in a few lines that need no labels."""

import numpy as np
from numpy.typing import NDArray

from learner.model import Model, opened
from learner.pairs import Pairs

PAIRS = 1024
BYTES = 2**28  # of frames; large ones make the sample smaller
BATCH = 64
BLANK = 0.9  # of the average frame's error, which beats repeating wherever things jump
NAMED = 8  # units whose rates are printed


def changed_errors(predicted: NDArray, previous: NDArray, current: NDArray) -> NDArray:
    """(pairs, 2): the squared error on changed pixels of `predicted` and of `previous`."""
    differs = previous != current
    changed = np.flatnonzero(differs[..., 0] | differs[..., 1] | differs[..., 2])
    pair, truth = changed // current[0, ..., 0].size, current.reshape(-1, 3)[changed].astype(int)
    squares = (((p.reshape(-1, 3)[changed] - truth) ** 2).sum(1) for p in (predicted, previous))
    return np.column_stack([np.bincount(pair, s, len(current)) for s in squares])


def summarise(model: Model, held_out: Pairs) -> str:
    count = max(8, min(PAIRS, BYTES // (6 * model.size[0] * model.size[1])))
    frames, _ = held_out.sample(count, model.size)
    codes = model.encode(frames)
    mixed, taken = model.mix(codes[::2], codes[1::2])
    errors, blank = np.zeros(2), 0.0
    average = frames.mean(axis=0, dtype=np.float32).round().astype(np.uint8)
    for first in range(0, len(mixed) if model.decodes else 0, BATCH):
        some = frames[2 * first : 2 * (first + BATCH)]
        predicted = model.decode(mixed[first : first + BATCH])
        errors += changed_errors(predicted, some[::2], some[1::2]).sum(axis=0)
        same = np.broadcast_to(average, predicted.shape)
        blank += changed_errors(same, some[::2], some[1::2])[:, 0].sum()

    kinds = [name.split()[0] for name in model.unit_names]
    counts = ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
    lines = [f"The code has {model.units} units: {counts}."]
    if model.heads:
        # A head that must open something takes a still unit, which is no finding.
        rates = (opened(taken, model.units) & model.changed(codes[::2], codes[1::2])).mean(axis=0)
        busiest = [unit for unit in np.argsort(-rates, kind="stable") if rates[unit]]
        named = [f"{model.unit_names[unit]} in {rates[unit]:.1%}" for unit in busiest[:NAMED]]
        more = f", and {len(busiest) - NAMED} rarer ones" if len(busiest) > NAMED else ""
        lines.append(
            f"In {len(mixed):,} held-out pairs the gate opens for a change of "
            f"{', '.join(named) or 'no unit'}{more}."
        )
    if errors[1]:
        ratio = errors[0] / errors[1]
        lines.append(f"The prediction's error is {ratio:.2f} times that of repeating the frame.")
        if ratio >= 1:
            lines.append(f"That is no better, so the fit failed. {_advice(model)}")
        elif errors[0] > BLANK * blank:
            lines.append(f"The average frame does as well, so the fit failed. {_advice(model)}")
    return "\n".join(lines)


def _advice(model: Model) -> str:
    other = "scene" if model.run.settings["network"] == "gated" else "gated"
    return (
        f"Try --preset {other}, more episodes or more --steps; for a video whose frames barely "
        "differ, collect it again with a larger --stride, or --crop it to what moves."
    )
