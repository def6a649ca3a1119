"""Options and value types that several commands share."""

import math
import re
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from ..core.base.errors import RegistraError

_Command = TypeVar("_Command", bound=Callable[..., Any])

# Whether a file is there and readable is for its reader to say, so that other files go on.
PATH = click.Path(path_type=Path, readable=False)
COUNTED_FROM_1 = click.IntRange(min=1)


class EngineChoice(click.Choice[str]):
    """The keys of a dictionary or values of a `Literal` in `core`, imported only when needed."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name
        self.case_sensitive = False

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        defined = getattr(import_module(f"..core.{self._module}", __package__), self._name)
        return get_args(defined) or tuple(defined)


def _parsed(name: str, parse: Callable[[str], Any]) -> Callable[[object], Any]:
    """Make an option's type, which help calls `name`, of a function that reads text."""

    def convert(value: object) -> Any:
        try:
            return parse(str(value))
        except RegistraError as error:
            raise click.BadParameter(str(error)) from error

    convert.__name__ = name
    return convert


def _positive(text: str) -> float:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise RegistraError(f'"{text}" is not a positive number.')
    return number


def _voxel_size(text: str) -> tuple[float, ...]:
    sizes = tuple(map(_positive, re.split("[xX×]" if text.count(",") < 2 else "[xX×,]", text)))
    if len(sizes) not in (1, 3):
        raise RegistraError("Give one size, or one for each axis, such as 25 or 10x10x40.")
    return sizes * (3 // len(sizes))


def _scan_mm(text: str) -> tuple[float, float]:
    from ..core.workflows.pairs import parse_scan_mm

    return parse_scan_mm(text)


def _date(text: str) -> object:
    from ..core.io.tables.dates import parse_date

    return parse_date(text)


def _level(text: str) -> int | str:
    if not re.fullmatch(r"[0-9]{1,3}|all|regions", text := text.strip().lower()):
        raise RegistraError(
            f'"{text}" is not a depth in the tree, such as 5, nor all, nor regions.'
        )
    return int(text) if text.isdecimal() else text


LEVEL = _parsed("level", _level)
DATE = _parsed("date", _date)
POSITIVE = _parsed("N", _positive)
SCAN_MM = _parsed("size", _scan_mm)


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """Join option decorators into one."""

    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


replace_files = click.option(
    "--replace-files",
    is_flag=True,
    help="Also replace files that Registra did not write, or that were edited. Never an input.",
)
out_folder = together(
    click.option("--out", type=PATH, metavar="DIR", required=True, help="Output folder."),
    replace_files,
)
overwrite = click.option(
    "--overwrite",
    is_flag=True,
    help="Start these items afresh, discarding manual work. Annotations stay.",
)
atlas_files = together(
    click.option(
        "--voxel-um",
        type=_parsed("N", _voxel_size),
        help="The atlas's voxel size, or one for each axis: 10x10x40.",
    ),
    click.option(
        "--labels", type=PATH, help="A label volume for an atlas that is one grey volume."
    ),
)
atlas = together(
    click.option(
        "--atlas",
        metavar="ATLAS",
        required=True,
        help="An installed name, a BrainGlobe folder, or one volume file.",
    ),
    atlas_files,
)
scan_geometry = together(
    click.option(
        "--scan-mm",
        type=SCAN_MM,
        metavar="WIDTHxHEIGHT",
        help="The length along a B-scan, then across them.",
    ),
    click.option("--depth-um", type=POSITIVE, help="A voxel's height, in place of the file's."),
    click.option(
        "--crop",
        type=click.IntRange(min=0),
        nargs=4,
        metavar="LEFT TOP WIDTH HEIGHT",
        help="Where the B-scan lies in exported frames.",
    ),
)
workers = together(
    click.option(
        "--jobs",
        "-j",
        type=COUNTED_FROM_1,
        metavar="N",
        help="Items to work on at once. By default, as many as the cores and memory allow.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
)
weights = click.option("--weights", type=PATH, help="A vessel network from `train-vessels`.")
