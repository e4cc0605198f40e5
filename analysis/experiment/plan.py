"""From combinations of options to distinct runs. All that can be refused is refused here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis import measures, outputs
from analysis.experiment.options import Experiment
from analysis.inputs.episodes import Episodes
from analysis.study import FEWEST_FRAMES
from collect.console import stderr
from collect.errors import UserError, require
from collect.shards import Shard, open_folder
from learner.defaults import choose_preset
from learner.options import Choices, default_name, flag
from learner.pairs import Pairs
from learner.runs import checkpoints
from learner.runs.folder import WEIGHTS, Run, hold_out
from learner.settings import Settings


@dataclass
class Trial:
    """One run of an experiment."""

    choices: Choices
    settings: Settings
    unused: list[str]
    """Options of the experiment that this run has no use for."""
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / WEIGHTS).exists()


def plan(experiment: Experiment) -> list[Trial]:
    if experiment.plot:
        outputs.check("--plot", experiment.plot, *outputs.STILLS)
    combinations, shards = experiment.combinations(), open_folder(experiment.shards)
    pairs = Pairs(shards, hold_out(shards), seed=0)
    _require_scorable(experiment, shards, pairs)
    if any(choices.preset == "auto" for choices in combinations):
        preset, reason = choose_preset(pairs)
        stderr.print(f"Using --preset {preset}: {reason}.")
        combinations = [
            replace(c, preset=preset) if c.preset == "auto" else c for c in combinations
        ]

    trials: dict[Settings, Trial] = {}
    used: set[tuple[str, object]] = set()
    left_out: dict[tuple[str, object], UserError] = {}
    for choices in combinations:
        kept, settings, refusals = _without_unused(choices, pairs.source)
        used |= kept.given.items()
        left_out |= {(name, choices.given[name]): error for name, error in refusals.items()}
        name = default_name(experiment.shards.resolve().name, settings, pairs.source)
        trials.setdefault(settings, Trial(kept, settings, list(refusals), experiment.out / name))
    for choice, error in left_out.items():
        if choice not in used:
            raise error
    for trial in trials.values():
        if trial.finished or checkpoints.paths(trial.folder):
            Run(trial.folder).require_same(trial.settings, shards)
    _say_what_merged(list(trials.values()), len(combinations))
    return list(trials.values())


def _without_unused(
    choices: Choices, source: str
) -> tuple[Choices, Settings, dict[str, UserError]]:
    """Leave out each option that learner.train tells its user to leave out."""
    refusals: dict[str, UserError] = {}
    choices = replace(choices)
    while True:
        try:
            return choices, choices.settings(choices.preset, source), refusals
        except UserError as error:
            words = str(error).replace(";", " ").replace(".", " ").split()
            named = [name for name in choices.given if flag(name) in words]
            if "leave" not in words or not named:
                given = [f"{flag(name)} {value}" for name, value in choices.given.items()]
                line = " ".join([f"--preset {choices.preset}", *given])
                raise UserError(f"with {line}, {error}") from error
            refusals[named[0]] = error
            setattr(choices, named[0], None)


def _say_what_merged(trials: list[Trial], combinations: int) -> None:
    for name, count in Counter(name for trial in trials for name in trial.unused).items():
        example = next(trial.folder.name for trial in trials if name in trial.unused)
        others = f" and {count - 1} more" if count > 1 else ""
        stderr.print(f"{flag(name)} has no use in {example}{others}, and is left out there.")
    if len(trials) < combinations:
        stderr.print(f"Of {combinations} combinations, {len(trials)} differ. Each is run once.")


def _require_scorable(experiment: Experiment, shards: Sequence[Shard], pairs: Pairs) -> None:
    """What scoring would refuse, after the first run has been trained."""
    frames, folder = experiment.frames, experiment.score_on or experiment.shards
    require(frames >= FEWEST_FRAMES, f"--frames is {frames}; give at least {FEWEST_FRAMES}.")
    if experiment.score_on:
        scored = [(shard, episode) for shard in open_folder(folder) for episode in shard.episodes]
    else:
        scored = [
            (s, episode) for s in shards for episode in s.episodes if episode in pairs.held_out
        ]
    episodes = Episodes(scored)
    require(
        episodes.size == pairs.size,
        f"{folder} has frames of {episodes.size} and {experiment.shards} of {pairs.size}; "
        "give --score-on shards of the same source.",
    )
    varying = zip(episodes.names, measures.varies(episodes.factors), strict=True)
    known = [name for name, varies in varying if varies]
    require(known, f"{folder} has no factor that varies; give labelled shards to --score-on.")
    for name in experiment.factors:
        require(name in known, f"--factors names {name}; choose among {', '.join(known)}.")
