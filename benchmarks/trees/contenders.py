"""Each library's model for each job, at the same settings. Libraries are imported on demand."""

import math

import numpy as np

from benchmarks.datasets import as_numbers

N_TREES = 100


def forest_sizes(n_columns, is_regression):
    """Columns drawn, and the least leaf."""
    return (max(1, n_columns // 3), 5) if is_regression else (math.isqrt(n_columns), 1)


def make(job, library, n_columns, is_regression, n_threads, seed):
    task = "Regressor" if is_regression else "Classifier"
    if library == "minrisk":
        import minrisk

        settings = {
            "tree": {"min_samples_leaf": 5, "prune": None},
            "pruned": {"min_samples_leaf": 7, "min_samples_split": 20},  # rpart's defaults
        }
        family = "Tree" if job in settings else "Forest"
        return getattr(minrisk, family + task)(
            **settings.get(job, {}), n_jobs=n_threads, random_state=seed
        )
    if job == "tree":
        from sklearn import tree

        return getattr(tree, f"DecisionTree{task}")(min_samples_leaf=5, random_state=seed)

    n_drawn, least_leaf = forest_sizes(n_columns, is_regression)
    if library == "YDF":
        return _Yggdrasil(is_regression, n_drawn, least_leaf, n_threads, seed)
    if library == "oneDAL":
        from sklearnex import ensemble
    else:
        from sklearn import ensemble
    forest = getattr(ensemble, f"RandomForest{task}")(
        N_TREES,
        max_features=n_drawn,
        min_samples_leaf=least_leaf,
        n_jobs=n_threads,
        random_state=seed,
    )
    return _Encoded(forest) if job == "frame" else forest


class _Encoded:
    """Gives a frame to a model that takes only numbers."""

    def __init__(self, model):
        self.model = model

    def fit(self, frame, y):
        X, self.fills = as_numbers(frame)
        self.model.fit(X, y)
        return self

    def predict(self, frame):
        return self.model.predict(as_numbers(frame, self.fills)[0])


class _Yggdrasil:
    def __init__(self, is_regression, n_drawn, least_leaf, n_threads, seed):
        import ydf

        self.n_threads = n_threads
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION,
            num_trees=N_TREES,
            # YDF 0.17 tries one more: given 1 of 2 columns, its stumps never take the worse.
            num_candidate_attributes=max(1, n_drawn - 1),
            min_examples=least_leaf,
            max_depth=-1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=n_threads,
            random_seed=seed + 1,
        )
        self.is_regression = is_regression

    def fit(self, X, y):
        self.model = self.learner.train({"x": X, "y": y}, verbose=0)
        if not self.is_regression:
            self.classes = np.array(self.model.label_classes(), int)
        return self

    def predict(self, X):
        out = self.model.predict({"x": X}, num_threads=self.n_threads)
        if self.is_regression:
            return out
        return self.classes[out.argmax(axis=1) if out.ndim > 1 else (out > 0.5).astype(int)]
