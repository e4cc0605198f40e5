from dataclasses import replace

from analysis.compare import comparison
from analysis.compare.comparison import Result


def result(preset, seed, r, beta=1):
    scores = dict.fromkeys(["mcc", "mig", "sap", "disentanglement", "seconds"], r)
    settings = {"preset": preset, "seed": seed, "beta": beta}
    return Result("run", settings, scores | {"unexplained": 1 - r * r}, {"paddle_x": r})


def test_runs_are_grouped_over_seeds_and_named_by_what_differs():
    groups = comparison.group(
        [
            result("vae", 0, 0.5),
            result("ours", 0, 0.9),
            result("vae", 0, 0.6, 4),
            result("ours", 1, 1),
        ]
    )
    overall, matched = comparison.tabulate(groups)
    assert [row[:2] for row in overall.rows] == [
        ["ours", "0, 1"],
        ["vae beta=4", "0"],
        ["vae beta=1", "0"],
    ]
    assert [row[1] for row in matched.rows] == ["0.950 ± 0.071", "0.600", "0.500"]
    assert [len(line.get_xdata()) for line in comparison.plot(groups).axes[0].lines] == [2, 1, 1]


def test_runs_on_different_data_are_not_seeds_of_one_model():
    runs = [replace(result("ours", seed, 0.9), data=data) for seed, data in enumerate("aab")]
    sizes = {name: len(results) for name, results in comparison.group(runs).items()}
    assert sizes == {"ours data=a": 2, "ours data=b": 1}


def test_a_perfect_model_leaves_nothing_unexplained(toy):
    scored = comparison.score(toy())
    assert list(scored.r) == ["paddle_x", "ball_x", "ball_y", "lives"]  # not the constant one
    assert scored.scores["unexplained"] < 1e-9 and scored.scores["mig"] > 0.8
