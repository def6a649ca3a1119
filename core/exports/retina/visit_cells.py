"""The cells that say whose eye a row is about, and when. A date leaves only as a number of days."""

from collections.abc import Iterator

from ...base.progress import Progress, portion
from ...project.frame.study_eye import StudyEye, Visit
from ...project.project import Project
from ..study_columns import visit_name


def eyes_in_turn(project: Project, progress: Progress) -> Iterator[tuple[StudyEye, Progress]]:
    """Yield each study eye of which the project has an image, with its share of the progress."""
    eyes = project.study_eyes()
    for number, eye in enumerate(eyes):
        share = portion(progress, number / len(eyes), (number + 1) / len(eyes))
        share(0, f"Exporting eye {number + 1} of {len(eyes)}")
        yield eye, share


def eye_cells(project: Project, eye: StudyEye) -> dict[str, object]:
    """Return the subject, the side and the group."""
    return {"subject": eye.subject, "eye": eye.side, "group": project.group_of(eye.images[0])}


def visit_columns(identified: bool, prefix: str = "") -> list[str]:
    """Return the columns of `visit_cells`."""
    return [prefix + name for name in ("visit", "day", "date")[: 3 if identified else 2]]


def visit_cells(
    eye: StudyEye, visit: Visit, identified: bool, prefix: str = ""
) -> dict[str, object]:
    """Return a visit's name, its days from the eye's first, and if `identified` its date."""
    cells = visit_name(eye, visit, identified), visit.day, visit.date
    return dict(zip(visit_columns(identified, prefix), cells, strict=False))
