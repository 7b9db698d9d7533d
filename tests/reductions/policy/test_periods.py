"""An evaluation by period."""

import json

import numpy as np
import pandas as pd
import pytest
from shell import answer, run

import reductions as rd

rng = np.random.default_rng(0)
DAY = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=2400), "D")
X, ACTION = pd.DataFrame({"x": rng.random(2400)}), rng.choice(["a", "b"], 2400)
REWARD = 1 * (rng.random(2400) < np.where((ACTION == "a") == (DAY.month == 1), 0.8, 0.2))
Y = rd.feedback(ACTION, REWARD, 0.5, time=DAY)


def test_a_change_that_the_average_hides_is_shown():
    result = rd.evaluate("a", X, Y, baseline="b", periods="month")
    assert result.value == pytest.approx(0.51, abs=0.03)
    assert "averages over the whole log" in str(result)
    for period, name, lift in zip(result.periods, ["2024-01", "2024-02"], [0.6, -0.6], strict=True):
        assert (period.name, period.rows) == (name, np.sum(DAY.strftime("%Y-%m") == name))
        assert period.lift_over_baseline.interval[0] < lift < period.lift_over_baseline.interval[1]
        assert name in str(result)
    assert json.loads(json.dumps(result.to_dict()))["periods"][1]["rows"] == period.rows


@pytest.mark.parametrize(
    ("y", "periods", "name", "rows"),
    [
        (Y, "week", "week of 2024-01-08", (DAY >= "2024-01-08") & (DAY < "2024-01-15")),
        (Y, 2, "2024-02-01 to 2024-02-29", DAY.month == 2),
        (
            Y[["action", "reward", "propensity"]],
            3,
            "rows 801 to 1,600",
            np.arange(2400) // 800 == 1,
        ),
    ],
)
def test_a_period_is_the_evaluation_of_its_rows(y, periods, name, rows):
    period = rd.evaluate("a", X, y, periods=periods).periods[1]
    alone = rd.evaluate("a", X[rows], y[rows])
    assert (period.name, period.rows) == (name, alone.rows)
    assert period.policy.interval == pytest.approx(alone.interval, abs=1e-3)
    assert period.lift.interval == pytest.approx(alone.lift.interval, abs=1e-3)


@pytest.mark.slow
def test_partitions_give_the_same_periods():
    parts = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=3)
    y = Y[["action", "reward", "propensity"]]
    whole, cut = (rd.evaluate("a", each, y, "ips", periods=2).periods for each in (X, parts))
    assert [p.policy.interval for p in cut] == [pytest.approx(p.policy.interval) for p in whole]


@pytest.mark.slow
def test_the_shell_reads_the_time_of_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = X.assign(offer=ACTION, won=REWARD, day=DAY)
    log[:400].to_csv("old.csv", index=False)
    log[400:].to_csv("new.csv", index=False)
    run(
        "train old.csv --action offer --reward won --propensity 0.5 --time day --learner ridge -o m"
    )
    periods = answer("evaluate m new.csv --periods month")["periods"]
    assert [period["name"] for period in periods] == ["2024-01", "2024-02"]
    assert "one of ['day'" in run("evaluate m new.csv --periods fortnight", 2).output


def test_a_calendar_needs_dates():
    with pytest.raises(rd.InputError, match="needs each row's date"):
        rd.evaluate("a", None, rd.feedback(ACTION, REWARD, 0.5), periods="week")
