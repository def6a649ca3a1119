"""Training the stack for an atlas, from synthetic sections of that atlas alone."""

import hashlib
import re
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout

from ..atlas.learned.fingerprint import fingerprint_of
from ..atlas.learned.model import (
    CARD,
    CNN,
    FINGERPRINT,
    META_LEARNER,
    TEXT,
    AtlasModel,
    Card,
    load_model,
    model_for,
    trained_models_folder,
)
from ..atlas.learned.space import Space
from ..atlas.learned.text import train_forest
from ..atlas.synthetic.block import block_of
from ..atlas.volume import Atlas
from ..base.atomic import write_atomically
from ..base.errors import InputError, RegistraError
from ..base.progress import Progress, portion, silent
from ..base.types import Array

DEFAULT_MINUTES = 20.0
_BASE_SHARE = 0.8
_CHECKPOINT = "checkpoint.safetensors"
_TEXT_PLANES_A_MINUTE = 1000
_MOST_TEXT_PLANES = 5000


def train_stack(
    atlas: Atlas,
    minutes: float = DEFAULT_MINUTES,
    progress: Progress = silent,
    resume: bool = True,
) -> AtlasModel:
    """Train the CNN, the text model and the meta-learner, for `model_for` to find.

    Training that was cancelled or killed carries on from its checkpoint, and the minutes already
    spent count. Any earlier model stays in use until the new one is complete.
    """
    from ..atlas.placing.stack_training import train_meta_learner

    if not 0 < minutes < np.inf:
        raise RegistraError("The training time must be more than 0 minutes.")
    draft = _draft_folder(atlas)
    folder = draft.with_name(draft.name.removeprefix("."))
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(draft.with_name(f"{draft.name}.lock"), timeout=0):
            if not resume:
                shutil.rmtree(draft, ignore_errors=True)
            base = _BASE_SHARE
            model = train_base_models(atlas, draft, base * minutes, portion(progress, 0, base))
            trees = train_meta_learner(
                atlas, model, 60 * (1 - base) * minutes, portion(progress, base, 1)
            )
            _write(draft / META_LEARNER, trees)
            (draft / _CHECKPOINT).unlink()
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
    except Timeout as error:
        raise RegistraError(f"Another Registra is already training for {atlas.name}.") from error
    except OSError as error:
        raise InputError(folder, f"the model could not be saved ({error.strerror}).") from error
    return _saved_model(folder, atlas)


def advice_after(trained: AtlasModel) -> str:
    """Say whether placing now uses a model that has just been trained, and if not, why."""
    in_use = model_for(trained.atlas) or trained
    if in_use.folder == trained.folder:
        return f"Trained {trained.name}. Placing in this atlas now uses it."
    return (
        f"Trained {trained.name} on {trained.card.sections:,} sections. Placing goes on using "
        f"{in_use.name}, which has seen {in_use.card.sections:,}. Train for longer to replace it."
    )


def can_resume(atlas: Atlas) -> bool:
    """Tell whether an unfinished training of this atlas has left a checkpoint."""
    return (_draft_folder(atlas) / _CHECKPOINT).exists()


def train_base_models(
    atlas: Atlas, folder: Path, minutes: float, progress: Progress = silent
) -> AtlasModel:
    """Train the CNN for `minutes`, then the text model, and write them into a folder."""
    from ..atlas.learned.cnn_training import train_network

    progress(0, "Preparing the atlas")
    block, fingerprint = block_of(atlas), fingerprint_of(atlas)
    axis = fingerprint.mirror_axis()
    space = Space(
        low_um=block.corner_um.tolist(),
        high_um=(block.corner_um + block.voxel_um * block.voxels.shape).tolist(),
        mirror_axis=axis,
        mirror_um=0 if axis is None else fingerprint.centre_um[axis],
    )
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / _CHECKPOINT
    resumed = checkpoint.read_bytes() if checkpoint.is_file() else b""
    save = partial(write_atomically, checkpoint)
    network, effort = train_network(
        block, space, 60 * minutes, resumed, save, portion(progress, 0, 0.98)
    )
    planes = int(np.clip(minutes * _TEXT_PLANES_A_MINUTE, 100, _MOST_TEXT_PLANES))
    if forest := train_forest(atlas, space, block.cloud, planes, portion(progress, 0.98, 1)):
        _write(folder / TEXT, forest)
    weights = {name: value.cpu() for name, value in network.state_dict().items()}
    # Half precision halves the file. The statistics of batch normalisation need their range.
    _write(folder / CNN, {k: (v.half() if v.ndim > 1 else v).numpy() for k, v in weights.items()})
    _write(folder / FINGERPRINT, asdict(fingerprint))
    card = Card(
        atlas=atlas.name,
        version=hashlib.sha256((folder / CNN).read_bytes()).hexdigest()[:8],
        space=space,
        seconds=round(effort.seconds, 1),
        sections=effort.sections,
        views=effort.views,
    )
    write_atomically(folder / CARD, f"{card.model_dump_json(indent=1)}\n".encode())
    return _saved_model(folder, atlas)


def _draft_folder(atlas: Atlas) -> Path:
    """Return where an unfinished model lies. The dot hides it from `model_for`."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", atlas.name)[:40]
    digest = hashlib.sha256(f"{atlas.identity} {atlas.voxel_um}".encode()).hexdigest()[:8]
    return trained_models_folder() / f".{name}-{digest}"


def _saved_model(folder: Path, atlas: Atlas) -> AtlasModel:
    model = load_model(folder, atlas)
    if model is None:
        raise InputError(folder, "the trained model could not be read back.")
    return model


def _write(path: Path, arrays: dict[str, Array]) -> None:
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous))
