"""What the Cells page is set to. It is no part of the project until it is used."""

from typing import Any

from PySide6.QtCore import QObject

from ....core.data.stains import CellSettings, Stain
from ....core.project.point_edits import Action
from ....core.project.points import SavedPoints
from ....core.project.specimen import known_spelling
from ....core.workflows.study.point_sets import point_set_names, saved_on
from ...state.atlas_state import AtlasState

DEFAULT_DIAMETER_PX = 10.0


class CellChoices(QObject):
    """The settings that the page, the previews, the tool and the jobs share.

    Attributes
    ----------
    stain_channel, tried_stains
        The name of the channel to threshold, and the thresholds that are not yet saved.
    is_on_show
        Whether the page is in front. The previews show only then.
    """

    def __init__(self, state: AtlasState) -> None:
        super().__init__(state)
        self._state = state
        self.is_on_show = False
        self._reset()
        state.document.replaced.connect(self._reset)

    def _reset(self) -> None:
        self.settings = CellSettings()
        self.diameter_px = DEFAULT_DIAMETER_PX
        self.action: Action = "add"
        self.class_name = self.stain_channel = ""
        self.tried_stains: dict[str, Stain] = {}
        self.previews_cells = self.previews_stain = False
        self._take_up([*point_set_names(self._state.items(), "cells"), "cells"][0])

    def change(self, **values: Any) -> None:
        """Set some attributes, and have the tab drawn."""
        vars(self).update(values)
        self._state.update()

    def choose_name(self, name: str) -> None:
        """Turn to another set of cells, and to the settings that found it."""
        name = known_spelling(name, point_set_names(self._state.items()))
        if name and name != self.name:
            self._take_up(name)
        self._state.update()

    @property
    def saved(self) -> SavedPoints | None:
        """The chosen set's points on the section on show."""
        return saved_on(self._state.item, self.name) if self._state.item else None

    @property
    def pixel_um(self) -> float | None:
        """The pixel size of the section on show."""
        section, picture = self._state.item, self._state.loader.picture
        own = (section.pixel_um if section else None) or (picture.pixel_um if picture else None)
        return self.settings.pixel_um or own

    @property
    def request(self) -> CellSettings:
        """The settings to detect with. Without a pixel size, the diameter is in pixels."""
        return self.settings.replace(diameter_px=None if self.pixel_um else self.diameter_px)

    @property
    def channel_to_threshold(self) -> str:
        """The chosen channel if the section on show has it, and else its first, or ""."""
        names = self._state.loader.picture.channel_names if self._state.loader.picture else ("",)
        return self.stain_channel if self.stain_channel in names else names[0]

    @property
    def stain_on_show(self) -> Stain:
        """The threshold being tried, or else the saved one, or else a first guess."""
        picture = self._state.loader.picture
        low, high = picture.value_range if picture else (0, 1)
        share = 0.5 if self.settings.dark else 0.25
        guess = Stain(float(f"{low + share * (high - low):.3g}"), self.settings.dark)
        stains = self._state.document.project.stains | self.tried_stains
        return stains.get(self.channel_to_threshold, guess)

    def _take_up(self, name: str) -> None:
        self.name: str = name
        for section in self._state.items():
            if (saved := saved_on(section, name)) is not None and saved.detection:
                self.settings, self.diameter_px = (
                    saved.detection.settings,
                    saved.detection.diameter_px,
                )
                if self.settings.diameter_px and section.pixel_um:  # The page then asks in µm.
                    diameter_um = self.diameter_px * section.pixel_um
                    self.settings = self.settings.replace(diameter_um=diameter_um)
                return
