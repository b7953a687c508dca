"""The examples run as they stand, and their own assertions hold."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(("name", "words"), [("localize_boxes", "over union"), ("side_chains", "optimal")])
def test_an_example_runs(name, words, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
    assert words in capsys.readouterr().out
