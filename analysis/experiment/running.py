"""Training and scoring an experiment's runs side by side."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import joblib
import psutil
import torch
from threadpoolctl import threadpool_limits

import learner
from analysis import figures
from analysis.compare import comparison
from analysis.compare.comparison import Groups, Result
from analysis.experiment.options import Experiment
from analysis.experiment.plan import Trial, plan
from analysis.study import Study
from collect.console import stderr
from collect.errors import UserError, require
from collect.workers import results
from learner import devices

RUN_BYTES = 3_600_000_000  # the most that a gated run takes; if too many run, a worker is killed
# A container's limit, under cgroup v2 and v1. psutil reports the host's memory.
MEMORY_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
# The threads of a Dask worker would share torch's random generator, and a seed would mean nothing.
ONE_AT_A_TIME = threading.Lock()


def conduct(experiment: Experiment) -> tuple[Groups, list[tuple[Trial, str]]]:
    """The scores of the runs, grouped over seeds, and the runs that failed, each with the cause."""
    trials = plan(experiment)
    workers = 1 if experiment.scheduler else min(_local_workers(experiment), len(trials))
    done = sum(trial.finished for trial in trials)
    where = f"on {experiment.scheduler}" if experiment.scheduler else f"{workers} at a time"
    stderr.print(f"{done} of {len(trials)} runs are trained already. Working {where}.")

    work = partial(_attempt, experiment, Path.cwd(), workers > 1)
    outcomes: dict[Path, Result | str] = {}
    with closing(results(work, trials, workers, experiment.scheduler)) as finishing:
        for folder, outcome in finishing:
            outcomes[folder] = outcome
            failure = f" failed: {outcome}" if isinstance(outcome, str) else ""
            stderr.print(f"{len(outcomes)}/{len(trials)} {folder}{failure}")

    failed = [(t, cause) for t in trials if isinstance(cause := outcomes[t.folder], str)]
    scored = [(t, result) for t in trials if isinstance(result := outcomes[t.folder], Result)]
    require(scored, f"every run failed: {failed and failed[0][1]}")
    groups = _group(scored)
    if experiment.plot:
        figures.save(comparison.plot(groups), experiment.plot, "--plot")
    return groups, failed


def _group(scored: list[tuple[Trial, Result]]) -> Groups:
    """As analysis.compare does, but no group is named after an option that it has no use for."""
    whole = {result.run: result for _, result in scored}
    telling = [
        replace(result, settings={k: v for k, v in result.settings.items() if k not in t.unused})
        for t, result in scored
    ]
    groups = comparison.group(telling)
    return {name: [whole[result.run] for result in group] for name, group in groups.items()}


def _local_workers(experiment: Experiment) -> int:
    on_gpu = devices.find_device(experiment.device).type != "cpu"
    return experiment.workers or (1 if on_gpu else runs_that_fit())


def runs_that_fit() -> int:
    """One for each core, if there is memory for that many."""
    memory = psutil.virtual_memory().available
    for path in MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            memory = min(memory, int(Path(path).read_text()))
    return max(1, min(joblib.cpu_count(), memory // RUN_BYTES))


def _attempt(
    experiment: Experiment, here: Path, quiet: bool, trial: Trial
) -> tuple[Path, Result | str]:
    """A run's scores, or why it failed: a learning rate that diverges must not stop the others."""
    stderr.quiet |= quiet  # the progress bars of several workers would overwrite each other
    # A Dask worker has a current folder of its own.
    shards, score_on = here / experiment.shards, experiment.score_on and here / experiment.score_on
    try:
        with ONE_AT_A_TIME, _one_thread():
            model = learner.fit(
                shards, out=here / trial.folder, device=experiment.device, **asdict(trial.choices)
            )
            study = Study.of(model, score_on, experiment.frames)
            result = comparison.score(study, experiment.factors, experiment.published)
    except UserError as error:
        return trial.folder, str(error)
    return trial.folder, replace(result, run=str(trial.folder))


@contextmanager
def _one_thread() -> Iterator[None]:
    """Even for a single worker: sums round differently on more threads, and the table would too."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(before)
