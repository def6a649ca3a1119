"""Choosing the project's atlas, and training a model for it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QInputDialog, QWidget

from ....core.atlas.volume import Atlas
from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.base.types import Triple
from ....core.data.atlas_link import AtlasLink
from ....core.project import section_edits as edits
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...widgets import dialogs
from .axes_dialog import AxesDialog

VOLUMES = "Volumes (*.tif *.tiff *.nii *.gz *.nrrd *.nhdr *.wlz);;All files (*)"


class AtlasChooser:
    """Opens atlases in the worker. Placements made in another atlas never stay unasked."""

    def __init__(self, state: AtlasState, parent: QWidget) -> None:
        self._state = state
        self._parent = parent

    def choose_folder(self) -> None:
        """Ask for a BrainGlobe folder, or one of EMAP's."""
        if folder := dialogs.choose_folder(self._parent, "Open an atlas folder"):
            self.open(folder)

    def choose_volume(self) -> None:
        """Ask for a volume. Labels and names that lie beside it are found."""
        if path := dialogs.choose_file(self._parent, "Open an atlas volume", VOLUMES):
            self.open(path)

    def choose_labels(self) -> None:
        """Ask for a label volume that goes with the open atlas."""
        link = self._state.document.committed.atlas
        if link and (path := dialogs.choose_file(self._parent, "Choose the labels", VOLUMES)):
            self.open(link.path, link.voxel_um, path)

    def ask_voxel_size(self) -> None:
        """Ask for the open atlas's voxel size."""
        state, link = self._state, self._state.document.committed.atlas
        if link is None or state.atlas is None:
            return
        sides = state.atlas.voxel_um
        known = " × ".join(f"{side:g}" for side in (sides if len(set(sides)) > 1 else sides[:1]))
        question = "The voxel size in µm: one number, or one for each axis, as in 4 × 4 × 7"
        text, agreed = QInputDialog.getText(self._parent, "Voxel size", question, text=known)
        if not agreed:
            return
        try:
            numbers = text.lower().replace(",", ".").replace("×", " ").replace("x", " ").split()
            first, second, third = np.broadcast_to(np.array(numbers, float), 3).tolist()
        except ValueError:
            dialogs.warn(self._parent, f"“{text}” is neither one number nor three.")
            return
        self.open(link.path, (first, second, third), link.labels_path)

    def ask_axes(self) -> None:
        """Ask which way the open atlas's axes run, and remember it for every project."""
        link, atlas = self._state.document.committed.atlas, self._state.atlas
        if link is None or atlas is None:
            return
        dialog = AxesDialog(self._parent, atlas)
        dialog.accepted.connect(
            lambda: self.fetch("Naming the axes", partial(_name_axes, link, dialog.letters))
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def open(
        self,
        path: Path,
        voxel_um: Triple | None = None,
        labels: Path | None = None,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """Make the atlas at `path` the project's."""
        known = self._state.document.committed.atlas

        def job(progress: Progress) -> Atlas:
            from ....core.io.atlases import open_atlas

            if known and (known.voxel_um or known.labels_path) and not (voxel_um or labels):
                # The project's own atlas, perhaps moved, keeps the size and labels given to it.
                with suppress(RegistraError):
                    atlas = open_atlas(path, known.voxel_um, known.labels_path, progress)
                    if atlas.identity == known.identity:
                        return atlas
            return open_atlas(path, voxel_um, labels, progress)

        self.fetch("Opening the atlas", job, then)

    def fetch(
        self, title: str, job: Callable[[Progress], Atlas], then: Callable[[], None] = lambda: None
    ) -> None:
        """Make the atlas that a job returns the project's."""
        state = self._state

        def done(atlas: Atlas) -> None:
            from ....core.io.atlases import link_to

            link, known = link_to(atlas), state.document.committed.atlas
            if known is None or known.path != link.path:
                state.document.leave_example()
            if (sections := self._transfer_placements(link, atlas)) is not None:
                state.atlas_loader.adopt(link, atlas)
                project = state.document.committed.replace(atlas=link, sections=sections)
                if not atlas.axes:
                    project = project.with_specimens(
                        each.replace(orientation=None) for each in project.specimens
                    )
                state.document.commit("Choose the atlas", project)
                then()

        state.worker.run(title, job, done)

    def train(self) -> None:
        """Train a model for the open atlas, or go on with a training that was stopped."""
        state, atlas = self._state, self._state.atlas
        if atlas is None:
            return

        def look(progress: Progress) -> tuple[bool, bool, float]:
            from ....core.atlas.learned import model
            from ....core.workflows import atlas_training as training

            known = model.model_for(atlas) is not None
            return known, training.can_resume(atlas), training.DEFAULT_MINUTES

        def ask(facts: tuple[bool, bool, float]) -> None:
            known, stopped, minutes = facts
            has = "already has a trained model" if known else "has no trained model yet"
            text = (
                f"{atlas.name} {has}. A model makes placing more reliable. Training takes about "
                f"{minutes:g} minutes, and other jobs wait for it. You can cancel and resume later."
            )
            answers = ["Resume", "Start afresh"] if stopped else ["Train"]
            if answer := dialogs.ask(self._parent, text, answers):
                state.worker.run(
                    "Training", partial(run, answer == "Resume"), state.document.notify
                )

        def run(resume: bool, progress: Progress) -> str:
            from ....core.workflows.atlas_training import advice_after, train_stack

            return advice_after(train_stack(atlas, progress=progress, resume=resume))

        state.worker.run("Training", look, ask)

    def _transfer_placements(self, link: AtlasLink, atlas: Atlas) -> list[Section] | None:
        """Return the sections as they will be in another atlas, or None if the user draws back."""
        project, old = self._state.document.committed, self._state.atlas
        sections = list(project.sections)
        cleared = [edits.clear_placement(section) for section in sections]
        if project.atlas is None or project.atlas.identity == link.identity or cleared == sections:
            return sections
        if old and old.path == atlas.path:  # the same volume, with other labels or voxel size
            stretch = np.eye(3, 4) * np.divide(atlas.voxel_um, old.voxel_um)[:, None]
            return [edits.in_new_frame(section, stretch) for section in sections]
        text = (
            f"The sections were placed in {project.atlas.name}, and {link.name} is another atlas."
        )
        answers = ["Clear the placements"]
        if old and old.axes == atlas.axes and np.allclose(old.extent_um, atlas.extent_um, 0.01):
            text += " It has the same size and axes, as the same atlas at another resolution would."
            answers.insert(0, "Keep the placements")
        answer = dialogs.ask(self._parent, text, answers)
        return None if answer is None else cleared if answer == answers[-1] else sections


def _name_axes(link: AtlasLink, letters: str, progress: Progress) -> Atlas:
    from ....core.io.atlases import name_axes, open_linked

    return name_axes(open_linked(link, progress), letters)
