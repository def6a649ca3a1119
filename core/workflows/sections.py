"""The jobs for one section. The engine is imported late, so a refusal need not wait for torch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..atlas.placing.doubts import DOUBTFUL, count_broken, weigh_trust
from ..atlas.volume import Atlas
from ..base.errors import FitError, InputError, RegistraError
from ..base.progress import Progress, silent
from ..base.types import XY
from ..data.placement import Orientation, Placement
from ..data.source import Source
from ..data.verdict import Judgement, Verdict
from ..geometry.stages import Plane
from ..geometry.transform import Transform
from ..project import provenance
from ..project.project import Project
from ..project.section import Section
from ..project.section_edits import setting_doubts, with_transform
from .items import Input, as_source, inspect
from .listing import section_sources

_BEFORE = "Before the correction:"
_SEVERAL_SECTIONS = (
    "The picture seems to hold {} sections. Split it with --split-slides, or in the window. "
)


def new_sections(project: Project, paths: Iterable[Input]) -> list[Section]:
    """Make a section, with an unused id, for each scene of each image in these files and folders.

    A `Source` is taken as it is. An unreadable file gets a section too, which `place` fails.
    """
    given = list(paths)
    sources = section_sources(path for path in given if not isinstance(path, Source))
    sources += [as_source(source) for source in given if isinstance(source, Source)]
    ids = project.new_ids("section", len(sources))
    return [Section(id=new, source=source) for new, source in zip(ids, sources, strict=True)]


def place(
    section: Section, atlas: Atlas, orientation: Orientation | None, progress: Progress = silent
) -> Section:
    """Return the section with a new automatic result. An unusable file gives a `failed` one."""
    from ..analysis.section_tissue import section_tissue
    from ..analysis.tissue import with_tissue
    from ..atlas.tissue.segmentation import is_one_body
    from ..io.images import open_image, split_slide

    section = inspect(section)
    try:
        if open_image(section.source).size != section.size:
            raise InputError(section.source.path, "its size has changed since it was aligned.")
        section = with_tissue(section)
        placement = place_section(section, atlas, orientation, progress)
        verdict = placement.verdict
        # One of a slide's sections can match well, and the others' points would pass with it.
        if placement.transform and not placement.is_crop:
            is_single = verdict.status == "ok" and (
                section.source.crop is not None or is_one_body(section_tissue(section))
            )
            if not is_single and (count := len(split_slide(section.source))) > 1:
                message = f"{_SEVERAL_SECTIONS.format(count)}{verdict.message}".strip()
                confidence = min(verdict.confidence, 0.5)
                verdict = Verdict(status="check", confidence=confidence, message=message)
        section = section.replace(automatic=placement.replace(verdict=verdict))
    except RegistraError as error:
        return section.with_failure(str(error))
    return provenance.stamp(section, placing_context(atlas, orientation))


def placing_context(atlas: Atlas, orientation: Orientation | None) -> object:
    """Return all that decides a placement, besides the section and the engine."""
    from ..atlas.learned.model import model_for

    model = model_for(atlas)
    geometry = atlas.voxel_um, atlas.calibrated, atlas.axes
    return atlas.identity, geometry, orientation, model and model.name


def place_section(
    section: Section,
    atlas: Atlas,
    orientation: Orientation | None = None,
    progress: Progress = silent,
) -> Placement:
    """Find a section's plane and warp. Edits play no part, apart from those to its mask."""
    from ..analysis.section_tissue import tissue_to_place
    from ..atlas.placing.placement import place_tissue

    return place_tissue(tissue_to_place(section), atlas, section.hints, orientation, progress)


def rerank(
    section: Section,
    atlas: Atlas,
    progress: Progress = silent,
    orientation: Orientation | None = None,
) -> Placement:
    """Return the placement for a section's present ticks.

    An `ok` placement that they support stays. Any other is searched for again, since its
    candidates were found without them.
    """
    from ..analysis.section_tissue import tissue_to_place
    from ..atlas.placing.placement import place_tissue, rerank_candidates

    if section.automatic is None:
        raise FitError("The section has no candidates yet. Place it first.")
    tissue = tissue_to_place(section)
    kept = rerank_candidates(section.automatic, tissue, atlas, section.hints)
    return kept or place_tissue(tissue, atlas, section.hints, orientation, progress)


def refine_from(
    section: Section,
    atlas: Atlas,
    plane: Plane,
    progress: Progress = silent,
    within: Sequence[XY] | None = None,
    keep_tilt: bool = False,
) -> Transform:
    """Snap a rough plane to the best fit near it: of the section, or of its tissue `within`.

    The plane goes through the section's active landmarks, and holds its ticks if one nearby does.
    `keep_tilt` holds the cutting angle, as a section of a series needs.
    """
    from ..analysis.section_tissue import tissue_to_fit
    from ..atlas.placing.refining import refine_plane

    tissue = tissue_to_fit(section, within)
    piece = next(
        (i for i, p in enumerate(section.pieces) if within and p.outline == tuple(within)), None
    )

    def broken(transform: Transform) -> int:
        refined = with_transform(section, transform, piece)
        return count_broken(refined.hints, atlas, refined.base or transform, tissue.size, True)

    landmarks = () if within else section.landmarks
    is_apart = not within and section.automatic is not None and section.automatic.is_reassembled
    return refine_plane(tissue, atlas, plane, landmarks, broken, keep_tilt, progress, is_apart)


def judge_section(section: Section, atlas: Atlas) -> Judgement:
    """Judge the transform in force, with its landmarks and pieces, against picture and atlas.

    Corrections can mend a part that did not fit. They cannot show that a doubtful plane is the
    right one. An acceptance plays no part.
    """
    from ..analysis.section_tissue import placed_tissue
    from ..atlas.fine.warp import assess_mapping

    verdict, transform = _judge_corrections(section, atlas), section.transform()
    if not section.is_corrected:
        return Judgement(verdict=verdict)
    with suppress(InputError):
        if transform and (tissue := placed_tissue(section)).mask.any():
            trust = assess_mapping(tissue, atlas, transform.plane, section.map)
            if (before := section.automatic and section.automatic.trust) and (
                verdict.message == f"{_BEFORE} {before.sole_message}"
            ):
                verdict = Verdict(status="ok", confidence=verdict.confidence)
            verdict, trust = weigh_trust(verdict, trust)
            return Judgement(verdict=verdict, trust=trust)
    return Judgement(verdict=verdict)


def _judge_corrections(section: Section, atlas: Atlas) -> Verdict:
    from ..analysis.section_tissue import placed_tissue
    from ..atlas.placing.judging import judge_correction

    unjudged = section.replace(accepted=False, judgement=None)
    transform, automatic = section.transform(), section.automatic
    if transform is None:
        return unjudged.verdict()
    doubts = setting_doubts(section, atlas)
    by_hand = section.manual or section.landmarks_alone
    if automatic is None or automatic.transform is None or by_hand:
        message = " ".join([*doubts, unjudged.verdict().message])
        return Verdict(status="check", message=message)
    try:
        tissue = placed_tissue(section)
        doubts += judge_correction(tissue, atlas, transform, automatic.transform, section.hints)
    except InputError as error:
        doubts.append(f"The correction could not be compared with the picture. {error}")
    before = automatic.verdict
    if doubts:
        confidence = min(before.confidence, DOUBTFUL)
        if before.status != "ok" and not any(doubt in before.message for doubt in doubts):
            doubts.append(f"{_BEFORE} {before.message}")
        return Verdict(status="check", confidence=confidence, message=" ".join(doubts))
    if before.status != "ok" and section.is_corrected:
        before = before.replace(message=f"{_BEFORE} {before.message}")
    return before
