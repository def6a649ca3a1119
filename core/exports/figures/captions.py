"""What captions and reports say of an atlas, a plane and an eye."""

from ...atlas.display.angle_names import angle_names
from ...atlas.pose import pose_of
from ...atlas.volume import Atlas
from ...geometry.stages import Plane
from ...project.eye import Eye


def atlas_title(atlas: Atlas) -> str:
    """Name an atlas with its version and stage."""
    return ", ".join(filter(None, (atlas.name, atlas.version, atlas.stage)))


def pose_text(plane: Plane, atlas: Atlas) -> str:
    """Say where a plane lies, with its units."""
    pose = pose_of(plane, atlas)
    unit = "µm" if atlas.calibrated else "voxels (the atlas has no voxel size)"
    names = angle_names(atlas, pose.view)
    angles = ", ".join(f"{name} {getattr(pose, key):z.1f}°" for key, name in names.items())
    return f"{pose.view.name.capitalize()} at {pose.distance:,.0f} {unit}, {angles}"


def eye_text(eye: Eye) -> str:
    """Say which eye it is, where its fovea is from, and the error of its current transform."""
    side, evidence = eye.known_side
    text = f"{(side or 'unknown').capitalize()} eye ({evidence})."
    if (fovea := eye.known_fovea).place:
        text += (
            f" Fovea {'set' if fovea.confirmed else 'unconfirmed, estimated'} by {fovea.source}."
        )
    if eye.error_px is None or (eye.is_root and eye.is_picture):
        return text
    error = f"{eye.error_px:.1f} px" if eye.error_um is None else f"{eye.error_um:.0f} µm"
    kind = "after corrections" if eye.is_corrected else "on held-out vessels"
    return f"{text} Error {kind}: {error}."
