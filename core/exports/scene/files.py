"""A scene as files for other viewers: OBJ meshes, points, a list of them, and its pictures."""

import io
import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ...atlas.pose import direction
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Points
from ..encoding import png_bytes
from ..sections.sampling import provenance
from .camera import VIEWS
from .meshes import Mesh
from .parts import Cloud, Part, Rod, Scene, Sheet, Surface
from .render import OPACITIES, render

_PICTURE_SIZE = (1600, 1200)
_SCRIPT = "show_in_brainrender.py"


def write_scene(scene: Scene, out: Path, view: str, progress: Progress = silent) -> list[Path]:
    """Write `scene.png` from one of `VIEWS`, `scene.json`, and the files of each part.

    Positions are in BrainGlobe's axes, which brainrender expects, if the atlas's own are known.
    """
    atlas, entries = scene.atlas, []
    picture = render(scene, VIEWS[view], _PICTURE_SIZE, progress=portion(progress, 0, 0.6))
    contents = {"scene.png": png_bytes(np.asarray(picture))}
    for number, part in enumerate(scene.parts, 1):
        progress(0.6 + 0.4 * number / len(scene.parts), "Writing the scene")
        name = re.sub(r"[^A-Za-z0-9]+", "-", f"{part.kind} {part.specimen} {part.name}")
        own = _files_of(part, f"{number:03d}-{name[:60].strip('-')}", atlas)
        contents |= own
        entries.append(_entry(part, next(iter(own))))
    about = provenance(atlas) | ({"frame": "array axes from front/top/right"} if atlas.axes else {})
    listing = about | {"parts": entries, "warnings": scene.warnings}
    contents["scene.json"] = json.dumps(listing, indent=1).encode()
    contents[_SCRIPT] = (
        files("registra.resources").joinpath("templates", f"{_SCRIPT}.txt").read_bytes()
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        write_atomically(out / name, content)
    return [out / name for name in contents]


def _entry(part: Part, file: str) -> dict[str, Any]:
    return {
        "file": file,
        "kind": part.kind,
        "name": part.name,
        "specimen": part.specimen,
        "status": "check" if part.is_doubtful else "ok",
        "colour": "#{:02x}{:02x}{:02x}".format(*part.colour),
        "opacity": _opacity(part),
    }


def _opacity(part: Part) -> float:
    return round(OPACITIES.get(part.kind, (0.9,))[0] + 0.1, 2)


def _files_of(part: Part, stem: str, atlas: Atlas) -> dict[str, bytes]:
    """Return a part's files by name, the main one first."""
    if isinstance(part, Cloud):
        points = _in_brainglobe(atlas, part.points)
        return {f"{stem}.npy": _npy(points), f"{stem}.ply": _ply(points)}
    if isinstance(part, Rod):
        ends, marks = (_in_brainglobe(atlas, each) for each in (part.ends, part.marks))
        line = _rows("v %.1f %.1f %.1f", ends) + "l 1 2\n" * bool(len(ends))
        arrays = {f"{stem}.npy": _npy(ends), f"{stem}-marks.npy": _npy(marks)}
        return arrays | {f"{stem}.obj": line.encode()}
    assert isinstance(part, Surface | Sheet)
    places = part.places if isinstance(part, Sheet) else None
    obj = f"mtllib {stem}.mtl\nusemtl {stem}\n{_obj(part.mesh, atlas, places)}"
    written, material = {f"{stem}.obj": obj.encode()}, f"newmtl {stem}\nd {_opacity(part)}\n"
    if isinstance(part, Sheet):
        written[f"{stem}.png"] = png_bytes(part.picture)
        material += f"Kd 1 1 1\nmap_Kd {stem}.png\n"
    else:
        material += _rows("Kd %.3f %.3f %.3f", np.array([part.colour]) / 255)
    return written | {f"{stem}.mtl": material.encode()}


def _brainglobe_axes(atlas: Atlas) -> Array:
    return np.array([direction(atlas, to) for to in "pil"]) if atlas.axes else np.eye(3)


def _in_brainglobe(atlas: Atlas, points_um: Points) -> Points:
    axes = _brainglobe_axes(atlas)
    return np.asarray((points_um - atlas.centre_um) @ axes.T + np.abs(axes) @ atlas.centre_um)


def _obj(mesh: Mesh, atlas: Atlas, places: Points | None) -> str:
    is_mirrored = np.linalg.det(_brainglobe_axes(atlas)) < 0
    faces = mesh.faces[:, :: -1 if is_mirrored else 1] + 1
    text = _rows("v %.1f %.1f %.1f", _in_brainglobe(atlas, mesh.vertices))
    if places is None:
        return text + _rows("f %d %d %d", faces)
    text += _rows("vt %.4f %.4f", places * (1, -1) + (0, 1))
    return text + _rows("f %d/%d %d/%d %d/%d", faces.repeat(2, axis=1))


def _rows(layout: str, values: Array) -> str:
    return (f"{layout}\n" * len(values)) % tuple(values.ravel().tolist())


def _npy(points: Points) -> bytes:
    np.save(content := io.BytesIO(), points, allow_pickle=False)
    return content.getvalue()


def _ply(points: Points) -> bytes:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [*(f"property float {axis}" for axis in "xyz"), "end_header", ""]
    return "\n".join(header).encode() + points.astype("<f4").tobytes()
