"""Finding the trained model of an atlas. Importing this does not import torch."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ...base.app_folders import RESOURCES, data_folder
from ...base.compute import best_device
from ...base.errors import InputError
from ...base.types import Array, Frozen, Mask, Size
from ...data.placement import Ticks
from ..ticks import distinct_planes, structure_points
from ..volume import Atlas
from .fingerprint import Fingerprint, fingerprint_of
from .space import Space
from .text import proposed_planes, structure_extent

if TYPE_CHECKING:
    from .belief import Belief
    from .network import PositionNetwork

SHIPPED_MODELS = RESOURCES / "atlas_models"
CARD = "card.json"
FINGERPRINT = "fingerprint.safetensors"
CNN = "cnn.safetensors"
META_LEARNER = "meta.safetensors"
TEXT = "text.safetensors"

_DAMAGED = "this part of a trained model is damaged. Train the atlas again, or delete {}."


class Card(Frozen):
    """What a model was trained on, and for how long. `version` is a hash of its CNN."""

    format: Literal[1] = 1
    atlas: str
    version: str
    space: Space
    seconds: float
    sections: int
    views: int


@dataclass(frozen=True, eq=False)
class AtlasModel:
    """The trained base models of an atlas, answering in that atlas's own µm.

    Attributes
    ----------
    folder
        Holds the model's files, and the atlas's meta-learner.
    to_atlas
        The 3 x 4 affine map from the µm of the copy that was trained on to those of `atlas`.
    """

    atlas: Atlas
    folder: Path
    card: Card
    to_atlas: Array

    @property
    def name(self) -> str:
        """The name and version that a result records."""
        return f"{self.card.atlas} model {self.card.version}"

    def belief(self, grey: Array, mask: Mask, size: Size | None = None) -> "Belief":
        """Ask the CNN about a section with its tissue bright, at any roll and from either face.

        The belief's planes, and those that it scores, start from the pixels of `grey`, or from
        those of the same picture at its full `size` if that is given.
        """
        from .belief import belief_about

        size = size or (grey.shape[1], grey.shape[0])
        return belief_about(self._network, self.card.space, self.to_atlas, grey, mask, size)

    def text_proposals(self, ticks: Ticks, count: int) -> tuple[Array, Array]:
        """Return up to `count` (normals, offsets in µm) from the structures ticked as present."""
        from_atlas, shift = np.linalg.inv(self.to_atlas[:, :3]), self.to_atlas[:, 3]
        ticked = [
            structure_extent((points - shift) @ from_atlas.T, self.card.space)
            for structure_id in ticks.present
            if (points := structure_points(self.atlas, structure_id)) is not None
        ]
        if not ticked or not self._forest:
            return np.empty((0, 3)), np.empty(0)
        normals, offsets = proposed_planes(self._forest, ticked, self.card.space)
        normals = normals @ from_atlas
        lengths = np.linalg.norm(normals, axis=1)
        offsets = (offsets + normals @ shift) / lengths
        return distinct_planes(self.atlas, normals / lengths[:, None], offsets, count)

    @cached_property
    def meta_learner(self) -> dict[str, Array]:
        """The meta-learner's trees, which `stack` reads. Empty until they are trained."""
        return self._optional(META_LEARNER)

    def _optional(self, name: str) -> dict[str, Array]:
        return _arrays(self.folder / name) if (self.folder / name).exists() else {}

    @cached_property
    def _forest(self) -> dict[str, Array]:
        return self._optional(TEXT)

    @cached_property
    def _network(self) -> "PositionNetwork":
        import torch

        from .network import PositionNetwork

        network = PositionNetwork()
        weights = {name: torch.tensor(array) for name, array in _arrays(self.folder / CNN).items()}
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(self.folder / CNN, _DAMAGED.format(self.folder)) from error
        return network.to(best_device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload, no-any-return]


def trained_models_folder() -> Path:
    """Return the folder that holds one folder for each model that a user has trained."""
    return data_folder() / "models"


def model_for(atlas: Atlas) -> AtlasModel | None:
    """Return the model of this atlas that has seen the most sections, if there is one.

    A few minutes' training by a user must not displace a better model that ships.
    """
    models = []
    for parent in (trained_models_folder(), SHIPPED_MODELS):
        for card in sorted(parent.glob(f"[!.]*/{CARD}")):
            with suppress(OSError):  # training may be replacing it just now
                models.append(_model_in(card.parent, card.stat().st_mtime_ns, atlas))
    return max(filter(None, models), key=lambda model: model.card.sections, default=None)


def load_model(folder: Path, atlas: Atlas) -> AtlasModel | None:
    """Return the model in a folder, or None if it is another atlas's or can't be recognised."""
    try:
        card = Card.model_validate_json((folder / CARD).read_bytes())
        mapping = Fingerprint(**_arrays(folder / FINGERPRINT)).mapping_to(fingerprint_of(atlas))
    except (OSError, InputError, ValueError, TypeError):
        return None
    return None if mapping is None else AtlasModel(atlas, folder, card, mapping)


@lru_cache(16)
def _model_in(folder: Path, date: int, atlas: Atlas) -> AtlasModel | None:
    """Remember `load_model`. The date is there to notice a model that was trained again."""
    return load_model(folder, atlas)


def _arrays(path: Path) -> dict[str, Array]:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(path, _DAMAGED.format(path.parent)) from error
