"""Keeps the names of an eye's files and folders, which are often patients', out of exports.

Header fields never get this far: no reader copies one. Text that is burnt into a picture is the
job of `core/retina/blanking/mask.py`.
"""

import re

from ..project.item import Item
from ..project.sources import sources_of

_ROLES = {"source": "The OCT scan", "fundus": "The photograph", "vessel_weights": "The network"}
_ROLE = "|".join(_ROLES.values())
_FILE_WITH_SUFFIX = re.compile(r"^.*?\.\w+: (?!.*\.\w+: )", re.DOTALL)
_FILE_WITH_REASON = re.compile(r"^.*?: (?=(?:its?|there|this|the folder|reading) )", re.DOTALL)
_FOLDER_OF_MISSING_FILE = re.compile(r"(?<=there is no such file) in .*", re.DOTALL)
_MONTH = r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d[-/._ ]?[01]\d[-/._ ]?[0-3]\d|(?<!\d)\d{1,4}([-/.])\d\d?\1\d{1,4}"
    rf"|{_MONTH}[-/ ]*(\d\d?\w*,? )?(19|20)\d\d|\d-{_MONTH}-\d\d",
    re.IGNORECASE,
)


def holds_date(text: str) -> bool:
    """Whether a label such as a visit's name spells a date."""
    return bool(_DATE.search(text))


def title_of(item: Item, identified: bool = False) -> str:
    """Return an item's id, with its file's name unless it is an eye."""
    return item.id if _is_private(item, identified) else f"{item.id}: {item.source.path.name}"


def without_names(message: str, item: Item, identified: bool = False) -> str:
    """Return a message about an item with an eye's files called by their roles."""
    if not _is_private(item, identified):
        return message
    verdict = item.verdict()
    is_error = verdict.status == "failed" or message != verdict.message
    message = _FOLDER_OF_MISSING_FILE.sub(".", message)
    # The longest name goes first, since "Doe 1.tif" holds "1.tif".
    sources = sorted(sources_of(item).items(), key=lambda each: -len(each[1].path.name))
    for field, source in sources:
        path, name = source.path, re.escape(source.path.name)
        message = re.sub(rf"{re.escape(str(path))}(?![/\\\w])", _ROLES[field], message)
        # A folder may be called "scan", so a bare name counts only where messages put one.
        where = name if path.suffix else rf"^{name}(?=:| is | has )"
        message = re.sub(where, _ROLES[field], message)
    for folder in {source.path.parent for _, source in sources}:
        if folder.name:
            # The system's own errors quote whole paths, of files within a folder of B-scans too.
            message = re.sub(rf"{re.escape(str(folder))}(.*(?=['\"])|.*)", "a file", message)
    if re.match(rf"({_ROLE}): ", message):
        return message
    # What is left is a file within a folder of B-scans, or a file that was relinked since.
    if is_error and _FILE_WITH_REASON.match(message):
        return _FILE_WITH_REASON.sub("A file: ", message)
    return re.sub(rf"^.*?({_ROLE}): ", "A file: ", _FILE_WITH_SUFFIX.sub("A file: ", message))


def _is_private(item: Item, identified: bool) -> bool:
    return item.is_clinical and not identified
