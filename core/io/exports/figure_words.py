"""What captions and reports say of an atlas, a plane and an eye."""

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
    angles = f"pitch {pose.pitch:.1f}°, yaw {pose.yaw:.1f}°, roll {pose.roll:.1f}°"
    return f"{pose.view.name.capitalize()} at {pose.distance:,.0f} {unit}, {angles}"


def eye_text(eye: Eye) -> str:
    """Say which eye it is and how that is known, and the error of a fit that is still in force."""
    side, evidence = eye.known_side
    text = f"{(side or 'unknown').capitalize()} eye ({evidence})."
    result = None if eye.manual or eye.landmarks_alone else eye.automatic
    if result and result.error_um is not None:
        return f"{text} Error on held-out vessels: {result.error_um:.0f} µm."
    if result and result.error_px is not None:
        return f"{text} Error on held-out vessels: {result.error_px:.1f} px."
    return text
