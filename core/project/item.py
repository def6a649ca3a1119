"""What a section and an eye have in common: a source, a result, and a person's edits."""

import hashlib
from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AwareDatetime, model_validator

from ..base.errors import FitError
from ..base.types import Frozen, Points, StoredSize
from ..data.source import Source
from ..data.verdict import Judgement, Result, Verdict
from ..geometry import landmarks
from ..geometry.landmarks import Landmark
from ..geometry.transform import Transform
from .annotation import Annotation, now
from .points import SavedPoints
from .roles import Alignment, Derived, Edit, File, Identity, Marks, Review

Origin = Literal["automatic", "edited", "accepted"]


_NOT_JUDGED = Verdict(
    status="check", message="Corrected by a person, and not yet compared with the images again."
)


def accept_as(grader: str = "") -> dict[str, Any]:
    """Return the fields of an item that this person accepts now."""
    return {"accepted": True, "accepted_by": grader.strip(), "accepted_at": now()}


class Item(Frozen):
    """One registration. The automatic result and a person's edits are stored apart.

    Attributes
    ----------
    id
        Unique in the project, and stable. It is the `item` column of tables.
    size
        The width and height of the section, or the scan's A-scans and B-scans. None until read.
    manual
        A placement that a person chose, moved or imported. It overrides the automatic one.
    landmarks_alone
        Whether the landmarks replace the placement instead of refining it.
    accepted_by, accepted_at
        Who accepted the result, as they typed their name, and when. They lapse with `accepted`.
    scripted
        The settings that a command gave, as `field=hash`. One that differs is a person's.
    """

    kind: ClassVar[Literal["section", "eye"]]
    is_clinical: ClassVar[bool]
    """Whether its files' names may be a patient's."""

    id: Identity[str]
    source: File[Source]
    size: Derived[StoredSize | None] = None
    automatic: Derived[Result | None] = None
    manual: Alignment[Transform | None] = None
    landmarks: Alignment[tuple[Landmark, ...]] = ()
    landmarks_alone: Edit[bool] = False
    annotations: Marks[tuple[Annotation, ...]] = ()
    point_sets: Marks[tuple[SavedPoints, ...]] = ()
    accepted: Review[bool] = False
    accepted_by: Review[str] = ""
    accepted_at: Review[AwareDatetime | None] = None
    locked: Review[bool] = False
    excluded: Review[bool] = False
    scripted: Derived[tuple[str, ...]] = ()
    judgement: Derived[Judgement | None] = None

    @model_validator(mode="before")
    @classmethod
    def _forget_lapsed_acceptance(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.get("accepted"):
            return given | {"accepted_by": "", "accepted_at": None}
        return given

    @property
    @abstractmethod
    def target_dimensions(self) -> int:
        """How many coordinates a mapped point has."""

    @property
    @abstractmethod
    def study_labels(self) -> dict[str, str]:
        """What it is from, by column: its specimen, or its subject, eye, visit and modality."""

    @property
    def source_pixel_um(self) -> float | None:
        """The size of its pixels, if they are square and it is known."""
        return None

    @property
    def edited(self) -> bool:
        """Whether a person has changed where the item's points map to."""
        return self.manual is not None or any(pair.active for pair in self.landmarks)

    @property
    def origin(self) -> Origin:
        """Whether the result is automatic, edited or accepted."""
        return "accepted" if self.accepted else "edited" if self.edited else "automatic"

    @property
    def is_held(self) -> bool:
        """Whether a person has edited, accepted or locked the result."""
        return self.edited or self.accepted or self.locked

    @property
    def input_hash(self) -> str:
        """What the automatic result was made from. A failure has none, so is tried again."""
        return self.automatic.input_hash if self.automatic and self.automatic.transform else ""

    @property
    def base(self) -> Transform | None:
        """The transform before landmarks."""
        return self.manual or (self.automatic.transform if self.automatic else None)

    @property
    def is_corrected(self) -> bool:
        """Whether points map elsewhere than the automatic result put them."""
        return self.manual is not None or any(pair.active for pair in self.landmarks)

    @property
    def mapping_hash(self) -> str:
        """A hash of all that decides where the item's points map to, or how that is judged."""
        fields = {"size", "landmarks", "landmarks_alone", "pieces"}
        fields |= {"ticks", "pixel_um", "channel", "tissue_strokes", "damage_strokes"}
        base = self.base.model_dump_json() if self.base else ""
        verdict = self.automatic.verdict.model_dump_json() if self.automatic else ""
        text = base + verdict + self.model_dump_json(include=fields)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def current_judgement(self) -> Judgement | None:
        """The judgement of the corrected transform, unless an edit has outdated it."""
        judgement = self.judgement
        return judgement if judgement and judgement.mapping_hash == self.mapping_hash else None

    @property
    def needs_judging(self) -> bool:
        """Whether a person's correction has yet to be compared with the images."""
        return self.is_corrected and self.base is not None and self.current_judgement is None

    def with_failure(self, message: str) -> Self:
        """Return the item with an automatic result that failed."""
        return self.replace(automatic={"verdict": Verdict(status="failed", message=message)})

    def transform(self) -> Transform | None:
        """Return the transform in force, or None if there is no usable one."""
        try:
            return self._with_landmarks()
        except FitError:
            return None

    def map(self, points: ArrayLike) -> Points:
        """Map the item's pixels to the atlas or the photograph. NaN marks no result."""
        transform = self.transform()
        if transform is None:
            return np.full((*np.shape(points)[:-1], self.target_dimensions), np.nan)
        return transform(points)

    def verdict(self) -> Verdict:
        """Return the status of the transform in force, a person's edits included."""
        automatic = self.automatic.verdict if self.automatic else None
        if self.base is None:
            return automatic or Verdict(status="failed", message="Not registered yet.")
        judgement = self.current_judgement
        if not (judgement and judgement.is_unfolded) and (fault := self._fault_of_transform()):
            return fault
        if self.accepted:
            return Verdict(status="ok", confidence=1, message="Accepted by a person.")
        if automatic is None or self.manual or (self.edited and self.landmarks_alone):
            return Verdict(status="check", message="Placed by a person, and not yet accepted.")
        if not self.is_corrected:
            return automatic
        return judgement.verdict if judgement else _NOT_JUDGED

    def _fault_of_transform(self) -> Verdict | None:
        try:
            transform = self._with_landmarks()
        except FitError as error:
            return Verdict(status="failed", message=str(error))
        if transform and self.edited and self.size and len(transform.folded_points(self.size)):
            return Verdict(status="check", message="The warp folds. Move or switch off a landmark.")
        return None

    def _with_landmarks(self) -> Transform | None:
        base = self.base
        if base is None or self.size is None:
            return base
        fit = landmarks.fit_to_landmarks if self.landmarks_alone else landmarks.bend_through
        return fit(base, self.landmarks, self.size)
