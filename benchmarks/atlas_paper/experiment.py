"""Trains the paper's models on one split, and gathers what its tables and figures need."""

import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import nn

from registra.core.base.types import Array

from .backbones import BACKBONES, load_backbone
from .dataset import Cuts, accuracy, augmented, distance_errors
from .networks import ImageNetwork, Inputs, fit, outputs, predicted, rows_of, vector_network
from .trees import BOOSTED, FOREST, Search, grid_search, papers_model, staged

IMAGE_ONLY, FUSION = "CNN, image only", "CNN, feature fusion"
_META_VIEWS = 3
_MOST_CORRECTION = 0.1  # about 13 units of distance
_CURVE_ROWS = 200
_VECTOR_EPOCHS = 16


@dataclass(frozen=True)
class Sizes:
    """How large an experiment is. The defaults take a few minutes on one core."""

    planes: int = 3000
    structures: int = 20
    epochs: int = 14
    folds: int = 3
    backbone_images: int = 200
    backbone_epochs: int = 3


@dataclass(frozen=True)
class Scores:
    """A model's mean absolute errors of distance, and its accuracy on unseen planes."""

    training_error: float
    testing_error: float
    testing_accuracy: float


@dataclass
class Results:
    """Tables I, IV and V by model, and curves of (step, training value, testing value)."""

    images: dict[str, Scores] = field(default_factory=dict)
    texts: dict[str, Scores] = field(default_factory=dict)
    stacks: dict[str, Scores] = field(default_factory=dict)
    searches: dict[str, Search] = field(default_factory=dict)
    error_curves: dict[str, list[tuple[int, float, float]]] = field(default_factory=dict)
    accuracy_curves: dict[str, list[tuple[int, float, float]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Experiment:
    """Three fifths of the planes train the base models, a fifth the meta-learners, a fifth tests.

    All augmented views of a plane stay in that plane's part.
    """

    def __init__(self, cuts: Cuts, sizes: Sizes) -> None:
        self._sizes, self._rng = sizes, np.random.default_rng(1)
        fifth = len(cuts) // 5
        self.test, self._train = cuts[:fifth], cuts[2 * fifth :]
        self._held = cuts[np.tile(np.arange(fifth, 2 * fifth), _META_VIEWS)]
        self.queries = augmented(self.test.images, self._rng)
        self.results = Results()
        torch.manual_seed(0)

    def run(self) -> Array:
        """Fill in `results`, and return the XGBoost stack's predictions for the test planes."""
        image = self._image_models()
        self._backbones()
        return self._meta_learners([image, *self._text_models()])

    def _augmenting(self, cuts: Cuts, with_text: bool = False) -> Inputs:
        return lambda rows: (
            augmented(cuts.images[rows], self._rng),
            torch.from_numpy(cuts.structures[rows]),
        )[: 1 + with_text]

    def _image_models(self) -> tuple[Array, Array]:
        train, results, epochs = self._train, self.results, self._sizes.epochs
        fusion, inputs = ImageNetwork(train.structures.shape[1]), self._augmenting(train, True)
        testing = rows_of(self.queries, self.test.structures)
        fused = self._fit(FUSION, fusion, inputs, train.targets, testing, epochs)
        network, inputs, testing = ImageNetwork(), self._augmenting(train), rows_of(self.queries)
        scores = self._fit(IMAGE_ONLY, network, inputs, train.targets, testing, epochs)
        results.images["Custom CNN, all the training planes"] = scores
        results.stacks |= {IMAGE_ONLY: scores, FUSION: fused}
        held = predicted(network, self._augmenting(self._held), len(self._held))
        return held, predicted(network, testing, len(self.test))

    def _backbones(self) -> None:
        sizes, results = self._sizes, self.results
        if not sizes.backbone_images or find_spec("timm") is None:
            results.notes.append("The backbones were not run. They need the `backbones` extra.")
            return
        train = self._train[: sizes.backbone_images]
        images = augmented(train.images, self._rng)
        queries = self.queries[: max(sizes.backbone_images // 4, 1)]

        def scores(network: nn.Module, seen: Any, unseen: Any, pretrained: bool) -> Scores:
            fit(network, rows_of(seen), train.targets, sizes.backbone_epochs, pretrained)
            fitted, found = (predicted(network, rows_of(x), len(queries)) for x in (seen, unseen))
            return _scores(fitted, train.targets, found, self.test.targets)

        custom = scores(ImageNetwork(), images, queries, False)
        results.images["Custom CNN, the backbones' images"] = custom
        for title in BACKBONES:
            _announce(title)
            backbone = load_backbone(title)
            if not backbone.pretrained:
                results.notes.append(
                    f"{title} ran with random weights: ImageNet's were not to be had."
                )
            seen, unseen = (outputs(backbone.frozen, rows_of(x), len(x)) for x in (images, queries))
            label = title if backbone.pretrained else f"{title}, not pretrained"
            results.images[label] = scores(backbone.trained, seen, unseen, True)

    def _text_models(self) -> list[tuple[Array, Array]]:
        train, test, results = self._train, self.test, self.results
        predictions = []
        for kind in (FOREST, BOOSTED):
            _announce(f"{kind}, text")
            search = grid_search(kind, train.structures, train.targets, self._sizes.folds)
            model = papers_model(kind).fit(train.structures, train.targets)
            results.searches[kind] = search
            results.texts[kind] = self._tree_scores(
                f"{kind}, text",
                staged(model, train.structures),
                train.targets,
                staged(model, test.structures),
            )
            predictions.append(
                (model.predict(self._held.structures), model.predict(test.structures))
            )
        network = vector_network(train.structures.shape[1])
        results.texts["CNN"] = self._fit(
            "CNN, text", network, rows_of(train.structures), train.targets, rows_of(test.structures)
        )
        return predictions

    def _meta_learners(self, base: list[tuple[Array, Array]]) -> Array:
        targets = self._held.targets
        held, test = (
            np.hstack([image, *(text - image[:, :4] for text in texts)]).astype(np.float32)
            for image, *texts in zip(*base, strict=True)
        )
        network, title = vector_network(held.shape[1]), "CNN meta-learner"
        self.results.stacks[title] = self._fit(
            title, network, rows_of(held), targets, rows_of(test)
        )
        # Trees answer in steps, so they learn a correction to the image model's prediction.
        # Its gross errors are too few to learn from, and unclipped they would swamp the rest.
        held_start, test_start = held[:, :4], test[:, :4]
        corrections = np.clip(targets - held_start, -_MOST_CORRECTION, _MOST_CORRECTION)
        for kind in (FOREST, BOOSTED):
            model = papers_model(kind).fit(held, corrections)
            training, testing = (
                {count: start + shift for count, shift in staged(model, features).items()}
                for start, features in ((held_start, held), (test_start, test))
            )
            title = f"{kind} meta-learner"
            self.results.stacks[title] = self._tree_scores(title, training, targets, testing)
        return testing[max(testing)]

    def _fit(
        self,
        title: str,
        network: nn.Module,
        training: Inputs,
        targets: Array,
        testing: Inputs,
        epochs: int = _VECTOR_EPOCHS,
    ) -> Scores:
        """Train a network, and keep its learning curve."""

        def scores(rows: int) -> Scores:
            fitted = predicted(network, training, min(rows, len(targets)))
            return _scores(fitted, targets, predicted(network, testing, rows), self.test.targets)

        def measure(epoch: int) -> None:
            if epoch % max(epochs // 8, 1) == 0:
                now = scores(min(_CURVE_ROWS, len(self.test)))
                point = (epoch, now.training_error, now.testing_error)
                self.results.error_curves.setdefault(title, []).append(point)

        _announce(title)
        fit(network, training, targets, epochs, after_epoch=measure)
        return scores(len(self.test))

    def _tree_scores(
        self, title: str, training: dict[int, Array], targets: Array, testing: dict[int, Array]
    ) -> Scores:
        self.results.accuracy_curves[title] = [
            (count, accuracy(training[count], targets), accuracy(found, self.test.targets))
            for count, found in testing.items()
        ]
        return _scores(training[max(training)], targets, testing[max(testing)], self.test.targets)


def _scores(fitted: Array, training: Array, found: Array, testing: Array) -> Scores:
    """Score predictions for the first rows of the training and the testing targets."""
    return Scores(
        float(distance_errors(fitted, training[: len(fitted)]).mean()),
        float(distance_errors(found, testing[: len(found)]).mean()),
        accuracy(found, testing[: len(found)]),
    )


def _announce(step: str) -> None:
    print(step, file=sys.stderr)
