import naive
import numpy as np
import pytest
from helpers import forest, mixed_table


@pytest.mark.parametrize("n_rows", [1, 7, 300])
@pytest.mark.parametrize("n_levels", [0, 5, 63, 100])
def test_descent_matches_its_naive_twin(n_levels, n_rows):
    (X, y), (Z, _) = (mixed_table(seed, 2000, 0, n_levels or 3) for seed in (0, 1))
    X, Z = (table if n_levels else table.drop("level") for table in (X, Z.head(n_rows)))
    model = forest(0, n_estimators=3, min_samples_leaf=20).fit(X, y)
    trees, expected = model.trees_, np.empty((n_rows, 3), int)
    for tree, root in enumerate(trees.roots):
        for node, rows in naive.rows_by_node(trees, model._matrix(Z), root).items():
            if trees.is_leaf[node]:
                expected[rows, tree] = node - root
    assert np.array_equal(model.apply(Z), expected)
    assert (len(trees.levels) > 0) == (n_levels > 63)


def test_no_rows_give_no_predictions():
    X, y = mixed_table(0)
    assert forest().fit(X, y).predict_proba(X.head(0)).shape == (0, 2)
