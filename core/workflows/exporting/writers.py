"""How each export format calls its writer. A writer is imported only when it is used."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...atlas.volume import Atlas
from ...base.progress import Progress
from ...data.stains import Stains
from ...project.eye import Eye
from ...project.project import Project
from .options import ExportOptions

if TYPE_CHECKING:
    from ...project.locating.locate import Located


@dataclass(frozen=True)
class Request:
    """What a writer may need.

    Attributes
    ----------
    out
        The file or folder to write, in a staging folder.
    home
        The folder where the staged files will go.
    """

    project: Project
    atlas: Atlas | None
    out: Path
    home: Path
    located: "Located | None"
    stain: Stains
    en_face_map: Path | None
    identified: bool
    progress: Progress
    options: ExportOptions
    warnings: list[str]
    """A writer adds its own doubts to these."""
    to: Eye | None = None
    is_one_file: bool = False

    @property
    def needed_atlas(self) -> Atlas:
        """The atlas, for a format that exports only sections."""
        assert self.atlas is not None
        return self.atlas


def points(job: Request) -> list[Path]:
    """Write the table of mapped points."""
    from ...exports.tables.points import write_point_table

    assert job.located is not None
    return write_point_table(
        job.project, job.located, job.atlas, job.out, job.identified, job.progress, job.to
    )


def structures(job: Request) -> list[Path]:
    """Write the tables of structures."""
    from ...exports.tables.structures import write_structure_tables

    return write_structure_tables(
        job.project, job.needed_atlas, job.out, job.located, job.stain, progress=job.progress
    )


def quicknii(job: Request) -> list[Path]:
    """Write QuickNII's files."""
    from ...exports.sections.quint import write_quicknii

    return write_quicknii(job.project, job.needed_atlas, job.out, job.progress, job.home)


def visualign(job: Request) -> list[Path]:
    """Write VisuAlign's files."""
    from ...exports.sections.quint import write_visualign

    return write_visualign(job.project, job.needed_atlas, job.out, job.progress, job.home)


def flat(job: Request) -> list[Path]:
    """Write Nutil's label maps."""
    from ...exports.sections.quint import write_flat_maps

    return write_flat_maps(job.project, job.needed_atlas, job.out, progress=job.progress)


def woolz(job: Request) -> list[Path]:
    """Write Woolz's section parameters."""
    from ...exports.sections.woolz import write_woolz_views

    return write_woolz_views(job.project, job.needed_atlas, job.out, progress=job.progress)


def masks(job: Request) -> list[Path]:
    """Write the label masks."""
    from ...exports.sections.masks import write_label_masks

    return write_label_masks(job.project, job.needed_atlas, job.out, progress=job.progress)


def geojson(job: Request) -> list[Path]:
    """Write the outlines for QuPath."""
    from ...exports.sections.outlines import write_geojson_outlines

    return write_geojson_outlines(job.project, job.needed_atlas, job.out, progress=job.progress)


def imagej_rois(job: Request) -> list[Path]:
    """Write the outlines for ImageJ."""
    from ...exports.sections.outlines import write_imagej_rois

    return write_imagej_rois(job.project, job.needed_atlas, job.out, progress=job.progress)


def resampled(job: Request) -> list[Path]:
    """Write the sections as they lie in the atlas."""
    from ...exports.sections.resampled import write_resampled

    return write_resampled(job.project, job.needed_atlas, job.out, progress=job.progress)


def ascans(job: Request) -> list[Path]:
    """Write the A-scans' positions."""
    from ...exports.retina.images import write_ascan_positions

    return write_ascan_positions(job.project, job.out, progress=job.progress)


def retina_images(job: Request) -> list[Path]:
    """Write each eye's images on one another."""
    from ...exports.retina.images import write_retina_images

    return write_retina_images(job.project, job.out, job.identified, progress=job.progress)


def en_face_map(job: Request) -> list[Path]:
    """Write a map on the photograph."""
    from ...exports.retina.images import write_en_face_map

    assert job.en_face_map is not None
    return write_en_face_map(job.project, job.en_face_map, job.out, progress=job.progress)


def thickness(job: Request) -> list[Path]:
    """Write the thickness maps and sectors."""
    from ...exports.retina.thickness import write_thickness

    return write_thickness(job.project, job.out, progress=job.progress)


def thickness_change(job: Request) -> list[Path]:
    """Write the change in thickness since each eye's first visit."""
    from ...exports.retina.thickness_change import write_thickness_change

    files, warnings = write_thickness_change(job.project, job.out, job.identified, job.progress)
    job.warnings.extend(warnings)
    return files


def mosaic(job: Request) -> list[Path]:
    """Write each visit's mosaics."""
    from ...exports.retina.mosaics import write_mosaics

    files, warnings = write_mosaics(
        job.project, job.out, job.identified, job.options.with_doubtful, job.progress
    )
    job.warnings.extend(warnings)
    return files


def both_eyes(job: Request) -> list[Path]:
    """Write two eyes on one grid."""
    from ...exports.retina.both_eyes import write_both_eyes

    return write_both_eyes(job.project, job.out, progress=job.progress)


def annotations(job: Request) -> list[Path]:
    """Write the table of annotations."""
    from ...exports.tables.annotations import write_annotations_csv

    return write_annotations_csv(job.project, job.atlas, job.out, job.progress, job.identified)


def annotations_geojson(job: Request) -> list[Path]:
    """Write the annotations for QuPath."""
    from ...exports.tables.annotations import write_annotations_geojson

    return write_annotations_geojson(job.project, job.atlas, job.out, job.progress, job.identified)


def summary(job: Request) -> list[Path]:
    """Write the summary."""
    from ...exports.tables.summary import write_summary

    return write_summary(job.project, job.atlas, job.out, job.identified)


def report(job: Request) -> list[Path]:
    """Write the report."""
    from ...exports.figures.report import write_report

    return write_report(job.project, job.atlas, job.out, job.identified, progress=job.progress)


def figures(kind: Literal["png", "svg"], job: Request) -> list[Path]:
    """Write the figures."""
    from ...exports.figures.files import write_figures
    from .study_exports import section_style

    style = section_style(job.project, job.options)
    return write_figures(job.project, job.atlas, job.out, kind, job.identified, job.progress, style)


def montage(job: Request) -> list[Path]:
    """Write each specimen's sections on one page."""
    from ...exports.figures.montage import write_montages
    from .study_exports import section_style

    style = section_style(job.project, job.options)
    return write_montages(job.project, job.needed_atlas, job.out, style, job.progress)


def study_results(kind: Literal["groups", "group-plots", "heatmap"], job: Request) -> list[Path]:
    """Write the study's tables, its plots or its heat maps."""
    from .study_exports import answer_questions, write_results

    answers, warnings = answer_questions(
        job.project, job.needed_atlas, job.located, job.options, job.progress
    )
    job.warnings.extend(warnings)
    return write_results(kind, answers, job.out, job.options)
