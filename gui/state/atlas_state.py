"""The state of the Atlas tab."""

from collections.abc import Sequence

import numpy as np
from skimage.measure import points_in_poly

from ...core.analysis import annotations
from ...core.atlas.pose import Pose, StandardView, plane_at, standard_views
from ...core.atlas.volume import Atlas
from ...core.base.types import XY, Array, Points
from ...core.data.verdict import Verdict
from ...core.geometry.stages import Affine, Plane
from ...core.geometry.transform import Transform, flat_section
from ...core.project.annotation import Annotation
from ...core.project.section import Section
from ...core.project.specimen import DEFAULT_SPECIMEN, Specimen
from .document import Document
from .geometry import CanvasGeometry
from .grouping import BySpecimen
from .measuring_ahead import MeasureAhead
from .point_totals import PointTotals
from .section_loading import AtlasLoader, SectionLoader
from .selection import Selection
from .tab_state import TabState
from .worker import Worker


class SectionGeometry(CanvasGeometry[Section]):
    """The section's canvas, and that of the flat cut, which has the same pixels."""

    source_image, target_image = "section", "cut"

    def __init__(
        self,
        selection: Selection[Section],
        document: Document,
        atlases: AtlasLoader,
        loader: SectionLoader,
    ) -> None:
        super().__init__(selection)
        self._document, self._atlases, self._loader = document, atlases, loader

    def starting_transform(self, item: Section) -> Transform | None:
        if self._atlases.atlas is None or item.size is None:
            return None
        views = standard_views(self._atlases.atlas)
        orientation = self._document.project.specimen_of(item).orientation
        view = next((v for v in views if v.name == orientation), views[0])
        return flat_section(self.standard_plane(view, item))

    def standard_plane(self, view: StandardView, section: Section) -> Plane:
        """Return the middle plane of a view, laid over the tissue of the section on show."""
        assert self._atlases.atlas and section.size
        tissue = self._loader.tissue_bounds
        corner, end = ((0, 0), section.size) if tissue is None else tissue + 0.5
        width, height = np.maximum(np.subtract(end, corner), 1).round().astype(int).tolist()
        pose = Pose(view, self._atlases.atlas.centre_um[view.axis])
        pixel_um = section.pixel_um if self._atlases.atlas.calibrated else None
        plane = plane_at(pose, self._atlases.atlas, (width, height), pixel_um)
        return plane.after(Affine(matrix=((1, 0, -corner[0]), (0, 1, -corner[1]))))

    def target_at(self, xy: Points) -> Points:
        flat = self._flat_transform()
        return flat(xy) if flat else np.full((*xy.shape[:-1], 3), np.nan)

    def target_position(self, targets: Points) -> Points:
        flat = self._flat_transform()
        return flat.inverse()(targets) if flat else np.full((*targets.shape[:-1], 2), np.nan)

    def target_unit(self) -> tuple[float, str]:
        return 1.0, "voxels" if self._atlases.atlas and not self._atlases.atlas.calibrated else "µm"

    def doubtful_spot(self) -> XY | None:
        item = self._selection.item
        return item.trust.worst if item and item.trust and not item.accepted else None

    def landmark_circle(self, centre: Points, radius: float) -> Points:
        flat = self._flat_transform()
        return super().landmark_circle(centre, radius / flat.plane.pixel_um() if flat else np.nan)

    def measure(self, annotation: Annotation) -> annotations.Measurement:
        assert self._selection.item
        return annotations.measure(self._selection.item, annotation, self._atlases.atlas)

    def measured_by(self) -> object:
        return self._atlases.atlas

    def describe(self, annotation: Annotation) -> str:
        if not (self._selection.item and self._atlases.atlas):
            return ""
        return annotations.structures_text(
            annotations.structures(self._selection.item, annotation, self._atlases.atlas), 3
        )

    def annotation_points(self, annotation: Annotation, image: str) -> Points | None:
        positions = super().annotation_points(annotation, image)
        if positions is None or self._selection.item is None or image == self.source_image:
            return positions
        path = annotations.outline(annotation)
        for piece in self._selection.item.pieces:  # the cut's canvas shows each piece's own plane
            inside = points_in_poly(path, piece.outline)
            positions[inside] = piece.transform.warp(path[inside])
        return positions

    def _flat_transform(self) -> Transform | None:
        start = self._selection.item and (
            self._selection.item.base or self.starting_transform(self._selection.item)
        )
        return flat_section(start.surface) if start else None


class AtlasState(TabState[Section]):
    """The project's sections, with the open atlas and the pixels of the section on show.

    Attributes
    ----------
    sought
        The ids of the structures to tint while the atlas is browsed.
    """

    noun = "section"
    geometry: SectionGeometry

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document, worker)
        self._piece: tuple[str, int] | None = None
        self._point_totals = PointTotals(())
        self._browsed: tuple[Atlas, Pose] | None = None
        self.sought: tuple[int, ...] = ()
        self.atlas_loader = AtlasLoader(document, worker, self)
        self.loader = SectionLoader(document, worker, self)
        self.measuring = MeasureAhead(document, worker, self.atlas_loader)
        self.grouping = BySpecimen()
        self.geometry = SectionGeometry(self.selection, document, self.atlas_loader, self.loader)
        for loader in (self.atlas_loader, self.loader):
            loader.changed.connect(self.update)
        document.replaced.connect(self._stop_browsing)

    @property
    def atlas(self) -> Atlas | None:
        """The project's atlas, once it is open."""
        return self.atlas_loader.atlas

    @property
    def specimen(self) -> Specimen:
        """The specimen of the section on show."""
        project = self.document.project
        return project.specimen_of(self.item) if self.item else Specimen(name=DEFAULT_SPECIMEN)

    @property
    def specimen_sections(self) -> tuple[Section, ...]:
        """All the sections of that specimen."""
        return self.document.project.sections_of(self.specimen)

    @property
    def selected_specimens(self) -> list[Specimen]:
        """The specimens of all the selected sections."""
        names = {section.specimen for section in self.selection.items}
        return [each for each in self.document.project.specimens if each.name in names]

    @property
    def piece(self) -> int | None:
        """The index of the piece that corrections act on, or None for the section itself."""
        if self.item and self._piece and self._piece[0] == self.item.id:
            return self._piece[1] if self._piece[1] < len(self.item.pieces) else None
        return None

    @property
    def point_totals(self) -> PointTotals:
        """The sets of points on all the sections."""
        self._point_totals = self._point_totals.following(self.items())
        return self._point_totals

    @property
    def browsed(self) -> Pose | None:
        """The plane on show while there is an atlas and no section. It is not in the project."""
        if self.item or (atlas := self.atlas) is None:
            return None
        if self._browsed is None or self._browsed[0] is not atlas:
            view = standard_views(atlas)[0]
            self._browsed, self.sought = (atlas, Pose(view, atlas.centre_um[view.axis])), ()
        return self._browsed[1]

    def browse(self, pose: Pose) -> None:
        """Show another plane of the atlas, as `browsed`."""
        self._browsed = (self.atlas, pose) if self.atlas else None
        self.update()

    def _stop_browsing(self) -> None:
        self._browsed = None

    def choose_piece(self, index: int | None) -> None:
        """Direct corrections at one of the section's pieces, or at the rest of it."""
        self._piece = (self.item.id, index) if self.item and index is not None else None
        self.update()

    def items(self) -> Sequence[Section]:
        return self.document.project.sections

    def load_images(self) -> None:
        self.loader.follow(self.item, self.selection.neighbours)

    @staticmethod
    def read_thumbnail(item: Section) -> Array:
        from ...core.io.images import open_image

        return open_image(item.source).rgb(112)

    def rating(self, item: Section, verdict: Verdict) -> str:
        """Return how much of the tissue fits, unless the doubt is about the whole section."""
        trust = item.trust
        if trust is None or item.accepted or not trust.answers_for(verdict.status, verdict.message):
            return ""
        return f"{int(100 * (1 - trust.doubtful_share))}% fits"

    def label(self, item: Section) -> str:
        source = item.source
        part = f" at {source.crop[0]}, {source.crop[1]}" if source.crop else ""
        return source.path.stem + (f" #{source.scene + 1}" if source.scene else "") + part
