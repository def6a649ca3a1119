"""Why a number that is rebuilt from sections cannot be trusted."""

from collections.abc import Iterable, Sequence

from ...data.verdict import Verdict
from ...project.section import Section
from ...project.sources import reported_verdict


def is_usable(section: Section) -> bool:
    """Whether a section is placed and is not excluded."""
    return not section.excluded and section.size is not None and section.transform() is not None


def name_sections(sections: Sequence[Section]) -> str:
    """Name the first few sections, and count the rest."""
    names = ", ".join(section.source.path.name for section in sections[:3])
    return names + (f" and {len(sections) - 3} more" if len(sections) > 3 else "")


def placement_doubt(sections: Iterable[Section]) -> str:
    """Say which of the sections under a number are not `ok`, or return "" if all are."""
    doubtful = [each for each in sections if reported_verdict(each).status != "ok"]
    return f"It rests on doubtful sections: {name_sections(doubtful)}." if doubtful else ""


def verdict_of(doubts: Iterable[str], failure: str = "") -> Verdict:
    """Return `failed` with a failure, else `check` with any doubt that is not "", else `ok`."""
    message = " ".join(filter(None, [failure, *doubts]))
    return Verdict(status="failed" if failure else "check" if message else "ok", message=message)
