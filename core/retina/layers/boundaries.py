"""The two boundaries between which the retina's thickness is measured."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array, Mask
from ...data.verdict import Verdict

AUTHORS = ("the device", "Registra", "a person")
DEVICE, REGISTRA, PERSON = range(3)
_USUAL_DOUBTS = 0.2
"""The disc alone can take up this share of a sound scan."""
_HOPELESS_DOUBTS = 0.95
_HUMAN_UM = (150, 600)


@dataclass(frozen=True, eq=False)
class Boundaries:
    """The inner limiting membrane, then Bruch's membrane. Each array is (2, B-scan, A-scan).

    Attributes
    ----------
    depths
        float32 pixels, always finite and in order. The centre of a B-scan's top row is 0.
    doubts
        Where a depth is only a guess.
    authors
        Who set each depth, as an index into `AUTHORS`.
    """

    depths: Array
    doubts: Mask
    authors: Array

    @property
    def ilm(self) -> Array:
        """The inner limiting membrane's depth, as (B-scan, A-scan)."""
        return np.asarray(self.depths[0])

    @property
    def bm(self) -> Array:
        """Bruch's membrane's depth, as (B-scan, A-scan)."""
        return np.asarray(self.depths[1])

    @property
    def doubtful(self) -> Mask:
        """The A-scans to leave out of any mean."""
        return np.asarray(self.doubts.any(axis=0))

    def thickness(self) -> Array:
        """Return the retina's thickness in pixels, or NaN where it is doubtful."""
        return np.where(self.doubtful, np.nan, self.bm - self.ilm)

    def verdict(self, depth_um: float | None = None) -> Verdict:
        """Judge the whole scan, by its share of doubts and by its thickness at this scale."""
        share = float(self.doubtful.mean())
        if share > _HOPELESS_DOUBTS:
            advice = "B-scans must show it clearly, not overexposed, with the vitreous at the top."
            return Verdict(status="failed", message=f"No retina was found. {advice}")
        if share > _USUAL_DOUBTS:
            message = f"The boundaries are doubtful in {share:.0%} of the A-scans."
            return Verdict(status="check", confidence=1 - share, message=message)
        usual_um = depth_um and depth_um * float(np.nanmedian(self.thickness()))
        if usual_um is not None and not _HUMAN_UM[0] < usual_um < _HUMAN_UM[1]:
            message = (
                f"At {depth_um:.3g} µm a voxel, the median thickness is {usual_um:.0f} µm, "
                "where about 300 is usual. Check the voxel's height."
            )
            return Verdict(status="check", confidence=0.5, message=message)
        return Verdict(status="ok", confidence=1 - share)

    def whose(self) -> str:
        """Say who set the boundaries, such as "the device (94%) and Registra (6%)"."""
        shares = np.bincount(self.authors.ravel(), minlength=len(AUTHORS)) / self.authors.size
        if shares.max() == 1:
            return AUTHORS[shares.argmax()]
        *others, last = (
            f"{AUTHORS[author]} ({'under 1%' if share < 0.01 else f'{min(share, 0.99):.0%}'})"
            for author, share in enumerate(shares)
            if share
        )
        return f"{', '.join(others)} and {last}"
