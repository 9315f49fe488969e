"""Fit boosted trees, and write them as `uqconf.claims.steps.Trees` reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

# Every other feature may only raise a risk.
_LOWERS = "repeated repeats in_one in_two in_three pairs same_verdict denial_shared entailed"
_EITHER = """size bare alone first item row code lead_in addresses speaks hedges denies verdict
foreign structured calculates near_denies told computed detail_fit"""


class Row(NamedTuple):
    features: Mapping[str, float]
    label: bool
    weight: float
    fold: int


def fit(rows: Sequence[Row], count: int, leaves: int, ordered: bool = True) -> dict[str, Any]:
    """With `ordered`, each feature keeps its known direction."""
    names = sorted({name for row in rows for name in row.features})
    signs = [-1 if n in _LOWERS.split() else int(n not in _EITHER.split()) for n in names]
    table = np.round([[row.features.get(name, 0.0) for name in names] for row in rows], 6)
    model = HistGradientBoostingClassifier(
        learning_rate=min(16 / count, 0.15),
        max_iter=count,
        max_leaf_nodes=leaves,
        max_depth=5,
        max_bins=48,
        max_features=0.4,
        l2_regularization=1.5,
        min_samples_leaf=12,
        monotonic_cst=signs if ordered else None,
        early_stopping=False,
        random_state=0,
    ).fit(table, [row.label for row in rows], sample_weight=[row.weight for row in rows])

    def written(nodes: Any, index: int = 0) -> Any:
        node = nodes[index]
        if node["is_leaf"]:
            return round(float(node["value"]), 3)
        limit = round(float(node["num_threshold"]), 3)
        sides = (written(nodes, node[side]) for side in ("left", "right"))
        return [int(node["feature_idx"]), limit, *sides]

    # scikit-learn has no public way to read these trees.
    trees = [written(predictor.nodes) for [predictor] in model._predictors]
    return {"features": names, "base": round(model._baseline_prediction.item(), 3), "trees": trees}
