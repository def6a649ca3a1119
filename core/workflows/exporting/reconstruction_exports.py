"""The exports of what is rebuilt in 3D: tracks, sites, domains and the scene."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import nrrd
import numpy as np

from ...analysis.bregma import BREGMA_SOURCE, has_bregma
from ...analysis.reconstruction.domains import compare_domains
from ...analysis.reconstruction.solids import Solid
from ...analysis.reconstruction.stacking import Grid
from ...analysis.reconstruction.tracks import Track
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import portion
from ...base.types import Array
from ...data.probe import Probe
from ...exports.sections.sampling import provenance
from ...exports.tables import reconstructions as tables
from ...io.tables.csv_writing import write_records
from ...project.points import Kind
from ...project.project import Project
from ..study.point_sets import existing_name, point_set_names, with_point_set
from ..study.reconstructing import Reconstructor
from .options import ExportOptions
from .writers import Request

_STRETCH_COLUMNS = ("track", "specimen", "group", "structure_id", "from_um", "to_um", "status")
_MOST_DOUBTS = 5


def write_tracks(job: Request) -> list[Path]:
    """Write `tracks.csv`, `track_structures.csv`, their figures and, for a probe, its sites."""
    from ...exports.figures.panel import encode_figure
    from ...exports.figures.track import track_figure

    atlas, probe = job.needed_atlas, _probe(job.options)
    project, names = _with_points(job, "track")
    tracks = [t for t in Reconstructor().tracks(project, atlas, job.progress) if t.name in names]
    if not tracks:
        raise RegistraError("There is no track. Mark one in the window, or use add-points --track.")
    folder = _Folder(job, "track")
    folder.table("tracks.csv", ((each, [tables.track_row(each, atlas)]) for each in tracks))
    stretches = ((each, tables.stretch_rows(each, atlas)) for each in tracks)
    folder.table("track_structures.csv", stretches, _STRETCH_COLUMNS)
    probes = dict.fromkeys(names, probe) if probe else project.probes
    if probed := [each for each in tracks if each.name in probes]:
        sites = ((each, tables.probe_rows(each, probes[each.name], atlas)) for each in probed)
        folder.table("probe_sites.csv", sites, ("track", "specimen", "group", "site", "status"))
    for number, track in enumerate(tracks, 1):
        if track.stretches:
            job.progress(number / len(tracks), "Drawing the tracks")
            figure = track_figure(track, atlas, probes.get(track.name))
            for kind in ("png", "svg"):
                folder.add(f"{_stem(number, track)}.{kind}", encode_figure(figure, kind, 200))
    return folder.finish(tracks)


def write_sites(job: Request) -> list[Path]:
    """Write `sites.csv`, `site_structures.csv`, and each site's volume."""
    sites = Reconstructor().sites(job.project, job.needed_atlas, job.progress)
    if not sites:
        raise RegistraError(
            "There is no site. Outline one in the window, or use add-points --site."
        )
    folder = _Folder(job, "site")
    folder.solids(sites)
    return folder.finish(sites)


def write_domains(job: Request) -> list[Path]:
    """Write the domains' tables and volumes, and the overlap of every pair."""
    atlas = job.needed_atlas
    if not job.stain:
        raise RegistraError(
            "No channel has a threshold. Set one in the window, or use --threshold."
        )
    domains = Reconstructor().domains(job.project, atlas, job.stain, portion(job.progress, 0, 0.9))
    if not domains:
        raise RegistraError("No placed section whose image is at hand has a thresholded channel.")
    folder = _Folder(job, "domain")
    folder.solids(domains)
    for number, domain in enumerate(domains, 1):
        sampled = _nrrd(domain.sampled / np.float32(255), domain.grid, atlas)
        folder.add(f"{_stem(number, domain)}-sampled.nrrd", sampled)
    rows = []
    for first, second in combinations(domains, 2):
        job.progress(0.95, "Comparing the domains")
        overlap = compare_domains(first, second)
        rows.append(
            {f"first_{key}": value for key, value in folder.names(first).items()}
            | {f"second_{key}": value for key, value in folder.names(second).items()}
            | tables.overlap_row(overlap, atlas)
            | {"status": overlap.verdict.status, "message": overlap.verdict.message}
        )
    if rows:
        folder.records("domain_overlaps.csv", rows)
    return folder.finish(domains)


def write_scene(job: Request) -> list[Path]:
    """Write the 3D scene as a picture, and as files for other viewers."""
    from ...exports.scene import files
    from ...exports.scene.camera import VIEWS
    from ..study.scene import SceneChoice, build_scene

    atlas, options, made = job.needed_atlas, job.options, Reconstructor()
    if options.view not in VIEWS:
        raise RegistraError(f'There is no view "{options.view}". There are: {", ".join(VIEWS)}.')
    project, names = _with_points(job, "cells")
    choice = SceneChoice(
        structures=tuple(dict.fromkeys(atlas.structures.find(x).id for x in options.structures)),
        cells=tuple(name for name in point_set_names(project.items, "cells") if name in names),
        cell_class=options.cell_class,
        sections=tuple(each.id for each in project.sections if options.show_sections),
        without_doubtful=options.without_doubtful,
    )
    stains = job.stain if options.show_domains or options.threshold is not None else None
    domains = made.domains(project, atlas, stains, portion(job.progress, 0, 0.3))
    scene = build_scene(project, atlas, choice, domains, made, portion(job.progress, 0.3, 0.6))
    job.warnings.extend(scene.warnings)
    return files.write_scene(scene, job.out, options.view, portion(job.progress, 0.6, 1))


WRITERS = {
    "tracks": write_tracks,
    "sites": write_sites,
    "domains": write_domains,
    "scene": write_scene,
}


class _Folder:
    """Collects an export's files. Every row names its specimen, its status and its atlas."""

    def __init__(self, job: Request, noun: str) -> None:
        self._job, self._noun, self._files = job, noun, list[Path]()
        self._groups = {each.name: each.group for each in job.project.specimens}
        job.out.mkdir(parents=True, exist_ok=True)

    def names(self, rebuilt: Track | Solid) -> tables.Row:
        specimen = rebuilt.specimen
        return {self._noun: rebuilt.name, "specimen": specimen, "group": self._groups[specimen]}

    def add(self, name: str, content: bytes) -> None:
        self._files.append(self._job.out / name)
        write_atomically(self._files[-1], content)

    def table(
        self,
        name: str,
        parts: Iterable[tuple[Track | Solid, Iterable[tables.Row]]],
        columns_if_empty: Sequence[str] = (),
    ) -> None:
        rows = [
            self.names(each)
            | row
            | {"status": each.verdict.status, "message": each.verdict.message}
            for each, own in parts
            for row in own
        ]
        self.records(name, rows, columns_if_empty)

    def records(
        self, name: str, rows: list[tables.Row], columns_if_empty: Sequence[str] = ()
    ) -> None:
        atlas, columns = self._job.needed_atlas, tables.columns_of(rows) or [*columns_if_empty]
        about = provenance(atlas)
        if has_bregma(atlas) and any(column.endswith("_ap_mm") for column in columns):
            about["bregma"] = BREGMA_SOURCE
        self._files.append(self._job.out / name)
        write_records(self._files[-1], [*columns, *about], (row | about for row in rows))

    def solids(self, solids: Sequence[Solid]) -> None:
        atlas, noun = self._job.needed_atlas, self._noun
        files = {
            each: f"{_stem(number, each)}.nrrd"
            for number, each in enumerate(solids, 1)
            if each.verdict.status != "failed"
        }
        rows = (
            (each, [tables.solid_row(each, atlas) | {"file": files.get(each)}]) for each in solids
        )
        self.table(f"{noun}s.csv", rows)
        division = self._job.options.level, self._job.project.naming.of(atlas).regions
        shares = ((each, tables.share_rows(each, atlas, *division)) for each in solids)
        self.table(f"{noun}_structures.csv", shares, (noun, "specimen", "group", "structure_id"))
        for solid, name in files.items():
            self.add(name, _nrrd(solid.as_volume(), solid.grid, atlas))

    def finish(self, rebuilt: Sequence[Track | Solid]) -> list[Path]:
        doubts = [
            f"{each.name} of {each.specimen} is {each.verdict.status}. {each.verdict.message}"
            for each in rebuilt
            if each.verdict.status != "ok"
        ]
        if len(doubts) > _MOST_DOUBTS:
            doubts[_MOST_DOUBTS:] = [
                f"{len(doubts) - _MOST_DOUBTS} more are not ok: see the table."
            ]
        self._job.warnings.extend(doubts)
        return self._files


def _with_points(job: Request, kind: Kind) -> tuple[Project, list[str]]:
    """Return the project with any files' points added, and the names of the sets to export."""
    project = job.project
    if job.located:
        name = f"{kind} from files" if kind in point_set_names(project.items) else kind
        return with_point_set(project, job.located, name, kind), [name]
    chosen = [existing_name(project.items, name) for name in job.options.point_sets]
    return project, chosen or point_set_names(project.items, kind)


def _probe(options: ExportOptions) -> Probe | None:
    if options.probe_spacing_um is not None:
        return Probe(options.probe_spacing_um, options.probe_tip_um, options.probe_sites)
    if options.probe_tip_um or options.probe_sites:
        raise RegistraError("A probe's sites need --probe-spacing-um.")
    return None


def _stem(number: int, rebuilt: Track | Solid) -> str:
    return re.sub(r"[^\w-]+", "_", f"{number:02d}-{rebuilt.specimen[:25]}-{rebuilt.name[:25]}")


def _nrrd(shares: Array, grid: Grid, atlas: Atlas) -> bytes:
    """Encode a volume whose axes are the atlas's, with its place in the atlas."""
    header = {
        "space dimension": 3,
        "space directions": np.diag(grid.voxel_um),
        "space origin": np.array(grid.origin_um),
        "encoding": "gzip",
    } | ({"space units": ["um"] * 3} if atlas.calibrated else {})
    nrrd.write(content := io.BytesIO(), np.minimum(shares, 1), header, compression_level=1)
    return content.getvalue()
