"""What every command shares: its mistakes, its workers, and the command that it prints."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest

from collect.console import command_line
from collect.workers import results


@pytest.mark.parametrize("colours", [False, True])
@pytest.mark.parametrize(
    "line, sentence",
    [
        ("collect.shapes --world frames", "--world takes {sprites,room}; see --help."),
        ("collect.balls --seed --frames 3", "--seed takes INT; see --help."),
        ("collect.balls --seed x --subst", "--subst is not an option here; did you mean --subset?"),
        ("collect.gym --size 8", "ENV-ID is missing; see --help."),
    ],
)
def test_a_mistake_is_the_same_sentence_in_a_terminal(
    refusal, monkeypatch, colours, line, sentence
):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: colours, raising=False)
    assert refusal(*line.split()) == f"error: {sentence}"


@pytest.mark.parametrize(
    "platform, quoted",
    [("win32", r'runs\a "my runs\b" R^&D'), ("linux", r"'runs\a' 'my runs\b' 'R&D'")],
)
def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch, platform, quoted):
    monkeypatch.setattr(sys, "platform", platform)
    line = command_line("analysis.compare", PureWindowsPath("runs/a"), r"my runs\b", "R&D")
    assert line == f"python -m analysis.compare {quoted}"


def test_workers_take_any_items_and_start_from_any_thread():
    with ThreadPoolExecutor() as threads:
        done = threads.submit(sorted, results(repr, [None, (1, "a"), 2.5], 2, None)).result()
    assert done == ["(1, 'a')", "2.5", "None"]
    with pytest.raises(ValueError, match="'x'"):
        list(results(int, ["1", "x"], 2, None))
