"""The paper's random forest and XGBoost, as text models and as meta-learners."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from xgboost import XGBRegressor

from registra.core.base.types import Array

from .dataset import distance_errors

FOREST, BOOSTED = "Random forest", "XGBoost"
_GRIDS = {
    FOREST: {"max_depth": [8, 15], "n_estimators": [100, 400]},
    BOOSTED: {"max_depth": [4, 8], "n_estimators": [100, 1000]},
}


@dataclass(frozen=True)
class Search:
    """Cross-validated mean squared errors of distance, for the paper's and the best settings."""

    papers_error: float
    best_error: float
    best_settings: dict[str, int]


def papers_model(kind: str) -> Any:
    """Return an unfitted model with the settings of the paper's Tables II and III."""
    if kind == FOREST:
        # The paper's "auto" meant all the features.
        return RandomForestRegressor(400, max_depth=15, max_features=1.0, random_state=0)
    return XGBRegressor(
        max_depth=8,
        n_estimators=1000,
        min_child_weight=1,
        subsample=1,
        colsample_bytree=0.4,
    )


def grid_search(kind: str, features: Array, targets: Array, folds: int) -> Search:
    """Cross-validate a grid that holds the paper's settings. Each row must be its own plane."""
    scorer = make_scorer(
        lambda true, found: np.square(distance_errors(found, true)).mean(), greater_is_better=False
    )
    model = papers_model(kind)
    search = GridSearchCV(model, _GRIDS[kind], scoring=scorer, cv=KFold(folds), refit=False)
    results = search.fit(features, targets).cv_results_
    papers = results["params"].index({name: model.get_params()[name] for name in _GRIDS[kind]})
    return Search(-results["mean_test_score"][papers], -search.best_score_, search.best_params_)


def staged(model: Any, features: Array) -> dict[int, Array]:
    """Return a fitted model's predictions as its trees grow."""
    counts = np.unique(np.geomspace(1, model.n_estimators, 12).round().astype(int)).tolist()
    if isinstance(model, XGBRegressor):
        return {count: model.predict(features, iteration_range=(0, count)) for count in counts}
    votes = np.array([tree.predict(features) for tree in model.estimators_])
    return {n: votes[:n].mean(axis=0) for n in counts}
