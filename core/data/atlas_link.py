"""How a project refers to its atlas."""

from pathlib import Path

from ..base.types import Frozen, Triple


class AtlasLink(Frozen):
    """Which atlas the sections lie in: found by path, and failing that by identity."""

    name: str
    path: Path
    identity: str
    version: str = ""
    labels_path: Path | None = None
    """A label volume that the user chose, where the atlas's own path does not lead to it."""
    voxel_um: Triple | None = None
    """A voxel size that the user gave. It overrides the file's."""
    axes: str | None = None
    """Axes that the user named, so that they go with the project to another computer."""
