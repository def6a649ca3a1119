"""Opening an atlas by name, by path, or through a project's link."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...atlas.structures import StructureTree
from ...atlas.volume import Atlas
from ...base.caches import cached_arrays
from ...base.errors import InputError, RegistraError
from ...base.paths import absolute
from ...base.progress import Progress, silent
from ...base.types import Triple
from ...data.atlas_link import AtlasLink
from ...data.pictures.refusals import reading
from .axes import check_axes, store_axes, stored_axes
from .conversion import Facts, convert_atlas
from .files import AtlasFiles
from .finding import find_atlas_files
from .installed import installed_atlases

_CACHE_VERSION = 2
_ORGANS = {"heart", "liver", "lung", "limb", "gut"}
_BRAIN_PARTS = ("thalam", "hippocamp", "cerebell")
_BODY_PARTS = r"\b(heart|liver|lung|gut|mesenchyme|embryo)\b"


@dataclass(frozen=True, eq=False)
class OpenedAtlas(Atlas):
    """An atlas that was read from files, and remembers how.

    Attributes
    ----------
    labels_path, given_voxel_um, given_axes
        What the user chose, if anything.
    woolz_origin
        For one of EMAP's models, the Woolz coordinates of the first voxel.
    digest
        A hash of the voxels alone.
    """

    labels_path: Path | None = None
    given_voxel_um: Triple | None = None
    given_axes: str | None = None
    woolz_origin: tuple[int, ...] | None = None
    digest: str = ""


def open_atlas(
    name_or_path: str | Path,
    voxel_um: float | Triple | None = None,
    labels_path: Path | None = None,
    progress: Progress = silent,
    axes: str | None = None,
) -> OpenedAtlas:
    """Open an installed atlas, a folder, or a volume with the labels and names beside it.

    The first call converts the atlas into the cache. Later ones only map that into memory.
    `axes` stand in for the atlas's own, unless `name_axes` has stored others for it.
    """
    path = _atlas_path(name_or_path)
    given = voxel_triple(voxel_um)
    labels_path = absolute(labels_path) if labels_path else None
    files = find_atlas_files(path, labels_path)
    with reading(path, "an atlas"):
        key = f"atlas {_CACHE_VERSION} {_inputs(files)}"
    arrays = cached_arrays(key, lambda: convert_atlas(files, progress), progress)
    facts = Facts.model_validate_json(arrays["facts"].tobytes())
    size, own_axes = given or files.voxel_um or facts.voxel_um, files.axes or facts.axes
    given_axes = stored_axes(facts.digest) or (check_axes(axes) if axes else None)
    names = "\n".join(structure.name.lower() for structure in facts.structures)
    is_brain = all(part in names for part in _BRAIN_PARTS) and not re.search(_BODY_PARTS, names)
    has_body = any(structure.name.lower() in _ORGANS for structure in facts.structures)
    return OpenedAtlas(
        name=files.name,
        grey=arrays["grey"],
        # Given axes move no voxel, so projects still know the atlas after they are named.
        identity=hashlib.sha256(f"{facts.digest} {size} {own_axes}".encode()).hexdigest()[:24],
        voxel_um=size or (1.0, 1.0, 1.0),
        calibrated=size is not None,
        labels=arrays.get("labels"),
        structures=StructureTree(facts.structures),
        axes=given_axes or own_axes,
        is_brain=(files.is_brain and not has_body) or facts.is_ccf or is_brain,
        symmetric=files.symmetric or (facts.is_ccf and files.axes is None),
        hemispheres=arrays.get("hemispheres"),
        version=files.version or ("CCFv3" if facts.is_ccf else ""),
        stage=files.stage or ("adult" if facts.is_ccf else ""),
        synthetic_grey=facts.synthetic_grey,
        path=path,
        labels_path=labels_path,
        given_voxel_um=given,
        given_axes=given_axes,
        woolz_origin=facts.woolz_origin,
        digest=facts.digest,
    )


def name_axes(atlas: OpenedAtlas, axes: str | None) -> OpenedAtlas:
    """Store where each of an atlas's array axes starts, such as `asr`, and open it with them.

    They hold for every copy of these voxels on this computer. None returns to the atlas's own.
    """
    assert atlas.path is not None
    store_axes(atlas.digest, axes)
    return open_atlas(atlas.path, atlas.given_voxel_um, atlas.labels_path)


def _inputs(files: AtlasFiles) -> object:
    """Return what the conversion depends on. A folder that is renamed keeps its cache."""
    states = [
        (path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in files.paths
        for status in [path.stat()]
    ]
    roles = [name for name, value in files if isinstance(value, Path)]
    return states, roles, files.axes, files.stage


def _atlas_path(name_or_path: str | Path) -> Path:
    """Return the absolute path of an atlas that is given by its path or its installed name."""
    path = absolute(name_or_path)
    if path.exists():
        return path
    installed = installed_atlases()
    for atlas in installed:
        if atlas.name.casefold() == str(name_or_path).casefold():
            return atlas.path
    names = ", ".join(atlas.name for atlas in installed) or "none"
    hint = f"Installed: {names}. `registra atlas download` fetches one of BrainGlobe's."
    raise InputError(path, f"no such file, folder or installed atlas. {hint}")


def voxel_triple(voxel_um: float | Triple | None) -> Triple | None:
    """Return a user's voxel size as one length for each axis."""
    if voxel_um is None:
        return None
    sizes = np.ravel(voxel_um).astype(float)
    if len(sizes) not in (1, 3) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise RegistraError("A voxel size is one positive number of µm, or one for each axis.")
    first, second, third = np.broadcast_to(sizes, 3).tolist()
    return first, second, third


def link_to(atlas: Atlas) -> AtlasLink:
    """Return what a project stores to find this atlas again."""
    if atlas.path is None:
        raise RegistraError(f"The atlas {atlas.name} is in no file, so a project cannot use it.")
    link = AtlasLink(
        name=atlas.name, path=atlas.path, identity=atlas.identity, version=atlas.version
    )
    if isinstance(atlas, OpenedAtlas):
        return link.replace(
            labels_path=atlas.labels_path, voxel_um=atlas.given_voxel_um, axes=atlas.given_axes
        )
    return link


def open_linked(link: AtlasLink, progress: Progress = silent) -> OpenedAtlas:
    """Open a project's atlas: at its path, or else the installed one with the same content.

    An atlas whose content differs is never put in its place, since the results would be wrong.
    """
    try:
        atlas = open_atlas(link.path, link.voxel_um, link.labels_path, progress, link.axes)
    except InputError as error:
        problem = error.reason if link.path.exists() else f"it is no longer at {link.path}."
    else:
        if atlas.identity == link.identity:
            return atlas
        problem = "it has changed since the sections were placed in it."
    for installed in sorted(installed_atlases(), key=lambda other: other.name != link.name):
        with suppress(InputError):
            atlas = open_atlas(installed.path, link.voxel_um, progress=progress, axes=link.axes)
            if atlas.identity == link.identity:
                return atlas
    raise InputError(link.path, f"the project's atlas cannot be used: {problem} Relink it.")
