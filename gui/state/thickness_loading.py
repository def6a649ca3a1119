"""Finding the boundaries of the eye on show in the background, and measuring between them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ...core.base.progress import Progress
from ...core.data.corrections import Correction
from ...core.project.eye import Eye
from .worker import Worker

if TYPE_CHECKING:
    from ...core.analysis.thickness import Thickness
    from ...core.data.scan import Scan
    from ...core.retina.layers.boundaries import Boundaries


class ThicknessLoader:
    """Keeps `boundaries` and `measured` those of the eye on show, or None while they load.

    Attributes
    ----------
    problem
        Why they cannot be had.
    neighbours_follow
        Whether the next correction also moves the B-scans around its own.
    """

    def __init__(self, worker: Worker, loaded: Callable[[], None]) -> None:
        self._worker, self._loaded = worker, loaded
        self.neighbours_follow = True
        self.boundaries: Boundaries | None = None
        self.measured: Thickness | None = None
        self.problem = ""
        self._source: tuple[Scan | None, float | None] = (None, None)
        self._is_requested = False
        self._automatic: Boundaries | None = None
        self._corrections: tuple[Correction, ...] | None = None
        self._eye: Eye | None = None

    def follow(self, eye: Eye | None, scan: "Scan | None", may_start: bool) -> None:
        """Start whatever the eye needs. Finding takes seconds, so it waits for `may_start`."""
        source = (scan, eye.depth_um if eye else None)
        if source != self._source:
            self._worker.forget(self)
            self._source, self._is_requested, self.problem = source, False, ""
            self._automatic = self.boundaries = self.measured = None
            self._corrections = self._eye = None
        if eye is None or scan is None:
            return
        if may_start and not self._is_requested:
            self._is_requested = True
            self._worker.latest(self, partial(_find, scan, eye.depth_um), self._keep, self._fail)
        if self._automatic is None or eye is self._eye:
            return
        from ...core.analysis.eye_boundaries import with_corrections
        from ...core.analysis.thickness import measure_thickness

        if self.boundaries is None or eye.layer_corrections != self._corrections:
            self.boundaries = with_corrections(self._automatic, eye, scan)
        self._eye, self._corrections, self.measured = eye, eye.layer_corrections, None
        measure = partial(measure_thickness, eye, scan, self.boundaries)
        self._worker.latest(self, lambda _: measure(), self._keep_measured, self._fail)

    def _keep(self, automatic: "Boundaries") -> None:
        self._automatic = automatic
        self._loaded()

    def _keep_measured(self, measured: "Thickness") -> None:
        self.measured = measured
        self._loaded()

    def _fail(self, error: Exception) -> None:
        self.problem = self._worker.reason(error)
        self._loaded()


def _find(scan: "Scan", depth_um: float | None, progress: Progress) -> "Boundaries":
    from ...core.analysis.eye_boundaries import automatic_boundaries

    return automatic_boundaries(scan, depth_um, progress)
