"""What all commands have in common: errors, warnings, exit statuses and JSON."""

import io
import json
import os
import sys
import traceback
import warnings
from importlib import import_module
from typing import Any, cast

import click

BROKEN_BOUND = 1
BAD_INPUT = 2
CRASH = 3
INTERRUPTED, CLOSED_PIPE = 130, 141  # As a shell reports SIGINT and SIGPIPE.

_COMMANDS = (
    "audit chains compare demo describe design evaluate explain gain list predict prove train"
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


class BadInput(click.ClickException):
    exit_code = BAD_INPUT


class Program(click.Group):
    """Turns a user's mistake into one message and status 2, and a warning into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS.split())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return super().get_command(ctx, cmd_name)
        name = "listing" if cmd_name == "list" else cmd_name
        return cast(click.Command, getattr(import_module(f"reductions.cli.{name}"), name))

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # Formulas and labels need more than ASCII.
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (click.ClickException, click.exceptions.Exit):
                raise
            except KeyboardInterrupt:
                click.echo("\nInterrupted.", err=True)
                raise SystemExit(INTERRUPTED) from None
            except BrokenPipeError:
                # Python would report the pipe once more, when it flushes the stream at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise SystemExit(CLOSED_PIPE) from None
            except MemoryError as error:
                raise BadInput(f"The job does not fit in memory. {_one_line(error)}") from error
            except Exception as error:
                from reductions.core import InputError

                if isinstance(error, InputError | OSError | ImportError):
                    raise BadInput(_one_line(error)) from error
                traceback.print_exc()
                raise SystemExit(CRASH) from error


def report(result: Any, as_json: bool) -> None:
    """Print something that has a text form and a ``to_dict``."""
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(str(result))


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False))


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {_one_line(message)}", err=True)


def _one_line(message: object) -> str:
    from reductions._text import printable

    return printable(" ".join(str(message).splitlines()))
