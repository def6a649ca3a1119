"""Why a number that is rebuilt from sections cannot be trusted."""

from collections.abc import Callable, Iterable, Sequence

from ...base.types import Points
from ...data.verdict import Verdict
from ...project.section import Section
from ...project.sources import reported_verdict
from ..local_status import doubtful_at

MOST_DOUBTFUL = 0.1
"""The share of an outline, a domain or a set of cells that may lie where the fit is poor."""


def is_usable(section: Section) -> bool:
    """Whether a section is placed and is not excluded."""
    return not section.excluded and section.size is not None and section.transform() is not None


def name_sections(sections: Sequence[Section]) -> str:
    """Name the first few sections, and count the rest."""
    names = ", ".join(section.source.path.name for section in sections[:3])
    return names + (f" and {len(sections) - 3} more" if len(sections) > 3 else "")


def placement_doubt(
    sections: Iterable[Section],
    pixels_on: Callable[[Section], Points] | None = None,
    tolerated: float = 0,
) -> str:
    """Say which of the sections under a number are doubtful, or return "" if none is.

    Given the pixels that the number rests on, only those are judged, and a share is `tolerated`.
    """
    doubtful = [
        section
        for section in sections
        if (
            doubtful_at(section, pixels_on(section)).mean() > tolerated
            if pixels_on
            else reported_verdict(section).status != "ok"
        )
    ]
    return f"It rests on doubtful tissue of {name_sections(doubtful)}." if doubtful else ""


def verdict_of(doubts: Iterable[str], failure: str = "") -> Verdict:
    """Return `failed` with a failure, else `check` with any doubt that is not "", else `ok`."""
    message = " ".join(filter(None, [failure, *doubts]))
    return Verdict(status="failed" if failure else "check" if message else "ok", message=message)
