"""Which of an eye's images others can be registered on, and which makes the best reference."""

import re
from contextlib import suppress

from ...base.errors import RegistraError
from ...base.progress import Progress
from ...data.source import Source
from ...project.eye import Eye
from ..eyes import register

_WIDEFIELD = r"uwf|wide ?-?field|optos|optomap|clarus"
_SMALL_FIELD = r"oct[ -]?a|en[ -]?face|oct angio"
_ANGIOGRAM = r"\b(f?fa|icga?)\b|angio|fluorescein"


def as_photograph(anchor: Eye) -> Source:
    """Return the source by which another image names an anchor's picture."""
    if anchor.is_picture:
        return anchor.source
    return anchor.source.replace(picture_size=anchor.fundus_size)


def register_on(image: Eye, photograph: Source | None, progress: Progress) -> Eye:
    """Register an image on a picture or, with None, lay it on its own."""
    forgotten = {"size": None, "fundus_size": None, "automatic": None, "cross_checks": ()}
    result = register(image.replace(fundus=photograph, **forgotten), progress)
    is_leaving_itself = image.is_root and image.is_picture and not result.is_on_itself
    return _with_marks_carried(result) if is_leaving_itself and result.base else result


def has_marks_on_photograph(image: Eye) -> bool:
    """Whether a person gave it anything in its photograph's pixels. A scan's typed scale is."""
    drawn = any(shape.image == "fundus" for shape in image.annotations)
    return bool(image.fovea or image.disc or drawn or (image.typed_um and not image.is_picture))


def _with_marks_carried(image: Eye) -> Eye:
    """Keep the marks of a picture that was its own photograph at their places on it."""
    marks = {"fovea": image.fovea, "disc": image.disc}
    return image.replace(
        annotations=[
            shape.replace(image="en_face") if shape.image == "fundus" else shape
            for shape in image.annotations
        ],
        **{name: image.map([place])[0].tolist() for name, place in marks.items() if place},
    )


def rank_as_reference(image: Eye) -> int:
    """Return a lower number for an image that more others are likely to match.

    An ordinary photograph has the field of most others at a scale that holds all over it.
    """
    from ...io.oct import is_volume, open_photograph

    modality = image.modality.casefold()
    with suppress(RegistraError):
        if is_volume(image.source.path) and not image.source.picture_size:
            open_photograph(image.source)
            return 3
        if re.search(_SMALL_FIELD, modality):
            return 5
        if re.search(_WIDEFIELD, modality):
            return 4
        if re.search(_ANGIOGRAM, modality):
            return 2
        return 0 if open_photograph(image.source, image.source).is_colour else 1
    return 6
