"""Would decoded Breakout frames pass for the game? `python benchmarks/sharpness.py RUN [SHARDS]`"""

import json
from typing import TYPE_CHECKING

import numpy as np

from analysis.measures.pixels import VISIBLE, Pictures, difference
from analysis.options import Sampled
from collect import cli
from collect.errors import require

if TYPE_CHECKING:
    import learner

BRICKS = np.s_[:, 57:93, 8:152]  # 6 rows of 18, each 6 by 8 pixels
SCORE, LIVES = np.s_[:, 5:15, 36:80], np.s_[:, 5:15, 100:112]
BALL = 8  # pixels; where it crosses a brick's place is not the brick's business
INK = 71  # half the digits' grey


def sharpness(model: "learner.Model", frames: Pictures) -> dict[str, float]:
    """The share of bricks that are right, and of frames whose lives and score digits are.

    A brick, there or gone, is right if all its pixels but a ball's worth have the real colour.
    Digits are right if every pixel is on the same side of half brightness as in the real frame.
    """
    decoded = model.decode(model.encode(frames))
    wrong = difference(decoded[BRICKS], frames[BRICKS]) > VISIBLE
    bricks = wrong.reshape(-1, 6, 6, 18, 8).sum((2, 4)) <= BALL
    lives, score = (
        ((decoded[box].mean(-1) > INK) == (frames[box].mean(-1) > INK)).all((1, 2))
        for box in (LIVES, SCORE)
    )
    return {"bricks": bricks.mean(), "lives": lives.mean(), "score": score.mean()}


def main(options: Sampled) -> None:
    from analysis.study import Study

    study = Study.of(options.run, options.shards, options.frames)
    require(study.episodes.attrs.get("game") == "breakout", f"{options.run} is not a Breakout run.")
    print(json.dumps(sharpness(study.model, study.frames[study.score])))


if __name__ == "__main__":
    cli.run(Sampled, main)
