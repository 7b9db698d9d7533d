"""The ``reductions`` command.

Each subcommand has a module of its name. It imports the library inside its body, so that
``--help`` answers at once.
"""

import atexit
import gc
from functools import partial

import click

from reductions.cli.conventions import Program


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="learning-reductions", prog_name="reductions")
@click.pass_context
def main(context: click.Context) -> None:
    """Assemble machine-learning reductions, train them, and check their regret bounds.

    Results go to standard output, progress and warnings to standard error. The exit status is 0
    for success, 1 for a broken bound, 2 for bad input and 3 for a fault of the program.
    """
    # Imports make a great many objects that never die. Searching them for cycles, again and again
    # and once more at exit, slows a short run.
    context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
