"""Confirming, classing, copying and importing outlines. Each is one undo step."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from ....core.base.errors import RegistraError
from ....core.project.annotation import Annotation
from ....core.project.eye import Eye
from ....core.project.specimen import name_key
from ...state.retina_state import RetinaState
from ...widgets import dialogs

_MOST_PROBLEMS = 12


def own_marks(state: RetinaState, eye: Eye) -> list[Annotation]:
    """Return those of an image's marks that the grader sees, and that nobody else drew."""
    return [each for each in state.visible_annotations(eye) if state.grader.may_change(each)]


def confirm_copies(state: RetinaState) -> None:
    """Vouch for the copied outlines of the image on show, as they are."""
    if eye := state.item:
        state.grader.introduce()
        copies = [each for each in own_marks(state, eye) if each.is_copy]
        marks = state.visible_annotations(eye)
        signed = [each.sign(state.grader.name) if each in copies else each for each in marks]
        state.set_annotations("Confirm the copies", signed)


def chosen_outline(state: RetinaState) -> Annotation | None:
    """Return the selected outline or extent, if the grader may change it."""
    eye, index = state.item, state.selection.marked("annotations")
    if (
        eye is None
        or index is None
        or (mark := eye.annotations[index]) not in own_marks(state, eye)
    ):
        return None
    return mark if mark.is_outline or mark.shape == "extent" else None


def give_class(state: RetinaState) -> None:
    """Put the selected outline in the class that is being drawn."""
    if (chosen := chosen_outline(state)) and state.item:
        colour = state.pen.colour(state.document.committed)
        classed = chosen.replace(lesion_class=state.pen.lesion_class, colour=colour)
        marks = state.visible_annotations(state.item)
        state.set_annotations("Change the class", [classed if m is chosen else m for m in marks])


def image_of_next_visit(state: RetinaState) -> Eye | None:
    """Return the joined image of the next visit that is most like the one on show."""
    eye, study_eye, frame = state.item, state.study_eye, state.frame
    if eye is None or study_eye is None or frame is None:
        return None
    joined = {image.id for image in frame.images if not image.excluded}
    place = next(n for n, visit in enumerate(study_eye.visits) if visit is study_eye.visit_of(eye))
    for visit in study_eye.visits[place + 1 :]:
        if images := [image for image in visit.images if image.id in joined]:
            return min(
                images,
                key=lambda image: (
                    image.is_picture != eye.is_picture,
                    name_key(image.modality) != name_key(eye.modality),
                ),
            )
    return None


def copy_to_next_visit(state: RetinaState) -> None:
    """Copy the grader's outlines to the next visit as a start, and go there."""
    from ....core.analysis.lesions.carrying import copy_outlines, outlines_of

    state.grader.introduce()
    eye, frame, following = state.item, state.frame, image_of_next_visit(state)
    if eye is None or frame is None or following is None:
        return
    outlines = outlines_of(eye.replace(annotations=own_marks(state, eye)))
    visible = following.replace(annotations=state.visible_annotations(following))
    try:
        marks = copy_outlines(frame, eye, outlines, visible, state.grader.name)
    except RegistraError as error:
        state.document.notify(str(error))
        return
    state.selection.choose(following.id)
    state.set_annotations("Copy to the next visit", marks)
    state.document.notify(
        "The copies are dashed. Correct each one, or press Confirm copies."
        if len(marks) > len(visible.annotations)
        else "You have outlined these lesions here already, so nothing was copied."
    )


def import_masks(state: RetinaState, parent: QWidget) -> None:
    """Ask for masks. One goes on the image on show, and several go by their files' names."""
    state.grader.introduce()
    title = "Choose masks: one for this image, or several that are named after their images"
    paths, eye = dialogs.choose_files(parent, title), state.item
    if not paths or eye is None:
        return
    from ....core.workflows.grading.masks import AddedOutlines, add_masks

    document, before = state.document, state.document.committed
    item, lesion_class = eye.id if len(paths) == 1 else None, state.pen.lesion_class
    read = partial(add_masks, before, paths, item, lesion_class, state.grader.name, False)

    def take(result: AddedOutlines) -> None:
        changes: dict[str, dict[str, Any]] = {}
        for new in result.changed:
            old, now = before.find(new.id), document.committed.find(new.id)
            if old and now:  # Whatever was drawn or deleted while the masks were read stays so.
                replaced = [m for m in old.annotations if m not in new.annotations]
                added = [m for m in new.annotations if m not in old.annotations]
                kept = [m for m in now.annotations if m not in replaced]
                changes[new.id] = {"annotations": (*kept, *added)}
        document.edit_many("Import masks", changes)
        document.notify(f"Outlines added: {result.added}. Images changed: {len(changes)}.")
        if problems := [*result.failures, *result.warnings]:
            dialogs.warn(parent, "\n".join(map(state.grader.masked, problems[:_MOST_PROBLEMS])))

    state.worker.run("Reading the masks", read, take)
