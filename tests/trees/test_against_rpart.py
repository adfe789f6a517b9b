"""The expected numbers are from rpart 4.1.19, after:

i <- 1:400; u <- function(p) (i * sqrt(p)) %% 1
d <- data.frame(a = u(2), b = u(3), c = u(5), g = factor(letters[1 + floor(6 * u(7))]))
d$y <- sin(6 * d$a) + 2 * d$b * (d$g %in% c("a", "d", "e")) + u(11)
d$k <- factor(d$y + 2 * u(13) > 2)
d$m <- cut(d$y + u(13), c(-Inf, 1, 2, Inf), labels = FALSE)
control <- rpart.control(cp = 0, minsplit = 60, minbucket = 20, maxsurrogate = 0,
                         xval = 1 + i %% 5)

Each table is the fit's cptable: CP, nsplit, rel error, xerror, xstd.
"""

import numpy as np
import polars as pl
import pytest

import minrisk as mr

ROWS = np.arange(1, 401)


def u(p):
    return (ROWS * np.sqrt(p)) % 1


LEVELS = np.array(list("abcdef"))[(6 * u(7)).astype(int)]
X = pl.DataFrame({"a": u(2), "b": u(3), "c": u(5), "g": LEVELS})
Y = np.sin(6 * u(2)) + 2 * u(3) * np.isin(LEVELS, list("ade")) + u(11)
CONTROL = {
    "min_samples_split": 60,
    "min_samples_leaf": 20,
    "cv": [(np.flatnonzero(k != ROWS % 5), np.flatnonzero(k == ROWS % 5)) for k in range(5)],
}


def cptable(tree):
    """rpart divides by the root's risk, and its variance by n where ours is by n − 1."""
    alpha, n_leaves, risk, cv_risk, cv_se = tree.pruning_path_.to_numpy()[::-1].T
    root = risk[0]
    return np.c_[
        alpha / root, n_leaves - 1, risk / root, cv_risk / root, cv_se / root * np.sqrt(399 / 400)
    ]


def leaf_sizes(tree, table, y, weights=None):
    leaves = tree.set_params(prune=0.0).fit(table, y, weights).apply(table)
    return sorted(np.unique(leaves, return_counts=True)[1])


def test_regression():
    # rpart(y ~ a + b + c + g, d, control = control)
    expected = [
        [0.441174033116, 0, 1.0000000000, 1.0008715475, 0.05969453994],
        [0.122334194728, 1, 0.5588259669, 0.5712220036, 0.03854675898],
        [0.103858125780, 2, 0.4364917722, 0.4354329823, 0.03110079870],
        [0.089287994422, 3, 0.3326336464, 0.3432854987, 0.02375059579],
        [0.049453258149, 4, 0.2433456520, 0.2527067693, 0.01812085545],
        [0.016885308408, 5, 0.1938923938, 0.2067221911, 0.01437886834],
        [0.013498036777, 6, 0.1770070854, 0.2078695891, 0.01436855726],
        [0.012440941015, 7, 0.1635090486, 0.2055220855, 0.01434383081],
        [0.007725508051, 8, 0.1510681076, 0.1922912365, 0.01361426813],
        [0.007479980843, 9, 0.1433425996, 0.1891208892, 0.01349512398],
        [0.004090614380, 10, 0.1358626187, 0.1881284730, 0.01344916647],
        [0.000000000000, 11, 0.1317720043, 0.1881284730, 0.01344916647],
    ]
    tree = mr.TreeRegressor(**CONTROL).fit(X, Y)
    assert cptable(tree) == pytest.approx(np.array(expected), rel=1e-8)
    assert tree.n_leaves_ == 9
    assert leaf_sizes(tree, X, Y) == [20, 20, 22, 22, 26, 29, 29, 31, 47, 49, 50, 55]


def test_two_classes():
    # rpart(k ~ a + b + c + g, d, control = control)
    expected = [
        [0.489898989899, 0, 1.0000000000, 1.0000000000, 0.05050252519],
        [0.053030303030, 1, 0.5101010101, 0.5303030303, 0.04444372704],
        [0.022727272727, 3, 0.4040404040, 0.4848484848, 0.04313971011],
        [0.005050505051, 5, 0.3585858586, 0.4848484848, 0.04313971011],
        [0.000000000000, 6, 0.3535353535, 0.4848484848, 0.04313971011],
    ]
    labels = Y + 2 * u(13) > 2
    tree = mr.TreeClassifier(**CONTROL).fit(X, labels)
    assert cptable(tree) == pytest.approx(np.array(expected), rel=1e-8)
    assert leaf_sizes(tree, X, labels) == [21, 23, 50, 51, 57, 98, 100]


def test_three_classes_by_entropy():
    # rpart(factor(m) ~ a + b + c, d, control = control, parms = list(split = "information"))
    expected = [
        [0.36501901141, 0, 1.0000000000],
        [0.02471482890, 1, 0.6349809886],
        [0.01711026616, 3, 0.5855513308],
        [0.00000000000, 5, 0.5513307985],
    ]
    table, labels = X.drop("g"), np.digitize(Y + u(13), [1, 2])
    tree = mr.TreeClassifier(criterion="entropy", **CONTROL).fit(table, labels)
    assert cptable(tree)[:, :3] == pytest.approx(np.array(expected), rel=1e-8)
    assert leaf_sizes(tree, table, labels) == [29, 29, 58, 71, 98, 115]


def test_weighted_regression():
    # The leaves' yval in
    # rpart(y ~ a + b + c + g, d, weights = 0.1 + 0.9 * u(17), control = control)
    means = [-0.41240139411, 0.03891536976, 0.15476856987, 0.16231556990, 0.73499220404]
    means += [
        1.04327836409,
        1.39214761143,
        1.40674263414,
        1.50349957517,
        2.08892719980,
        2.8339790128,
    ]
    tree = mr.TreeRegressor(prune=0.0, **CONTROL).fit(X, Y, 0.1 + 0.9 * u(17), weighting="counts")
    assert np.unique(tree.predict(X)) == pytest.approx(means, rel=1e-9)
