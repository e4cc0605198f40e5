"""`python -m analysis.experiment SHARDS --seed 0 1 2 ...`"""

import json
from dataclasses import asdict

from analysis.experiment.options import Experiment
from collect import cli
from collect.console import next_command
from collect.errors import UserError


def main(experiment: Experiment) -> None:
    experiment.combinations()  # a bad value need not wait for torch
    from analysis import tables
    from analysis.compare import comparison
    from analysis.experiment.running import conduct

    groups, failed = conduct(experiment)
    if experiment.json:
        print(json.dumps(groups, indent=1, default=asdict))
    else:
        tables.show(comparison.tabulate(groups))
    if failed:
        others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        trial, cause = failed[0]
        raise UserError(f"the scores leave out {trial.folder}{others}, because {cause}")
    best = next(iter(groups.values()))[0].run
    next_command("analysis.report", best, *filter(None, [experiment.score_on]))


if __name__ == "__main__":
    cli.run(Experiment, main)
