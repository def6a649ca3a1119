"""The commands that correct a placement, each one step of the undo history."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ....core.atlas.display.angle_names import angle_names
from ....core.atlas.pose import Pose, StandardView, pose_of, standard_views, with_pose
from ....core.base.types import XY, Array
from ....core.geometry.pixels import bounds
from ....core.project import section_edits as edits
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ..views.section_views import SectionViews

Change = Callable[[Section], Section]
STEEPEST = 60
"""The degrees of pitch or yaw beyond which they are measured from another view."""

MOST_CANDIDATES = 5
_DEGREES_A_STEP = 0.5


class Corrections:
    """Applies `section_edits` to the section on show, or to its chosen piece."""

    def __init__(self, state: AtlasState, views: SectionViews) -> None:
        self._state = state
        self._views = views
        self._view: tuple[object, StandardView] | None = None

    @property
    def possible(self) -> bool:
        """Whether there is a section, and an atlas to place it in."""
        state = self._state
        return bool(state.atlas and state.item and state.item.size)

    def apply(self, step: str, change: Change, merge: bool = False) -> None:
        """Make a change one step. With `merge`, quick repeats undo together."""
        if found := self._fields(change):
            self._state.document.edit(step, found[0], merge, **found[1])

    def preview(self, change: Change) -> None:
        """Show a change to the section as it was when the drag began."""
        if found := self._fields(change):
            self._state.document.preview(found[0], **found[1])

    def pose(self, section: Section | None = None) -> Pose | None:
        """Return the pose on show. Its view stays the same while the angles allow."""
        state = self._state
        if not (self.possible and state.atlas and state.item):
            return state.browsed
        section = self._with_starting_plane(section or state.item)
        plane, middle = edits.plane_of(section, state.piece), self.middle(section)
        subject = section.id, state.piece, state.atlas.identity, state.atlas.axes
        view = self._view[1] if self._view and self._view[0] == subject else None
        pose = pose_of(plane, state.atlas, view, middle)
        if max(abs(pose.pitch), abs(pose.yaw)) > STEEPEST + 1e-6 and not state.document.previewing:
            pose = pose_of(plane, state.atlas, None, middle)
        self._view = subject, pose.view
        return pose

    def part_names(self) -> dict[str, str]:
        """Return what the distance, pitch, yaw and roll on show are called."""
        pose = self.pose()
        return {"distance": "distance"} | angle_names(
            self._state.atlas, pose.view if pose else None
        )

    def set_part(self, name: str, value: float, merge: bool = False, preview: bool = False) -> None:
        """Set the distance, pitch, yaw or roll, or with `preview` show that for a drag."""
        if browsed := self._state.browsed:
            changes: dict[str, Any] = {name: value}
            self._state.browse(replace(browsed, **changes))
        elif preview:
            self.preview(self._pose_change(name, value))
        else:
            self.apply(f"Change {self.part_names()[name]}", self._pose_change(name, value), merge)

    def as_shown(self, change: Change, about: XY) -> Change:
        """Return a change along the image's axes, made to act along the screen's instead."""
        degrees, piece = self._views.section_canvas.turn, self._state.piece

        def turned(section: Section) -> Section:
            upright = edits.turn(section, degrees, about, piece)
            return edits.turn(change(upright), -degrees, about, piece)

        return turned if degrees else change

    def _pose_change(self, name: str, value: float) -> Change:
        def change(section: Section) -> Section:
            state, pose = self._state, self.pose(section)
            assert pose and state.atlas
            if abs(getattr(pose, name) - value) < 1e-9:
                return section
            plane = edits.plane_of(section, state.piece)
            changes: dict[str, Any] = {name: value}
            plane = with_pose(plane, replace(pose, **changes), state.atlas, self.middle(section))
            return edits.with_plane(section, plane, state.piece)

        return change

    def step_of(self, name: str, pose: Pose) -> float:
        """Return how far one key or one notch of the wheel changes a part of the pose."""
        assert self._state.atlas
        return self._state.atlas.voxel_um[pose.view.axis] if name == "distance" else _DEGREES_A_STEP

    def step(self, name: str, steps: float) -> None:
        """Change a part of the pose by some steps."""
        if pose := self.pose():
            value = getattr(pose, name) + steps * self.step_of(name, pose)
            self.set_part(name, value, merge=True)

    def nudge(self, right: int, down: int) -> None:
        """Move the cut by screen pixels."""
        canvas = self._views.section_canvas
        x, y = (canvas.per_screen_pixel() * canvas.from_upright((right, down))).tolist()
        change = partial(edits.move, shift=(x, y), piece=self._state.piece)
        self.apply("Move the cut", change, merge=True)

    def start_from(self, view_index: int) -> None:
        """Start again from the middle plane of a standard view."""
        state = self._state
        if state.atlas and state.browsed:
            view = standard_views(state.atlas)[view_index]
            state.browse(Pose(view, state.atlas.centre_um[view.axis]))
        elif state.atlas and state.item and state.item.size:
            view = standard_views(state.atlas)[view_index]
            plane = state.geometry.standard_plane(view, state.item)
            self._view = None
            self.apply(
                f"Start from {view.name}",
                lambda section: edits.with_plane(
                    edits.remove_warp(section, state.piece), plane, state.piece
                ),
            )

    def flip(self) -> None:
        """Mirror the cut over the section."""
        flip = partial(edits.flip, about=self.centre(), piece=self._state.piece)
        self.apply("Flip the cut", self.as_shown(flip, self.centre()))

    def turn(self, degrees: float) -> None:
        """Turn the cut about its middle."""
        self.apply(
            "Turn the cut", lambda s: edits.turn(s, degrees, self.centre(), self._state.piece)
        )

    def swap_sides(self, everywhere: bool = False) -> None:
        """Swap left and right in the selected sections, or in their whole specimen."""
        state, project = self._state, self._state.document.committed
        if state.atlas is None:
            return
        chosen = state.specimen_sections if everywhere else state.selection.items
        free = [section for section in chosen if state.document.is_unlocked(section)]
        # Not `edit`: the fit is the same, so an acceptance stands.
        swapped = [edits.swap_sides(section, state.atlas) for section in free]
        state.document.commit("Swap left and right", project.with_items(swapped))

    def choose_candidate(self, index: int | None) -> None:
        """Take one of the automatic step's planes, or with None the one that a series gave."""
        item = self._state.item
        if index is None:
            self.reset()
        elif item and item.automatic and index < len(item.automatic.candidates):
            self.apply("Choose a candidate", partial(edits.with_candidate, index=index))

    def remove_warp(self) -> None:
        """Keep the plane alone."""
        self.apply("Remove the warp", partial(edits.remove_warp, piece=self._state.piece))

    def reset(self) -> None:
        """Return to the automatic result."""
        self.apply("Reset to automatic", edits.reset_corrections)

    def split_off(self, outline: tuple[XY, ...]) -> None:
        """Make a piece, and choose it."""
        self.apply("Split off a piece", partial(edits.split_off, outline=outline))
        if self._state.item and self._state.item.pieces:
            self._state.choose_piece(len(self._state.item.pieces) - 1)

    def rejoin(self) -> None:
        """Return the chosen piece to its section."""
        if (piece := self._state.piece) is not None:
            self._state.choose_piece(None)
            self.apply("Rejoin the piece", partial(edits.rejoin, piece=piece))

    def box(self) -> Array | None:
        """Return two upright corners of the cut's tissue, or of the chosen piece."""
        state, canvas = self._state, self._views.section_canvas
        cut = self._views.cut or self._views.flat_cut
        if state.item and state.piece is not None:
            points = np.array(state.item.pieces[state.piece].outline)
        elif not (state.item and cut):
            return None
        elif canvas.turn and len(cut.outlines):
            points = cut.outlines[:, 0]
        else:
            points = bounds(cut.tissue, cut.size)
        upright = canvas.to_upright(points)
        return np.array([upright.min(axis=0), upright.max(axis=0)])

    def centre(self) -> XY:
        """Return the middle of `box`, in the image's pixels."""
        box, canvas = self.box(), self._views.section_canvas
        x, y = (0, 0) if box is None else canvas.from_upright(box.mean(axis=0)).tolist()
        return x, y

    def middle(self, section: Section | None) -> Array | None:
        """Return the atlas position about which the chosen piece, if there is one, turns."""
        if section is None or self._state.piece is None:
            return None
        piece = section.pieces[self._state.piece]
        return np.asarray(piece.transform.plane.forward(np.array(piece.outline)).mean(axis=0))

    def _with_starting_plane(self, section: Section) -> Section:
        if section.base is not None:
            return section
        return section.replace(manual=self._state.geometry.starting_transform(section))

    def _fields(self, change: Change) -> tuple[str, dict[str, Any]] | None:
        state = self._state
        before = state.document.committed.find(state.item.id) if state.item else None
        if not (self.possible and isinstance(before, Section) and state.editable_item()):
            return None
        after = change(self._with_starting_plane(before))
        return before.id, {name: value for name, value in after if value != getattr(before, name)}
