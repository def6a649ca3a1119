"""A study as one HTML file that needs nothing else, with the doubtful cases first."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ...atlas.volume import NO_VOXEL_SIZE, Atlas
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.version import program_version
from ...data.verdict import Verdict
from ...io.oct import open_scan
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.sources import reported_verdict
from ..privacy import title_of, without_names
from ..tables.annotations import described
from .captions import atlas_title
from .files import figure_of
from .panel import encoded, printable

_DPI, _MAX_SIDE = 110, 720
_ORDER = ("failed", "check", "ok")
_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Registra report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; max-width: 1080px; margin: 2em auto;
       padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { text-align: left; vertical-align: top; padding: .25em 1em .25em 0;
         border-bottom: 1px solid #ddd }
section { border-top: 2px solid #ccc; margin-top: 2em; break-inside: avoid }
img { max-width: 100% }
.failed, .check, .ok, .excluded { padding: .1em .5em; border-radius: .3em; font-weight: 600 }
.failed { background: #f8d0c4 } .check { background: #fdecb0 } .ok { background: #cde6f7 }
.excluded { background: #e4e4e4 }
</style></head><body>
"""


class _Html(str):
    """Markup of our own. Any other text is escaped wherever it is put."""


def write_report(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    identified: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write the report. `identified` keeps eyes' file names and their photographs' borders."""
    if not project.items:
        raise RegistraError("The project is empty, so there is nothing to report.")
    cases = [(item, reported_verdict(item)) for item in project.items]
    cases.sort(key=lambda c: (c[0].excluded, _ORDER.index(c[1].status), c[1].confidence))
    rows, sections = [], []
    for number, (item, verdict) in enumerate(cases):
        progress(number / len(cases), f"Drawing {item.id}")
        title = title_of(item, identified)
        message = without_names(verdict.message, item, identified)
        status = "excluded" if item.excluded else verdict.status
        badge = _tag("span", status, f'class="{status}"')
        link = title if item.excluded else _tag("a", title, f'href="#case-{number}"')
        rows.append((link, badge, f"{verdict.confidence:.2f}", item.origin, message))
        if not item.excluded:
            heading = _tag("h2", _joined([title, " ", badge]))
            body = _joined([heading, _tag("p", message), *_details(item, atlas, identified)])
            sections.append(_tag("section", body, f'id="case-{number}"'))
    parts = [
        _tag("h1", "Registra report"),
        _tag("p", _counts(cases)),
        _tag("p", _methods(project, atlas)),
        _table(("Item", "Status", "Confidence", "Origin", "Message"), rows),
        *sections,
    ]
    write_atomically(out, (_HEAD + "\n".join(parts) + "\n</body></html>\n").encode())
    return [out]


def _counts(cases: Sequence[tuple[Item, Verdict]]) -> str:
    counts = Counter("excluded" if item.excluded else verdict.status for item, verdict in cases)
    listed = ", ".join(f"{counts[key]} {key}" for key in (*_ORDER, "excluded") if counts[key])
    meaning = "Failed has no result, check has one that a person must look at, and ok is trusted."
    return f"{listed}. Doubtful cases come first. {meaning}"


def _methods(project: Project, atlas: Atlas | None) -> str:
    sentences = [
        f"Made with Registra {program_version()}, for research. It is not a medical device."
    ]
    if project.sections and atlas:
        series = (
            "as one series"
            if any(specimen.series for specimen in project.specimens)
            else "each on its own"
        )
        sentences.append(f"Sections were placed in {atlas_title(atlas)}, {series}.")
        if atlas.symmetric:
            sentences.append("The atlas is symmetric, so left and right are assumed.")
        if not atlas.calibrated:
            sentences.append(NO_VOXEL_SIZE)
    if project.eyes:
        sentences.append(
            "The scan's vessels are yellow on the photograph, and the ETDRS grid blue."
        )
    results = [item.automatic for item in project.items if item.automatic]
    if models := sorted({model for result in results for model in result.models}):
        sentences.append(f"Models: {', '.join(models)}.")
    return " ".join(sentences)


def _details(item: Item, atlas: Atlas | None, identified: bool) -> list[_Html]:
    parts = []
    try:
        jpeg = encoded(figure_of(item, atlas, _MAX_SIDE, identified), "jpeg", _DPI)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        parts.append(_Html(f'<img alt="The registration of {escape(item.id)}" src="{source}">'))
        parts += _thickness(item) if isinstance(item, Eye) else []
    except RegistraError as error:
        parts.append(_tag("p", f"No figure. {without_names(str(error), item, identified)}"))
    if item.annotations:
        keys = ["name", "shape", "size", "note"] + ["structures"] * (not isinstance(item, Eye))
        rows = ([record.get(key, "") for key in keys] for record in described(item, atlas))
        parts.append(_table([key.capitalize() for key in keys], rows))
    return parts


def _thickness(eye: Eye) -> list[_Html]:
    from ..retina.thickness import thickness_grid

    sectors, rows, caption = thickness_grid(eye, open_scan(eye.source))
    table = [_table(["Thickness, µm", *sectors], rows)] if rows else []
    return [*table, _tag("p", caption)] if caption else table


def _table(columns: Sequence[str], rows: Iterable[Iterable[str]]) -> _Html:
    lines = [_tag("tr", _joined(_tag("th", name) for name in columns))]
    lines += [_tag("tr", _joined(_tag("td", cell) for cell in row)) for row in rows]
    return _tag("table", _joined(lines))


def _tag(name: str, content: str, attributes: str = "") -> _Html:
    return _Html(f"<{f'{name} {attributes}'.strip()}>{_joined([content])}</{name}>")


def _joined(parts: Iterable[str]) -> _Html:
    return _Html("".join(p if isinstance(p, _Html) else escape(printable(p)) for p in parts))
