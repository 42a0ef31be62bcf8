import json
import shlex

import numpy as np
import pandas as pd
import pytest

import jeffreys as jf
from jeffreys.cli import main


class Terminal:
    """Runs commands in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, line):
        status = 0
        try:
            main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *self._capsys.readouterr()

    def text(self, line):
        status, out, err = self.run(line)
        assert status == 0, err
        return out

    def json(self, line):
        return json.loads(self.text(line + " --json"), parse_constant=pytest.fail)

    def error(self, line):
        status, out, err = self.run(line)
        assert (status in (1, 2), out, err.count("\n")) == (True, "", 1), (out, err)
        assert "unexpected" not in err
        return err


@pytest.fixture
def terminal(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(capsys)


@pytest.fixture
def data(terminal):
    """The frame in data.csv, which has the columns that the examples in the help use."""
    rng, n = np.random.default_rng(3), 48
    frame = pd.DataFrame(
        {
            "id": range(1, n + 1),
            "arm": ["drug", "placebo"] * 24,
            "dose": np.repeat([1, 2, 3], 16),
            "site": rng.choice(list("ABCD"), n),
            "age": rng.integers(20, 70, n),
            "before": rng.normal(50, 8, n).round(1),
            "improved": rng.choice(["yes", "no"], n),
            "visits": rng.poisson(3, n),
        }
    )
    frame["after"] = (frame["before"] + rng.normal(2, 4, n)).round(1)
    frame["score"] = (100 + 6 * frame["arm"].eq("drug") + 3 * frame["dose"] + rng.normal(0, 8, n)).round(2)
    frame.loc[5, "score"] = np.nan
    frame.to_csv("data.csv", index=False)
    studies = jf.datasets.power_pose().assign(n=[94, 108, 200, 200, 200, 269], lab=[*"aabbcc"])
    studies.assign(r=(studies.d / 2).round(2), age=[20, 31, 25, 22, 40, 28]).to_csv(
        "studies.csv", index=False
    )
    return frame
