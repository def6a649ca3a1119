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
    if result:  # Its automatic fovea and disc were never confirmed, and could be invented.
        result = {key: value for key, value in result.items() if key not in ("fovea", "disc")}
        eye = eye | {"automatic": result}
    if source.get("digest") == _DIGEST_OF_NOTHING:
        eye = eye | {"source": source | {"digest": ""}}
    if source["path"].lower().endswith(".e2e") and result and result.get("transform"):
        message = "It was registered before its B-scans were aligned. Register it again."
        eye = eye | {"automatic": result | {"verdict": {"status": "check", "message": message}}}
    return eye


def _split_recipe(item: Document) -> Document:
    if not item.get("automatic"):
        return item
    result = dict(item["automatic"])
    result["input_hash"], _, series_hash = result.pop("recipe", "").partition("/")
    return item | {"automatic": result | ({"series_hash": series_hash} if series_hash else {})}


_STEPS: tuple[Callable[[Document], Document], ...] = (_from_version_1,)
FORMAT_VERSION = len(_STEPS) + 1
