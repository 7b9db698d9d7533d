"""Only a broken bound exits with 1, and a job that cannot fit is refused before it is tried."""

import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from reductions.check import audit
from reductions.cli import main


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 3), (MemoryError, 2)]
)
def test_an_audit_that_is_cut_short(error, status, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(audit, "audit", fail)
    assert CliRunner().invoke(main, ["audit", "AllPairs"]).exit_code == status


@pytest.mark.slow
def test_a_closed_pipe():
    command = [sys.executable, "-m", "reductions", "explain", "AllPairs"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(
    "command",
    [
        "--label id",
        *(f"--label id --chain '{c}'" for c in ("OneHot @ OutputCode", "ECOC", "CostRegression")),
        "--label y --chain 'Costing(rejection=True, voters=1000000000)'",
        """--label y --chain 'ECOC(code="random", m=1000000000)'""",
        "--label y --chain 'SECOC(thresholds=1000000000)'",
        "audit AllPairs -k 4096",
    ],
)
@pytest.mark.slow
def test_a_job_that_cannot_fit(command, tmp_path):
    if not command.startswith("audit"):
        command = f"train - --format csv --features x -o {tmp_path / 'm'} {command}"
    rows = "id,x,y\n" + "".join(f"{i},{i % 7},{i % 3}\n" for i in range(30_000))
    result = CliRunner().invoke(main, shlex.split(command), input=rows)
    assert (result.exit_code, "over the limit of" in result.stderr) == (2, True)
