import naive
import numpy as np
import pytest
from helpers import full_tree, mixed_table, over_rows
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from threadpoolctl import threadpool_limits

import minrisk as mr

COSTS = {(0, 1): 3.5, (1, 0): 0.5, (1, 1): 0.1}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("n_classes", "costs"), [(0, None), (2, None), (3, None), (3, COSTS)])
def test_the_path_is_that_of_brute_force_over_subtrees(n_classes, costs, seed):
    X, y = mixed_table(seed, 80, n_classes)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if seed % 2 else np.ones(len(y))
    tree = full_tree(n_classes, max_depth=4, **({"costs": costs} if costs else {})).fit(
        X, y, weights
    )

    def loss(rows):
        if n_classes == 0:
            return naive.impurity("squared_error", y[rows], weights[rows])
        matrix = 1 - np.eye(n_classes) if costs is None else tree.cost_matrix_
        return (weights[rows] @ matrix[y[rows]]).min()

    rows_of = naive.rows_by_node(tree.tree_.packed, tree._matrix(X))
    losses = {node: loss(rows) / weights.sum() for node, rows in rows_of.items()}
    sizes, risks = np.array(naive.every_subtree(tree.tree_.packed.left_children, losses)).T
    path = tree.pruning_path_
    ends = [*path["alpha"][1:], 1e6]
    for (alpha, n_leaves, risk), end in zip(path.iter_rows(), ends, strict=True):
        assert alpha < end
        for penalty in (alpha, (alpha + end) / 2, end * (1 - 1e-6)):
            totals = risks + penalty * sizes
            is_best = totals <= totals.min() + 1e-11
            assert sizes[is_best].min() == n_leaves
            assert risks[is_best & (sizes == n_leaves)][0] == pytest.approx(risk, abs=1e-12)
        assert clone(tree).set_params(prune=alpha).fit(X, y, weights).n_leaves_ == n_leaves


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(("n_classes", "costs"), [(0, None), (3, None), (3, COSTS)])
@pytest.mark.parametrize("parameter", ["prune", "max_leaf_nodes", "min_samples_split"])
def test_curves_equal_separate_cross_validations(parameter, n_classes, costs, is_grouped):
    X, y = mixed_table(3, 90, n_classes)
    rng = np.random.default_rng(0)
    X, weights = X.select("smooth", "tied"), rng.integers(1, 4, len(y))
    groups = rng.integers(0, 25, len(y)) if is_grouped else None
    cv = GroupKFold(3) if is_grouped else KFold(3)
    fixed = full_tree(n_classes, min_samples_leaf=4, **({"costs": costs} if costs else {}))
    tuned = clone(fixed).set_params(cv=cv, **{parameter: "min" if parameter == "prune" else "cv"})
    curve = tuned.fit(X, y, weights, groups).tuning_
    values = tuned.path_.typical_alphas if parameter == "prune" else curve["value"].cast(int)
    for value, risk, se in zip(values, curve["risk"], curve["se"], strict=True):
        model = clone(fixed).set_params(**{parameter: value})
        expected = mr.cross_validate(model, X, y, cv=cv, sample_weight=weights, groups=groups)
        assert (risk, se) == pytest.approx(over_rows(expected, weights, groups))
    assert curve.filter("chosen")["risk"].item() == pytest.approx(curve["risk"].min())


def test_the_default_is_the_smallest_tree_within_one_standard_error():
    X, y = mixed_table(0, 500, 0)
    tree = mr.TreeRegressor().fit(X, y)
    path = tree.pruning_path_
    best = path.sort("cv_risk").row(0, named=True)
    near = path.filter(path["cv_risk"] <= best["cv_risk"] + best["cv_se"])
    assert tree.n_leaves_ == near["n_leaves"].min() < best["n_leaves"]
    assert mr.TreeRegressor(prune="min").fit(X, y).n_leaves_ == best["n_leaves"]


def test_noise_is_pruned_to_the_root():
    rng = np.random.default_rng(0)
    assert mr.TreeRegressor().fit(rng.normal(size=(300, 4)), rng.normal(size=300)).n_leaves_ == 1


def test_tuned_stopping_rules_are_applied():
    X, y = mixed_table(1, 400, 0)
    tree = full_tree(0, max_leaf_nodes="cv", min_samples_split="cv").fit(X, y)
    chosen = dict(tree.tuning_.filter("chosen").select("parameter", "value").iter_rows())
    fixed = full_tree(0, **{name: int(value) for name, value in chosen.items()}).fit(X, y)
    assert tree.n_leaves_ == chosen["max_leaf_nodes"]
    assert tree.rules() == fixed.rules()


def test_the_path_does_not_depend_on_the_threads_of_blas():
    X, y = mixed_table(0, 12_000, 0)  # BLAS divides only long products
    paths = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            paths.append(mr.TreeRegressor(max_depth=3, cv=3).fit(X, y).pruning_path_)
    assert paths[0].equals(paths[1])
