"""Making an eye from files, registering it and judging a person's corrections.

The engine is imported inside the functions, so that a refusal need not wait for torch to load.
"""

from typing import Any

from ..base.errors import RegistraError
from ..base.progress import Progress, portion, silent
from ..data.registration import Registration
from ..data.verdict import Judgement
from ..project import provenance
from ..project.eye import Eye
from ..project.project import Project
from .items import Input, as_source, inspect


def new_eye(project: Project, oct: Input, fundus: Input | None = None, **settings: Any) -> Eye:
    """Make an eye with an unused id. `settings` are fields of `Eye`, such as `scan_mm`."""
    return Eye(
        id=project.new_ids("eye", 1)[0],
        source=as_source(oct),
        fundus=None if fundus is None else as_source(fundus),
        **settings,
    )


def register(eye: Eye, progress: Progress = silent) -> Eye:
    """Return the eye with a new automatic result. An unusable file gives a `failed` one."""
    eye = inspect(eye)
    try:
        eye = _with_source_read(eye)
        eye = _with_photograph_read(eye)
        eye = eye.replace(automatic=register_eye(eye, progress))
    except RegistraError as error:
        return eye.with_failure(str(error))
    return provenance.stamp(eye, None)


def register_eye(eye: Eye, progress: Progress = silent) -> Registration:
    """Read an eye's files and register them. Raises `RegistraError` if they cannot be read."""
    from ..project.eye_images import eye_maps
    from ..retina.own_picture import doubt_mirror_image, lay_on_own_picture
    from ..retina.registration import register_scan

    maps = eye_maps(eye.replace(automatic=None), portion(progress, 0, 0.4))
    has_localizer = bool(maps.scan.fundus or maps.scan.localizer)
    if eye.is_on_itself and not has_localizer:
        return lay_on_own_picture(maps)
    result = register_scan(maps, portion(progress, 0.4, 1))
    return doubt_mirror_image(result, maps.scan.size) if eye.joins and eye.is_picture else result


def judge_eye(eye: Eye, progress: Progress = silent) -> Judgement:
    """Judge the transform in force. Raises `RegistraError` if the files cannot be read."""
    from ..project.eye_images import eye_maps
    from ..retina.trust.judging import judge_transform

    transform = eye.transform()
    if transform is None:
        return Judgement(verdict=eye.verdict())
    # A placement by a person does not start from the automatic result, so cannot share its status.
    result = None if eye.manual or eye.landmarks_alone else eye.automatic
    return judge_transform(eye_maps(eye, progress), transform, result, eye.landmarks, eye.fundus_um)


def _with_source_read(eye: Eye) -> Eye:
    """Fill in what the source tells. An image that is joined to nothing gets its own picture."""
    from ..io.oct import open_scan

    scan = open_scan(eye.source)
    spacing = scan.picture.pixel_um if scan.picture else None
    eye = eye.replace(size=scan.size, is_picture=scan.volume is None, own_file_um=spacing)
    if not eye.joins or eye.fundus or scan.fundus or scan.localizer:
        return eye
    if eye.is_picture:
        return eye.replace(fundus=eye.source)
    from ..retina.own_picture import projection_size

    return eye.replace(fundus=eye.source.replace(picture_size=projection_size(scan, eye.scan_mm)))


def _with_photograph_read(eye: Eye) -> Eye:
    from ..project.eye_images import open_target

    picture = open_target(eye)
    return eye.replace(fundus_size=picture.size, fundus_file_um=picture.pixel_um)
