import os
import shutil
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from registra.core.atlas.learned import cnn_training
from registra.core.atlas.learned.model import (
    CARD,
    CNN,
    META_LEARNER,
    SHIPPED_MODELS,
    load_model,
    model_for,
    trained_models_folder,
)
from registra.core.atlas.learned.space import Space
from registra.core.atlas.learned.training_batches import TrainingBatches
from registra.core.atlas.synthetic.block import block_of
from registra.core.atlas.synthetic.phantom import phantom_atlas
from registra.core.atlas.synthetic.sections import stained_cut
from registra.core.base.errors import Cancelled, InputError, RegistraError
from registra.core.workflows.atlas_training import advice_after, can_resume, train_stack


@pytest.fixture(scope="module")
def head():
    phantom = phantom_atlas()
    box = np.s_[:84:2, ::2, ::2]
    return replace(
        phantom,
        name="the/head",
        identity="head",
        grey=phantom.grey[box],
        labels=phantom.labels[box],
        voxel_um=(50, 50, 50),
    )


@pytest.fixture(autouse=True)
def own_folder_and_a_second_a_step(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path))
    monkeypatch.setattr(cnn_training, "time", SimpleNamespace(monotonic=count().__next__))


def test_cancelled_training_resumes_and_only_then_is_used(head):
    def cancel_halfway(fraction, step):
        if fraction > 0.25:
            raise Cancelled

    with pytest.raises(Cancelled):
        train_stack(head, 5 / 60, cancel_halfway)
    assert can_resume(head) and model_for(head) is None

    fractions = []
    model = train_stack(head, 5 / 60, lambda fraction, step: fractions.append(fraction))
    assert fractions == sorted(fractions) and fractions[1] > 0.25
    assert not can_resume(head) and (model.folder / META_LEARNER).exists()
    assert model_for(head).name == model.name and "now uses it" in advice_after(model)
    assert model_for(phantom_atlas()).folder.parent == SHIPPED_MODELS

    (model.folder / CNN).write_bytes(b"cut off")
    with pytest.raises(InputError, match="damaged"):
        model.belief(np.ones((40, 40), np.float32), np.ones((40, 40), bool))


def test_a_users_model_replaces_a_shipped_one_only_if_it_has_seen_more():
    shipped = model_for(phantom_atlas())
    own = shutil.copytree(shipped.folder, trained_models_folder() / "own")

    def trained_on(sections):
        card = shipped.card.replace(sections=sections, version=str(sections))
        (own / CARD).write_text(card.model_dump_json())
        os.utime(own / CARD, (sections, sections))
        return load_model(own, phantom_atlas())

    assert f"goes on using {shipped.name}" in advice_after(trained_on(500))
    assert model_for(phantom_atlas()).name == shipped.name
    longer = trained_on(shipped.card.sections + 1)
    assert "now uses it" in advice_after(longer)
    assert model_for(phantom_atlas()).name == longer.name


@pytest.mark.parametrize("minutes", [0, -1, float("nan")])
def test_a_senseless_time_is_refused(head, minutes):
    with pytest.raises(RegistraError, match="more than 0"):
        train_stack(head, minutes)


@pytest.mark.parametrize("mirror_axis", [None, 2])
def test_batches_show_upright_views_with_their_true_positions(head, mirror_axis, monkeypatch):
    def exactly_masked(*arguments, **settings):
        cut = stained_cut(*arguments, **settings)
        mask = head.labels_at(np.moveaxis(cut.points_um, 0, -1)) > 0
        return replace(cut, grey=mask.astype(np.float32), mask=mask)

    monkeypatch.setattr("registra.core.atlas.learned.training_batches.stained_cut", exactly_masked)
    space = Space(
        low_um=(0, 0, 0), high_um=(2100, 3200, 2400), mirror_axis=mirror_axis, mirror_um=1125
    )
    batches = TrainingBatches(block_of(head), space, np.random.default_rng(0))
    batches.add(30)
    batch = batches.batch(40, torch.device("cpu"))
    points = batch.bins.numpy() * space.bin_um
    # The phantom is only roughly symmetric, so its mirrored positions hit tissue less often.
    shown = batch.views[:, 0, 4::8, 4::8][batch.cells].numpy() > 1
    assert (head.labels_at(points[shown]) > 0).mean() > (0.9 if mirror_axis else 0.96)
    view, y, x = batch.cells.nonzero().numpy().T
    assert set(view) == set(np.flatnonzero(batch.upright))
    upright = []
    for index in set(view):
        places = np.column_stack([x, y, np.ones(len(x))])[view == index]
        across, down, _ = np.linalg.lstsq(places, points[view == index])[0]
        normal = np.cross(across, down)
        axis = np.abs(normal).argmax()
        upright.append(normal[axis] > 0 and down[int(axis != 1)] > 0.5 * np.linalg.norm(down))
    assert np.mean(upright) > 0.85
