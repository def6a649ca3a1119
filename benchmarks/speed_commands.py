"""Time and memory of the commands, each beside its yardstick in the same run.

Times are CPU seconds and memory is the peak resident size, both summed over all of a command's
processes. Pages that workers share are therefore counted once for each. Every command gets a cache
folder of this run's own.
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import psutil
import tifffile
from PIL import Image

from registra.core.base.types import Array
from registra.core.geometry.pixels import pixel_grid
from registra.core.io.tables.csv_writing import write_csv
from registra.core.project.storage import load_project
from registra.core.retina.synthetic.example import write_example

_REGISTRA = (sys.executable, "-m", "registra.app")
_TILE = 512
_REPEATS = 3


@dataclass(frozen=True)
class Cost:
    """What a command took."""

    cpu_s: float
    wall_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} CPU-s, {self.wall_s:.1f} s, {self.peak_mb:.0f} MB"

    def against(self, other: "Cost") -> str:
        """Give both costs, and the ratios of this one to the other."""
        ratios = f"{self.cpu_s / other.cpu_s:.2f} x CPU, {self.wall_s / other.wall_s:.2f} x time"
        return f"{self} against {other}: {ratios}, {self.peak_mb / other.peak_mb:.2f} x memory"


def measured(*command: object) -> Cost:
    """Run a command, which must succeed, watching its processes."""
    start, before, peak = time.monotonic(), os.times(), 0
    run = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while run.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [run, *run.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.02)
    if run.returncode:
        raise click.ClickException(f"{command} exited with {run.returncode}")
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return Cost(cpu, time.monotonic() - start, peak / 1e6)


def place(data: Path, images: Path, out: Path, atlas: str = "allen_mouse_50um") -> Cost:
    """Place images afresh."""
    shutil.rmtree(out, ignore_errors=True)
    return measured(*_REGISTRA, "place", images, "--atlas", data / "atlases" / atlas, "--out", out)


def one_section(data: Path, work: Path) -> Path:
    """Place one real section, which also warms the caches, and return its project's folder."""
    if not (work / "one").exists():
        place(data, data / "sections" / "fluorescence" / "entry_s012.jpg", work / "one")
    return work / "one"


def help_text(data: Path, work: Path) -> Iterator[str]:
    """Compare `registra --help` with importing torch."""
    commands = [(*_REGISTRA, "--help"), (sys.executable, "-c", "import torch")]
    ours, torch = (min((measured(*c) for _ in range(3)), key=lambda c: c.cpu_s) for c in commands)
    yield f"--help, against importing torch: {ours.against(torch)}"


def one_place(data: Path, work: Path) -> Iterator[str]:
    """Time `place` on one real section."""
    image = data / "sections" / "fluorescence" / "entry_s012.jpg"
    yield _against_torch(work, "place", [image], "--atlas", data / "atlases" / "allen_mouse_50um")


def one_register(data: Path, work: Path) -> Iterator[str]:
    """Time `register` on the synthetic pair."""
    yield _against_torch(work, "register", write_example(work))


def _against_torch(work: Path, name: str, files: Sequence[Path], *options: object) -> str:
    """Compare a whole command with importing torch, and with the same call in a warm process."""
    from registra.cli.main import run

    whole, own, bare = [], [], []
    for _ in range(_REPEATS):  # The first fills the caches, and imports the engine here.
        here, apart = ((name, *_fresh_inputs(files, work), *options) for _ in range(2))
        began = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert run([*map(str, here)]) == 0
        own.append(time.process_time() - began)
        whole.append(measured(*_REGISTRA, *apart).cpu_s)
        bare.append(measured(sys.executable, "-c", "import torch").cpu_s)
    return (
        f"{name}: {min(whole):.2f} CPU-s. Without the job's own {min(own):.2f}, that is "
        f"{(min(whole) - min(own)) / min(bare):.2f} times importing torch, at {min(bare):.2f}"
    )


def _fresh_inputs(files: Sequence[Path], work: Path) -> list[object]:
    """Return copies that no cache knows, since their ends differ, and an empty output folder."""
    folder = Path(tempfile.mkdtemp(dir=work))
    for file in files:
        (folder / file.name).write_bytes(file.read_bytes() + folder.name.encode())
    return [*(folder / file.name for file in files), "--out", Path(tempfile.mkdtemp(dir=work))]


def fine_atlas(data: Path, work: Path) -> Iterator[str]:
    """Measure the peak with the 25 µm atlas."""
    for caches in ("cold", "warm"):
        cost = place(data, data / "sections" / "fluorescence", work / "fine", "allen-25um-nrrd")
        yield f"25 sections in the 25 µm atlas, caches {caches}: {cost}"


def _full_sized_pair(work: Path) -> tuple[Path, Path]:
    scan, fundus = write_example(work)
    bscans = [Image.fromarray(bscan).resize((512, 650)) for bscan in tifffile.imread(scan)]
    tifffile.imwrite(scan, np.array(bscans), photometric="minisblack")
    with Image.open(fundus) as picture:
        wide = picture.resize((1536, 1536)).crop((-256, 0, 1792, 1536))
    wide.save(fundus)
    return scan, fundus


def volume(data: Path, work: Path) -> Iterator[str]:
    """Measure the peak with a full-sized synthetic volume."""
    scan, fundus = _full_sized_pair(work)
    cost = measured(*_REGISTRA, "register", scan, fundus, "--out", work / "eye")
    yield f"A 128 x 650 x 512 volume and a 1536 x 2048 photograph: {cost}"


def batch(data: Path, work: Path) -> Iterator[str]:
    """Measure the peak with many such volumes."""
    scan, fundus = _full_sized_pair(work)
    copies = [shutil.copy(scan, work / f"copy-{number}.tif") for number in range(12)]
    write_csv(work / "pairs.csv", ("oct", "fundus"), ((copy, fundus) for copy in copies))
    cost = measured(*_REGISTRA, "batch", work / "pairs.csv", "--out", work / "eyes")
    yield f"A batch of {len(copies)} full-sized pairs: {cost}"


def many_sections(data: Path, work: Path) -> Iterator[str]:
    """Compare ten copies of a series with one."""
    one_section(data, work)
    series, copies = data / "sections" / "fluorescence", work / "copies"
    copies.mkdir()
    for copy in range(10):
        for image in series.glob("*.jpg"):
            shutil.copy(image, copies / f"{copy}_{image.name}")
    few = place(data, series, work / "few")
    yield f"250 sections, against 25: {place(data, copies, work / 'many').against(few)}"


def slide(data: Path, work: Path) -> Iterator[str]:
    """Compare a real section, enlarged to a pyramidal slide, with the slide's smallest level."""
    with Image.open(load_project(one_section(data, work)).sections[0].source.path) as file:
        section = file.convert("RGB")
    full = np.multiply(section.size, np.sqrt(600e6 / np.prod(section.size)))
    sizes = [tuple((full / 4**level).astype(int).tolist()) for level in range(3)]
    with tifffile.TiffWriter(work / "slide.tif", bigtiff=True) as writer:
        for level, (width, height) in enumerate(sizes):
            writer.write(
                _tiles(section, width, height),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                compression="jpeg",
                photometric="rgb",
                subifds=None if level else len(sizes) - 1,
                subfiletype=int(level > 0),
            )
    tifffile.imwrite(work / "thumbnail.tif", tifffile.imread(work / "slide.tif", level=2))
    large, small = (
        place(data, work / f"{name}.tif", work / name) for name in ("slide", "thumbnail")
    )
    yield f"A {sizes[0][0]} x {sizes[0][1]} slide, against its thumbnail: {large.against(small)}"
    centres = []
    for name in ("slide", "thumbnail"):
        placed = load_project(work / name).sections[0]
        assert placed.size is not None
        centres.append(placed.map(pixel_grid(placed.size, (1, 1))))
    yield f"Their centres land {np.linalg.norm(centres[0] - centres[1]):.0f} µm apart"


def _tiles(section: Image.Image, width: int, height: int) -> Iterator[Array]:
    x, y = section.width / width, section.height / height
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            right, bottom = min(left + _TILE, width), min(top + _TILE, height)
            box = (
                left * x,
                top * y,
                min(right * x, section.width),
                min(bottom * y, section.height),
            )
            size = (right - left, bottom - top)
            yield np.asarray(section.resize(size, Image.Resampling.BILINEAR, box))


def points(data: Path, work: Path) -> Iterator[str]:
    """Compare mapping a million points, from CSV to CSV, with mapping one."""
    project = one_section(data, work)
    size, costs = np.array(load_project(project).sections[0].size), []
    for count in (1_000_000, 1):
        xy = np.random.default_rng(0).random((count, 2)) * size
        write_csv(work / "points.csv", ("x", "y"), xy.round(2).tolist())
        command = ("map-points", project, work / "points.csv", "--out", work / "mapped.csv")
        costs.append(measured(*_REGISTRA, *command))
    yield f"A million points, against one: {costs[0].against(costs[1])}"


ROWS = {
    "help": help_text,
    "place": one_place,
    "register": one_register,
    "atlas": fine_atlas,
    "volume": volume,
    "batch": batch,
    "sections": many_sections,
    "slide": slide,
    "points": points,
}


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
def main(rows: tuple[str, ...], data: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        os.environ["REGISTRA_CACHE"] = str(Path(work, "cache"))
        for row in rows or ROWS:
            for line in ROWS[row](data, Path(work)):
                click.echo(line)


if __name__ == "__main__":
    main()
