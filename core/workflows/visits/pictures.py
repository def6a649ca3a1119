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
    fresh = image.replace(fundus=photograph, fundus_size=None, automatic=None, cross_checks=())
    return register(fresh, progress)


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
