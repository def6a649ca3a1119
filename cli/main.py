"""The `registra` command. Nothing heavy is imported until a subcommand runs."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

import click

from ..core.base.errors import describe_error, silence_libraries
from . import anatomy, atlases, cells, eyes, housekeeping, layers, lesions, results, sections

UNUSABLE = 2
INTERRUPTED = 130


@click.group(
    commands=[
        sections.place,
        sections.import_alignment,
        atlases.atlas,
        cells.cells,
        cells.detect,
        cells.threshold,
        cells.mark_positive,
        eyes.register,
        eyes.batch,
        eyes.join,
        eyes.set_eye,
        lesions.add_outlines,
        anatomy.anatomy,
        layers.layers,
        eyes.vessels,
        eyes.train_vessels,
        results.demo,
        results.map_points,
        results.add_points,
        results.name_structures,
        results.export,
        results.remove,
        results.relink,
        housekeeping.cache,
        housekeeping.launcher,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="registra", prog_name="registra")
def registra() -> None:
    """Place histological sections in 3D atlases, and register OCT scans to fundus photographs.

    With no command, `registra [FILE...]` opens the window. For research: not a medical device.

    The exit status is 0 if no item failed, 1 if some did, and 2 if the call or the project is
    unusable.
    """


def handles(first_argument: str) -> bool:
    """Whether a call is the command line's. A word that names no file is a mistyped command."""
    if first_argument in registra.commands or first_argument.startswith("-"):
        return True
    return first_argument.replace("-", "").isalpha() and not os.path.exists(first_argument)  # noqa: PTH110


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the process's own, and return its exit status."""
    if arguments is None:
        _prepare_process()
    try:
        return int(registra.main(arguments, "registra", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return UNUSABLE
    except (click.Abort, KeyboardInterrupt):
        click.echo(
            "Stopped. Items that were placed or registered are kept, and so is training.", err=True
        )
        return INTERRUPTED
    except Exception as error:
        click.echo(f"Error: {describe_error(error)}", err=True)
        return UNUSABLE


def _prepare_process() -> None:
    # A cluster's time limit or a shutdown should keep as much as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    silence_libraries()
    # Searching the libraries' objects for garbage, as they load and at the end, takes a second.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that a console cannot show
