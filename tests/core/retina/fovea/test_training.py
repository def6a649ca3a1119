"""The source here is synthetic: a bright disc and a dark fovea on an even ground."""

import numpy as np
import pytest
import torch

from registra.core.retina.fovea.disguises import Disguiser, Source, halved_layers
from registra.core.retina.fovea.network import AnatomyNetwork, decode_weights, encode_weights
from registra.core.retina.fovea.training import train_steps

FOVEA, DISC = 300 + 270j, 540 + 245j


@pytest.fixture(scope="module")
def source():
    places = np.arange(800) + 1j * np.arange(536)[:, None]
    fovea, disc = (np.exp(-np.square(np.abs(places - at) / 25)) for at in (FOVEA, DISC))
    colours = np.dstack([1 - fovea / 2, 1 + disc, 0 * disc])
    return Source.of(halved_layers(colours, np.ones(disc.shape, bool), 0 * disc), FOVEA, DISC)


def test_the_labels_follow_the_picture_however_it_is_cut(source):
    disguiser, checked = Disguiser([source], seed=0), 0
    places = np.arange(128) + 1j * np.arange(128)[:, None]
    for span in np.geomspace(22, 100, 30):
        (red, green, _, cover), *labels = disguiser.cut(source, span)
        for blob, label in zip((cover - red, green - cover), labels, strict=True):
            near = np.abs(places - label) < span / 4
            if abs(label - (64 + 64j)) < 38 and cover[near].min() > 0.99:
                weights = (blob[near] - blob[near].min()) ** 2
                assert abs(np.average(places[near], weights=weights) - label) < 0.15
                checked += 1
    assert checked > 15


def test_training_lowers_the_loss_and_the_weights_survive_saving(source):
    torch.manual_seed(0)
    network = AnatomyNetwork()
    losses = list(train_steps(network, [source], range(10)))
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    inputs = torch.randn(1, 3, 64, 96)
    with torch.inference_mode():
        saved = decode_weights(encode_weights(network))(inputs)
        assert torch.allclose(saved, network.eval()(inputs), atol=0.05)
