"""Upgrading the documents of earlier format versions, one version at a time."""

import hashlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from .specimen import DEFAULT_SPECIMEN

Document = dict[str, Any]

_DIGEST_OF_NOTHING = hashlib.sha256().hexdigest()[:32]


def upgrade(project: Document, version: int) -> Document:
    """Return the `project` of a file of this format version, as the current version holds it."""
    for step in _STEPS[version - 1 :]:
        project = step(project)
    return project


def _from_version_1(project: Document) -> Document:
    """Version 1 was one specimen, and held both of a result's hashes in one `recipe`."""
    project = dict(project)
    settings = {key: project.pop(key) for key in ("orientation", "series") if key in project}
    sections = project.get("sections", [])
    folders = {PurePosixPath(section["source"]["path"]).parent.name for section in sections}
    name = folders.pop() if len(folders) == 1 else ""
    name = DEFAULT_SPECIMEN if name in ("", "..") else name
    project["specimens"] = [{"name": name, **settings}] if sections else []
    project["sections"] = [_upgrade_section(section, name) for section in sections]
    project["eyes"] = [_upgrade_eye(_split_recipe(eye)) for eye in project.get("eyes", [])]
    return project


def _upgrade_section(section: Document, specimen: str) -> Document:
    """Version 1's landmarks all reached a quarter of the way across the image."""
    landmarks = [pair | {"radius": "wide"} for pair in section.get("landmarks", [])]
    return _split_recipe(section) | {"specimen": specimen, "landmarks": landmarks}


def _upgrade_eye(eye: Document) -> Document:
    """Version 1 hashed no file of some DICOM folders, and did not align an .e2e file's B-scans."""
    source, result = eye["source"], eye.get("automatic")
    if result:
        result = _with_unconfirmed_anatomy(result)
        eye = eye | {"automatic": result}
    if source.get("digest") == _DIGEST_OF_NOTHING:
        eye = eye | {"source": source | {"digest": ""}}
    if source["path"].lower().endswith(".e2e") and result and result.get("transform"):
        message = "It was registered before its B-scans were aligned. Register it again."
        eye = eye | {"automatic": result | {"verdict": {"status": "check", "message": message}}}
    return eye


def _with_unconfirmed_anatomy(result: Document) -> Document:
    """Version 1 could invent a fovea and a disc, so they are shown, but nothing rests on them."""
    result = dict(result)
    marks = {key: result.pop(key, None) for key in ("fovea", "disc")}
    if not any(marks.values()):
        return result
    message = "Registra 0.1.0 found it, and could be far out. Register the eye again."
    status = "check" if marks["fovea"] else "failed"
    return result | {"in_photograph": marks | {"status": status, "message": message}}


def _split_recipe(item: Document) -> Document:
    if not item.get("automatic"):
        return item
    result = dict(item["automatic"])
    result["input_hash"], _, series_hash = result.pop("recipe", "").partition("/")
    return item | {"automatic": result | ({"series_hash": series_hash} if series_hash else {})}


_STEPS: tuple[Callable[[Document], Document], ...] = (_from_version_1,)
FORMAT_VERSION = len(_STEPS) + 1
