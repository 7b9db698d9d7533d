"""Runs the command in this process."""

import io
import json
import shlex

import pandas as pd
from click.testing import CliRunner

from reductions.cli import main


def run(command, status=0, **options):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def answer(command, **options):
    return json.loads(run(f"{command} --json", **options).stdout)


def printed(command, **options):
    """The CSV that a command prints, as a frame."""
    return pd.read_csv(io.StringIO(run(command, **options).stdout))
