"""Saying whether an image that does not match looks like the fellow eye, or another person's."""

from collections.abc import Sequence
from contextlib import suppress

from ...base.errors import RegistraError
from ...base.progress import Progress
from ...data.registration import Side
from ...project.eye import Eye
from .pictures import rank_as_reference, register_on


def explain_mismatch(image: Eye, reference: Eye, fellow: Sequence[Eye], progress: Progress) -> Eye:
    """Return the image with a message that begins with whose it seems to be."""
    assert image.automatic
    side = _pictured_side(image)
    other = "left" if image.side == "right" else "right"
    verdict = image.automatic.verdict
    seen = reference.automatic.in_photograph if reference.automatic else None
    expected = (seen.side if seen and reference.is_root else None) or image.side
    if side != expected and _matches_fellow(image, fellow, progress):
        reason = f"It is the fellow eye, since it matches this subject's {other} eye."
    elif side and side != expected:
        reason = f"It looks like the fellow eye, since it shows a {side} eye."
    elif verdict.status != "failed":
        reason = "It does not surely match this eye's others, and may be another person's."
    elif side:
        reason = (
            f"It looks like another person's eye. It shows a {side} eye too, but its vessels match "
            "none of this eye's other images."
        )
    else:
        reason = (
            "Its vessels match none of this eye's other images. It may be another person's, or "
            "show another part of the retina, or be too unclear."
        )
    own = verdict.message if image.base and not verdict.message.startswith("It ") else ""
    verdict = verdict.replace(message=f"{reason} {own}".strip())
    return image.replace(automatic=image.automatic.replace(verdict=verdict))


def _pictured_side(image: Eye) -> Side | None:
    """Return the side that the image's file states, or else that its own picture shows."""
    from ...io.oct import open_scan
    from ...retina.fovea.witnesses import find_in_working_image
    from ...retina.images.working_images import prepare_picture
    from ...retina.vessels.segmentation import shipped_network

    with suppress(RegistraError):
        scan = open_scan(image.source)
        picture = scan.picture or scan.fundus or scan.localizer
        if scan.side or picture is None:
            return scan.side
        return find_in_working_image(prepare_picture(picture, shipped_network())).side
    return None


def _matches_fellow(image: Eye, fellow: Sequence[Eye], progress: Progress) -> bool:
    others = [each for each in fellow if each.joins and each.source.path != image.source.path]
    if not others:
        return False
    best = min(others[:8], key=lambda each: (not each.is_root, rank_as_reference(each)))
    photograph = best.source if best.is_picture else best.source.replace(picture_size=(512, 512))
    return register_on(image, photograph, progress).fit_verdict().status == "ok"
