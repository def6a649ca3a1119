"""What an engine finds, and how far it can be trusted."""

from typing import Literal

from pydantic import Field

from ..base.types import Frozen
from ..geometry.transform import Transform
from ..geometry.trust import LocalTrust

Status = Literal["ok", "check", "failed"]


class Verdict(Frozen):
    """Whether a result can be trusted, and why not."""

    status: Status
    confidence: float = Field(default=0, ge=0, le=1)
    message: str = ""


class Result(Frozen):
    """What an automatic step found. It has no transform if the step failed."""

    transform: Transform | None = None
    verdict: Verdict
    models: tuple[str, ...] = ()
    """The name and version of each trained model that took part."""
    input_hash: str = ""
    """A hash of all that went into the result, so that a command can tell whether to run again."""


class Judgement(Frozen):
    """How well the current transform fits the images, after a person has changed it."""

    verdict: Verdict
    error_px: float | None = None
    error_um: float | None = None
    trust: LocalTrust | None = None
    """Where a section's corrected transform fits."""
    is_unfolded: bool = False
    """Whether the transform was found not to fold, which is too slow to check at every opening."""
    mapping_hash: str = ""
    """The item's `mapping_hash` when it was judged. Any later edit outdates the judgement."""
