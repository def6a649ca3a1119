"""Everything that the command line does, for Python. docs/python-api.md has examples.

Each function mirrors the command of its name. What is wrong with a call raises `RegistraError`;
what is wrong with one file of many gives that item the status `failed`. No function replaces one
of its inputs, nor, without `replace_files`, a file that Registra did not write.

These keywords mean the same wherever they occur.

overwrite : bool
    Start the named items afresh, discarding manual work. Annotations and saved points stay.
replace_files : bool
    Also replace files that Registra did not write, or that were edited since.
workers : Workers
    How many items to work on at once, or a Dask scheduler to run them on.
progress : callable
    Takes the fraction done and the current step. Raising `Cancelled` from it stops the call, and
    what was finished is kept.

The examples use the synthetic files that `demo("demo")` writes:

>>> files = Path("demo/synthetic-examples")
"""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .atlas.volume import Atlas
from .base.caches import cache_size, clear_caches
from .base.destination import ForeignFiles
from .base.errors import Cancelled, InputError, RegistraError
from .base.paths import absolute
from .base.progress import Progress, portion, silent
from .base.types import XY, Region
from .base.workers import Workers
from .data.atlas_link import AtlasLink
from .data.placement import Orientation, Ticks
from .data.registration import Anatomy, Method, Projection, Side
from .data.source import Source
from .data.stains import CellSettings, Stain
from .io.atlases import (
    download_atlas,
    import_atlas,
    installed_atlases,
    link_to,
    name_axes,
    open_atlas,
    open_linked,
)
from .project.eye import ScaleSource
from .project.points import Kind
from .project.project import Project
from .project.section import Section
from .project.sources import relink_from_folder
from .project.storage import ProjectFile, load_project, project_path, save_project
from .workflows.anatomy import write_anatomy_table
from .workflows.batch import commands as batches
from .workflows.batch.demo_files import publish_examples, publish_study, publish_visits
from .workflows.batch.output_folder import OutputFolder
from .workflows.batch.removing import remove_from_project
from .workflows.batch.run import Outcome
from .workflows.batch.visits import join_all, join_pairs
from .workflows.cells.cell_table import write_cell_table
from .workflows.cells.detecting import Detected, detect_in_project
from .workflows.cells.finding import FoundCells
from .workflows.cells.thresholds import mark_in_project, save_threshold
from .workflows.exporting import export as exports
from .workflows.exporting.export import FORMATS, Exported, ExportOptions
from .workflows.layers import LayeredScan, LayerOptions, write_layers
from .workflows.listing import image_paths, listed_eyes, listed_images, section_sources
from .workflows.pairs import Pair, read_pairs
from .workflows.study.adding_points import AddedPoints, add_point_files
from .workflows.study.naming import name_from_table
from .workflows.study.specimens import SpecimenOptions
from .workflows.study.subjects import groups_in
from .workflows.vessel_masks import checked_weights, write_trained_network, write_vessel_masks
from .workflows.visits.facts import EyeFacts, save_eye_facts

if TYPE_CHECKING:
    from .workflows.grading.masks import AddedOutlines

__all__ = [
    "FORMATS",
    "AddedPoints",
    "Anatomy",
    "Cancelled",
    "Detected",
    "Exported",
    "ForeignFiles",
    "FoundCells",
    "LayeredScan",
    "Outcome",
    "RegistraError",
    "Workers",
    "add_outlines",
    "add_points",
    "anatomy",
    "batch",
    "cache_size",
    "cells",
    "clear_caches",
    "demo",
    "detect",
    "download_atlas",
    "export",
    "import_alignment",
    "import_atlas",
    "installed_atlases",
    "join",
    "load_project",
    "map_points",
    "mark_positive",
    "name_axes",
    "name_structures",
    "open_atlas",
    "place",
    "register",
    "relink",
    "remove",
    "save_project",
    "set_eye",
    "threshold",
    "train_atlas",
    "train_vessels",
    "vessels",
]

File = str | Path
_THIS_MACHINE = Workers()


def place(
    images: File | Iterable[File],
    atlas: Atlas | File,
    out: File,
    *,
    specimen: str | None = None,
    group: str | None = None,
    plane: Orientation | None = None,
    series: bool = False,
    structures: Iterable[str | int] = (),
    absent: Iterable[str | int] = (),
    pixel_um: float | None = None,
    channel: int | None = None,
    scenes: Sequence[int] = (),
    split_slides: bool = False,
    group_channels: bool = False,
    overwrite: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> Outcome:
    """Place 2D sections in a 3D atlas, and save them in the project of an output folder.

    Parameters
    ----------
    images
        Image files, or folders of them.
    atlas
        An installed atlas's name, a BrainGlobe folder, a volume file, or what `open_atlas` returns.
    out
        The output folder. Calling again resumes, or adds to its project.
    specimen, group
        The animal or block that the images are from, and its experimental group.
    plane
        The planes to search. None tries a brain as coronal first, and any other atlas in any plane.
    series
        Whether to fit the specimen's sections together, in the order of their names' numbers.
    structures, absent
        Ids, acronyms or names of structures that the sections do, and do not, show.
    pixel_um
        The images' pixel size in µm, in place of their own.
    channel, scenes
        The one channel to place by, and the scenes to take from each file. Both count from 1.
    split_slides
        Whether to look for several sections on each image.
    group_channels
        Whether to join files whose names differ only in a channel.

    Returns
    -------
    Outcome
        Each item's `map` takes (n, 2) pixels, as x and y, to (n, 3) µm along the atlas's axes.

    References
    ----------
    .. [1] B. Almogadwy, N. K. Taylor and A. Burger, "Multimodal machine learning for 2D to 3D
       mapping in biomedical atlases", Journal of Image and Graphics 10(2):64-69, 2022.

    Examples
    --------
    >>> outcome = place(files / "synthetic_section.png", files / "synthetic_embryo", "demo")
    >>> (section,) = outcome.items
    >>> section.verdict().status, section.map([[450, 380]]).shape
    ('ok', (1, 3))
    """
    folder = OutputFolder(out, replace_files=replace_files)
    sources = section_sources(_listed(images), scenes, split_slides, group_channels, progress)
    atlas = _opened(atlas, progress)
    ticks = _ticks(atlas, structures, absent)
    index = None if channel is None else channel - 1
    sections = [
        Section(id="", source=source, ticks=ticks, pixel_um=pixel_um, channel=index)
        for source in sources
    ]
    options = SpecimenOptions(specimen, group, plane, series)
    return batches.place_all(sections, atlas, folder, options, overwrite, workers, progress)


def register(
    oct: File,
    fundus: File | None,
    out: File,
    *,
    scan_mm: XY | None = None,
    depth_um: float | None = None,
    oct_series: int | None = None,
    crop: Region | None = None,
    side: Side | None = None,
    subject: str = "",
    group: str = "",
    visit: str = "",
    date: datetime.date | None = None,
    modality: str = "",
    method: Method = "fuzzy",
    projection: Projection = "auto",
    weights: File | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Register an OCT scan to a fundus photograph, and save it in an output folder's project.

    Parameters
    ----------
    oct
        A vendor's file, a folder of B-scans, a (B-scan, depth, A-scan) TIFF or an en face image.
    fundus
        The photograph, or None for the picture in the scan's own file.
    out
        The output folder. Calling again resumes, or adds to its project.
    scan_mm, depth_um
        The scan's length along a B-scan and across them, in mm, and a voxel's height in µm.
    oct_series
        Which scan to take from a file of several, counted from 1. None takes each.
    crop
        The left, top, width and height of the B-scan in exported frames, in pixels.
    side
        "right" or "left".
    subject, group, visit, date, modality
        The study's labels. All but the date are exported as typed.
    method, projection
        The warp to fit, and how the en face image is made.
    weights
        A vessel network from `train_vessels`, in place of the shipped one.

    Returns
    -------
    Outcome
        Each item's `map` takes (n, 2) pairs of A-scan and B-scan to the photograph's x and y.

    References
    ----------
    .. [1] M. S. Hosseini and H. Rabbani, "Nonrigid multimodal registration based on fuzzy inference
       system for retinal image registration", Journal of Medical Signals and Sensors 15:13, 2025.

    Examples
    --------
    >>> scan, photograph = files / "synthetic-oct.tif", files / "example-fundus.png"
    >>> (eye,) = register(scan, photograph, "demo", scan_mm=(6, 6), subject="S01").items
    >>> eye.subject, eye.verdict().status, eye.map([[100, 60]]).shape
    ('S01', 'ok', (1, 2))
    """
    if group and not subject:
        raise RegistraError("A group needs a subject to put in it.")
    folder = OutputFolder(out, replace_files=replace_files)
    pair = Pair(absolute(oct), absolute(fundus) if fundus else None, scan_mm, oct_series, side)
    pair = replace(pair, subject=subject, group=group, visit=visit, date=date, modality=modality)
    eyes = listed_eyes(
        [pair], crop, progress, depth_um=depth_um, **_method(method, projection, weights)
    )
    return batches.register_all(eyes, folder, overwrite, _THIS_MACHINE, progress, groups_in([pair]))


def batch(
    pairs: File,
    out: File,
    *,
    scan_mm: XY | None = None,
    depth_um: float | None = None,
    crop: Region | None = None,
    method: Method = "fuzzy",
    projection: Projection = "auto",
    weights: File | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> Outcome:
    """Register every pair that a table lists, or join every eye's images.

    Parameters
    ----------
    pairs
        A CSV file or workbook with the columns `oct` and `fundus`, and optionally `scan_mm`,
        `series`, `side`, `subject`, `group`, `visit`, `date` and `modality`. A table of images has
        `image`, `subject` and `eye` in place of the first two, and optionally `reference`. Paths
        count from its folder.
    scan_mm
        The size in mm for the rows that give none.
    out, depth_um, crop, method, projection, weights
        As for `register`.

    Examples
    --------
    >>> table = "oct,fundus,visit\\nsynthetic-oct.tif,example-fundus.png,baseline"
    >>> _ = (files / "pairs.csv").write_text(table)
    >>> [eye.visit for eye in batch(files / "pairs.csv", "demo", scan_mm=(6, 6)).items]
    ['baseline']
    """
    folder = OutputFolder(out, [absolute(pairs)], replace_files)
    table = read_pairs(Path(pairs))
    settings = {"depth_um": depth_um, **_method(method, projection, weights)}
    groups = groups_in(table.pairs)
    if table.pairs[0].joins:
        images = listed_images(table.pairs, scan_mm, crop, progress, **settings)
        outcome = join_all(images, folder, overwrite, workers, progress, groups)
    else:
        listed = [replace(pair, scan_mm=pair.scan_mm or scan_mm) for pair in table.pairs]
        eyes = listed_eyes(listed, crop, progress, **settings)
        outcome = batches.register_all(eyes, folder, overwrite, workers, progress, groups)
    return replace(outcome, notes=(*table.notes, *outcome.notes))


def join(
    project: File,
    *,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> Outcome:
    """Put the pairs of each eye in an output folder into one frame, through their photographs."""
    path = project_path(project)
    load_project(path)  # A mistyped folder would otherwise be taken for a new one.
    return join_pairs(OutputFolder(path.parent, replace_files=replace_files), workers, progress)


def set_eye(
    project: File,
    item: str,
    *,
    reference: bool = False,
    scale: ScaleSource | Literal["auto"] | None = None,
    pixel_um: float | None = None,
    axial_length_mm: float | None = None,
    fovea: XY | None = None,
    disc: XY | None = None,
    replace_files: bool = False,
) -> Project:
    """Set what belongs to the whole eye of one image, and return the project as saved.

    Parameters
    ----------
    reference
        Whether to make that image the eye's reference.
    scale, pixel_um
        Where the eye's scale comes from, and for a typed one the size of that image's pixels.
    axial_length_mm
        The eye's length, by which the scale is corrected. 0 removes it.
    fovea, disc
        Their x and y on that image or, for a volume or a pair, on its photograph.
    """
    facts = EyeFacts(reference, scale, pixel_um, axial_length_mm, fovea, disc)
    return save_eye_facts(absolute(project_path(project)), item, facts, replace_files)


def import_alignment(
    alignment: File,
    atlas: Atlas | File,
    out: File,
    *,
    images: File | None = None,
    specimen: str | None = None,
    group: str | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Make a project of another program's alignment. Its sections are `check` until accepted.

    Parameters
    ----------
    alignment
        A QuickNII, VisuAlign or DeepSlice file.
    images
        The images' folder, if it is not the alignment's. They need not be at hand.
    atlas, out, specimen, group
        As for `place`.

    Examples
    --------
    >>> _ = export("demo", "quicknii", "quicknii/embryo.json")
    >>> outcome = import_alignment("quicknii/embryo.json", files / "synthetic_embryo", "imported")
    >>> [section.verdict().status for section in outcome.items]
    ['check']
    """
    from .project.imported_alignments import read_alignment

    folder = OutputFolder(out, [absolute(alignment)], replace_files)
    atlas = _opened(atlas, progress)
    pictures = absolute(images) if images else None
    sections = read_alignment(absolute(alignment), atlas, pictures, portion(progress, 0, 0.2))
    drawing = portion(progress, 0.2, 1)
    options = SpecimenOptions(specimen, group)
    return batches.import_all(sections, atlas, folder, options, overwrite, _THIS_MACHINE, drawing)


def vessels(
    images: File | Iterable[File],
    out: File,
    *,
    weights: File | None = None,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> dict[Path, Path | RegistraError]:
    """Find the vessels in retinal images, and write a mask of 0 and 255 at each image's size.

    Parameters
    ----------
    images
        Image files, or folders of them.
    out
        The folder for the masks, each named `STEM.png`.
    weights
        A network from `train_vessels`, in place of the shipped one.

    Returns
    -------
    dict
        For each image, its mask's path, or the error that says why it has none.

    Examples
    --------
    >>> [mask.name for mask in vessels(files / "example-fundus.png", "masks").values()]
    ['example-fundus.png']
    """
    network = checked_weights(weights)
    return write_vessel_masks(
        image_paths(_listed(images)), absolute(out), network, workers, progress, replace_files
    )


def anatomy(
    images: File | Iterable[File],
    out: File,
    *,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> dict[Path, Anatomy]:
    """Write a table of each image's fovea, disc and side, and return the same by image."""
    listed = image_paths(_listed(images))
    return write_anatomy_table(listed, absolute(out), workers, progress, replace_files)


def layers(
    scans: File | Iterable[File],
    out: File,
    *,
    depth_um: float | None = None,
    scan_mm: XY | None = None,
    crop: Region | None = None,
    ignore_file_layers: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> list[LayeredScan]:
    """Write a table of each scan's ILM and Bruch's membrane, and return what became of each."""
    options = LayerOptions(depth_um, scan_mm, crop, ignore_file_layers)
    paths = [absolute(scan) for scan in _listed(scans)]
    return write_layers(paths, absolute(out), options, workers, progress, replace_files)


def train_atlas(
    atlas: Atlas | File, *, minutes: float = 20, resume: bool = True, progress: Progress = silent
) -> str:
    """Train an atlas's image and text models, on synthetic sections cut from it.

    Parameters
    ----------
    atlas
        As for `place`.
    minutes
        How long to train for.
    resume
        Whether to go on from an earlier run's checkpoint.

    Returns
    -------
    str
        A sentence on whether `place` now uses the models.
    """
    from .workflows.atlas_training import advice_after, train_stack

    return advice_after(train_stack(_opened(atlas, progress), minutes, progress, resume))


def train_vessels(
    folders: File | Iterable[File],
    out: File,
    *,
    start_from: File | None = None,
    replace_files: bool = False,
    **settings: Any,
) -> None:
    """Train a vessel network. `settings` are those of `vessel_training.train_vessels`."""
    start = absolute(start_from) if start_from else None
    labelled = [*map(absolute, _listed(folders))]
    write_trained_network(labelled, absolute(out), replace_files, start, **settings)


def demo(
    out: File, *, overwrite: bool = False, replace_files: bool = False, progress: Progress = silent
) -> Outcome:
    """Write both synthetic examples into the folder `out`, and register them there.

    The subfolder `synthetic-study` gets a study of two groups, and `synthetic-visits` an eye with
    three visits. Each has its own project.

    Examples
    --------
    >>> [(item.id, item.verdict().status) for item in demo("demo").items]
    [('section-001', 'ok'), ('eye-001', 'ok')]
    """
    folder = OutputFolder(out, replace_files=replace_files)
    examples = publish_examples(folder, replace_files, portion(progress, 0, 0.2))
    assert examples.atlas is not None
    progress(0.2, "Making the synthetic study")
    publish_study(folder, embryo := open_linked(examples.atlas), replace_files)
    sections = batches.place_all(
        examples.sections,
        embryo,
        folder,
        SpecimenOptions(),
        overwrite=overwrite,
        workers=_THIS_MACHINE,
        progress=portion(progress, 0.2, 0.5),
    )
    eyes = batches.register_all(
        examples.eyes, folder, overwrite, _THIS_MACHINE, portion(progress, 0.5, 0.6)
    )
    publish_visits(folder, replace_files, portion(progress, 0.6, 1))
    return Outcome(
        eyes.project,
        sections.items + eyes.items,
        sections.reused + eyes.reused,
        ("Both examples are synthetic.", *sections.notes, *eyes.notes),
        {**sections.not_redone, **eyes.not_redone},
    )


def export(
    project: File,
    format: str,
    out: File,
    *,
    atlas: File | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Exported:
    """Export a project as tables, masks, figures or other programs' files.

    Parameters
    ----------
    project
        A project's file, or the output folder that holds it.
    format
        One of `FORMATS`.
    out
        A file or a folder, as the format writes.
    atlas
        Where the project's atlas has moved to. The project remembers it.
    **options
        The fields of `ExportOptions`, such as `items`, `specimens`, `points` and `identified`.

    Returns
    -------
    Exported
        The `files` written, the items that `failed` for want of a result, and `warnings`.

    Examples
    --------
    >>> [file.suffix for file in export("demo", "geojson", "outlines").files]
    ['.geojson']
    """
    file = ProjectFile(project_path(project))
    loaded = file.load()
    if atlas and loaded.atlas:
        loaded = loaded.replace(atlas=_relinked(loaded.atlas, atlas, progress))
        with suppress(InputError):  # a read-only project can still be exported
            file.save(loaded)
    return exports.export(loaded, format, out, ExportOptions(**options), None, progress, file.path)


def map_points(project: File, points: File | Iterable[File], out: File, **options: Any) -> Exported:
    """Write a table of points with their places in the atlas, in µm, or on the photograph.

    Parameters
    ----------
    points
        Tables with `x` and `y` in an image's pixels and, for several images, `file` or `item`.
        Other programs' files of points, and folders of them, work too.
    out
        The CSV file to write. Its rows keep their order and their columns.
    project, **options
        As for `export`. `units`, `scale` and `pixel_um` say how to read the points.

    Examples
    --------
    >>> _ = Path("cells.csv").write_text("file,x,y\\nsynthetic_section.png,450,380")
    >>> (table,) = map_points("demo", "cells.csv", "mapped.csv").files
    >>> "atlas_0_um" in table.read_text()
    True
    """
    return export(project, "points", out, points=[*map(Path, _listed(points))], **options)


def add_points(
    project: File,
    points: File | Iterable[File],
    *,
    name: str | None = None,
    track: bool = False,
    site: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> AddedPoints:
    """Save points in a project, for exports to use.

    Parameters
    ----------
    name
        The set's name. Under one that exists, the points replace that set's on their own images.
    track
        Whether they mark an electrode or fibre, and so are not counted.
    site
        Whether they are, in order, the corners of an injection site's or a lesion's outlines.
    project, points, **options
        As for `map_points`.

    Examples
    --------
    >>> _ = Path("fos.csv").write_text("file,x,y\\nsynthetic_section.png,450,380")
    >>> saved = add_points("demo", "fos.csv", name="c-Fos").project.sections[0].point_sets[0]
    >>> saved.name, saved.xy.tolist()
    ('c-Fos', [[450.0, 380.0]])
    """
    reading = ExportOptions(points=[*map(Path, _listed(points))], **options)
    if track and site:
        raise RegistraError("Points mark a track or outline a site, but not both.")
    kind: Kind | Literal["site"] = "site" if site else "track" if track else "cells"
    return add_point_files(
        project_path(project), reading, kind if name is None else name, kind, progress
    )


def add_outlines(
    project: File,
    masks: File | Iterable[File],
    *,
    item: str | None = None,
    lesion_class: str | Mapping[str, str] = "",
    grader: str = "",
    overwrite: bool = False,
    progress: Progress = silent,
) -> "AddedOutlines":
    """Save lesions' outlines from masks, GeoJSON or ImageJ's ROI files, or folders of them.

    Parameters
    ----------
    item
        The id of the image that they are of. By default, each is named after its image.
    lesion_class
        The class of all of them, or of each value or colour that is wanted, as `{"2": "drusen"}`.
    grader
        Who, or which program, made them.
    overwrite
        Whether to replace earlier outlines from the same files even if a person has changed them.

    Examples
    --------
    >>> visits = Path("demo/synthetic-visits")
    >>> [add_outlines(visits, visits / "masks", grader="masks").added for _ in range(2)]
    [6, 0]
    """
    from .workflows.grading.masks import add_masks

    file, paths = ProjectFile(project_path(project)), map(absolute, _listed(masks))
    added = add_masks(file.load(), paths, item, lesion_class, grader, overwrite, progress)
    if added.changed:
        file.save(added.project)
    return added


def cells(
    images: File | Iterable[File],
    out: File,
    *,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
    **options: Any,
) -> list[FoundCells]:
    """Write a table of the cells in some images, and return what became of each image.

    Parameters
    ----------
    pixel_um, diameter_um, diameter_px : float
        The pixel size in place of each file's, and a cell's rough diameter, by default 10 µm.
    channel : int
        The cells' channel, counted from 1.
    dark_stain : bool
        Whether cells are darker than the tissue.
    sensitivity : float
        From 0, which finds only the surest cells, to 100. By default, 50.
    """
    paths, settings = [*map(absolute, _listed(images))], CellSettings.of_options(**options)
    return write_cell_table(paths, absolute(out), settings, workers, progress, replace_files)


def detect(
    project: File,
    *,
    name: str = "cells",
    items: Sequence[str] = (),
    specimens: Sequence[str] = (),
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
    **options: Any,
) -> Detected:
    """Find the cells of a project's sections, and save them. The options are those of `cells`."""
    path, settings = project_path(project), CellSettings.of_options(**options)
    return detect_in_project(path, name, settings, items, specimens, workers, progress)


def threshold(
    project: File, channel: int | str, value: float | None, *, dark_stain: bool = False
) -> Project:
    """Save what counts as stained in a channel, given by name or from 1. None removes it."""
    stain = None if value is None else Stain(value, dark_stain)
    return save_threshold(project_path(project), channel, stain)


def mark_positive(
    project: File,
    channel: int | str,
    *,
    name: str = "cells",
    items: Sequence[str] = (),
    specimens: Sequence[str] = (),
    progress: Progress = silent,
    **sizes: Any,
) -> Detected:
    """Class saved cells by a channel's threshold. Imported ones take the sizes of `cells`."""
    path, settings = project_path(project), CellSettings.of_options(**sizes)
    return mark_in_project(path, name, channel, settings, items, specimens, progress)


def name_structures(project: File, table: File, *, afresh: bool = False) -> Project:
    """Name and regroup the atlas's structures in a project, and return it as saved.

    Parameters
    ----------
    table
        A CSV file or workbook with the column `structure`, and any of `name`, `acronym`, `parent`
        and `region`. Rows with the same `region` are counted together under that name.
    afresh
        Whether to drop all earlier names and regions first.

    Examples
    --------
    >>> _ = Path("names.csv").write_text("structure,region\\nheart,organs\\nliver,organs")
    >>> name_structures("demo", "names.csv").naming.regions
    (OwnRegion(name='organs', members=(41, 42)),)
    """
    return name_from_table(project_path(project), absolute(table), afresh)


def remove(
    project: File,
    items: Iterable[str] = (),
    *,
    specimens: Iterable[str] = (),
    point_sets: Iterable[str] = (),
    replace_files: bool = False,
) -> Project:
    """Take things out of a project, and return it as saved. No image is deleted.

    Parameters
    ----------
    project
        A project's file, or the output folder that holds it.
    items, specimens, point_sets
        The ids of items, the names of whole specimens, and the names of saved points.

    Examples
    --------
    >>> remove("imported", ["section-001"]).sections
    ()
    """
    path = absolute(project_path(project))
    return remove_from_project(path, [*items], [*specimens], [*point_sets], replace_files)


def relink(project: File, folder: File, *, progress: Progress = silent) -> Project:
    """Find a project's moved or renamed images by their content, and return it as saved.

    Parameters
    ----------
    project
        A project's file, or the output folder that holds it.
    folder
        Where to search. Subfolders are searched too.

    Examples
    --------
    >>> all(item.source.path.exists() for item in relink("demo", files).items)
    True
    """
    if not Path(folder).is_dir():
        raise InputError(folder, "there is no such folder.")
    file = ProjectFile(project_path(project))
    found = relink_from_folder(file.load(), folder, progress)
    file.save(found)
    return found


def _listed(files: File | Iterable[File]) -> Iterable[File]:
    return [files] if isinstance(files, str | Path) else files


def _opened(atlas: Atlas | File, progress: Progress) -> Atlas:
    return atlas if isinstance(atlas, Atlas) else open_atlas(atlas, progress=progress)


def _method(method: Method, projection: Projection, weights: File | None) -> dict[str, Any]:
    network = checked_weights(weights)
    source = Source(path=network) if network else None
    return {"method": method, "projection": projection, "vessel_weights": source}


def _relinked(link: AtlasLink, place: File, progress: Progress) -> AtlasLink:
    """Link to the same atlas in another place. Another atlas would give wrong structures."""
    labels = link.labels_path
    if labels and not labels.exists():
        labels = absolute(place).with_name(labels.name)
    found = open_atlas(place, link.voxel_um, labels, progress)
    if found.identity != link.identity:
        raise InputError(place, f"its content is not that of {link.name}, the project's atlas.")
    return link_to(found)


def _ticks(atlas: Atlas, present: Iterable[str | int], absent: Iterable[str | int]) -> Ticks:
    seen, missing = (
        sorted({atlas.structures.find(str(name)).id for name in names})
        for names in (present, absent)
    )
    ruled_out = atlas.structures.covered_by(missing)
    for structure in map(atlas.structures.by_id, seen):
        if ruled_out[atlas.structures.index(structure.id)]:
            raise RegistraError(
                f"{structure.name} cannot be present: it is, or lies in, an absent one."
            )
    return Ticks(present=tuple(seen), absent=tuple(missing))
