"""Bases whose features each depend on all the columns. scikit-learn trains them."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from minrisk.core.errors import require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.running.executor import run_aside, run_tasks
from minrisk.core.running.memory_guard import require_memory
from minrisk.core.setting_checks import generator, is_amount, is_real, is_word, refuse, whole_number
from minrisk.core.typing import Array, VectorLike
from minrisk.linear.bases.basis import Basis
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import FEW_LEVELS, Encoding
from minrisk.tables.moments import moments_of
from minrisk.tables.outliers.tail_compression import KEEP_APART
from minrisk.tables.targets import Target, holds_classes, read_labels, read_response

_MOST_ROWS_CLUSTERED = 20_000
_MANY_INPUTS = 100
_BATCH, _BATCHES_A_ROUND = 64, 50


class _LearntBasis(Basis):
    def _encode(self, data: Dataset) -> Array:
        encoding = Encoding.learn(data.table, data.weights, most_levels=FEW_LEVELS)
        self.encoding_ = encoding.curbed(
            data.table.matrix, data.weights, KEEP_APART, 1, data.target
        )
        return self.encoding_.apply(data.table.matrix)


def _keys(rows: Array) -> Array:
    """A number for each, which rows share only if they are equal but for rounding."""
    return _products(rows.round(8), np.random.default_rng(0).normal(size=(1, rows.shape[1])))[:, 0]


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than a small fit."""
    return ThreadpoolController()


def _products(rows: Array, others: Array) -> Array:
    """Not by BLAS, whose rounding depends on the other rows in the batch."""
    return np.einsum("ij,kj->ik", rows, np.ascontiguousarray(others))


@dataclasses.dataclass(eq=False, repr=False)
class RadialBasis(_LearntBasis):
    """Gaussian bumps, exp(−gamma·distance²), round k-means centres of the standardised rows.

    Parameters
    ----------
    n_components : int
        How many centres, if there are so many distinct rows.
    gamma : float or "scale"
        "scale" is one over the rows' total variance.
    random_state : int or None
    weighting : {"auto", "counts", "sampling"}

    Attributes
    ----------
    centres_ : in the standardised terms
    gamma_ : float

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.RadialBasis(2).fit_transform([[0], [0], [4], [4]])[0].round(2).max().item()
    1.0
    """

    n_components: int = 100
    _: dataclasses.KW_ONLY
    gamma: float | str = "scale"
    random_state: Any = 0

    def _fit(self, data: Dataset) -> None:
        from sklearn.cluster import KMeans

        n_centres = whole_number("n_components", self.n_components, 1)
        gamma = self.gamma
        if not (is_word(gamma, "scale") or (is_real(gamma) and 0 < float(gamma) < np.inf)):
            raise refuse("gamma", gamma, "a positive number or 'scale'")
        encoded = self._encode(data)
        random = generator(self.random_state)
        mean = np.average(encoded, axis=0, weights=data.weights)
        variance = np.average((encoded - mean) ** 2, axis=0, weights=data.weights).sum()
        self.gamma_ = float(1 / (variance or 1) if isinstance(gamma, str) else gamma)

        # Merged and sorted, the rows give the same centres in any order, and as weights or repeats.
        _, firsts, copies = np.unique(_keys(encoded), return_index=True, return_inverse=True)
        rows = encoded[firsts]
        weights = np.bincount(copies, data.weights)
        if len(rows) > (n_clustered := max(_MOST_ROWS_CLUSTERED, 10 * n_centres)):
            drawn = random.choice(len(rows), n_clustered, replace=False)
            rows, weights = rows[drawn], weights[drawn]

        def cluster() -> Array:
            seed = int(random.integers(2**31))
            # Its threads would not survive a fork.
            with single_threaded_blas(), _thread_pools().limit(limits=1, user_api="openmp"):
                return (
                    KMeans(n_centres, random_state=seed).fit(rows, None, weights).cluster_centers_
                )

        if len(rows) > n_centres:
            rows = run_aside(cluster, rows.size * n_centres)
        self.centres_ = rows

    def _features(self, encoded: Array) -> Array:
        from scipy.spatial.distance import cdist

        require_memory(16 * len(encoded) * len(self.centres_), "The basis's features")
        return np.exp(-self.gamma_ * cdist(encoded, self.centres_, "sqeuclidean"))

    def _feature_names(self) -> list[str]:
        return [f"bump {number}" for number in range(1, len(self.centres_) + 1)]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.centres_.shape[1:] == (self.encoding_.n_terms,), "its centres are misshapen")


class _NetworkBasis(_LearntBasis):
    n_steps: int
    random_state: Any
    #: For each layer up to the features: its units × inputs of weights, and its biases.
    layers_: tuple[tuple[Array, Array], ...]

    def _train(
        self,
        network: Any,
        n_layers: int,
        inputs: Array,
        outputs: Array,
        weights: Array,
        **extras: Any,
    ) -> None:
        """Each round draws its rows by weight, so the time does not grow with the table."""
        n_steps = whole_number("n_steps", self.n_steps, 1)
        random = generator(self.random_state)
        widths = [inputs.shape[1], *network.hidden_layer_sizes, 1]
        require_memory(32 * sum(a * b for a, b in itertools.pairwise(widths)), "The network")
        network.set_params(
            activation="tanh",
            batch_size=_BATCH,
            learning_rate_init=0.01,
            shuffle=False,
            random_state=np.random.RandomState(random.integers(2**31)),
        )
        # Sorted, the rows give the same draws in any order, and as weights or repeats.
        order = _keys(np.c_[outputs, inputs]).argsort()
        shares = np.cumsum(weights[order]) / weights.sum()
        if inputs.shape[1] > _MANY_INPUTS:  # the steps are far rougher than single precision
            inputs = inputs.astype(np.float32)

        def train(first_step: int) -> None:
            n_drawn = _BATCH * min(_BATCHES_A_ROUND, n_steps - first_step)
            rows = order[shares[:-1].searchsorted(random.random(n_drawn))]
            network.partial_fit(inputs[rows], outputs[rows], **extras)

        # On the main thread, scikit-learn would take Ctrl-C as leave to stop half trained.
        rounds = range(0, n_steps, _BATCHES_A_ROUND)
        run_tasks(train, rounds, n_jobs=1, work=np.inf, label="Training the basis")
        pairs = zip(network.coefs_[:n_layers], network.intercepts_, strict=False)
        self.layers_ = tuple(
            (matrix.T.astype(float, "C"), biases.astype(float)) for matrix, biases in pairs
        )

    def _features(self, encoded: Array) -> Array:
        for matrix, biases in self.layers_:
            require_memory(16 * len(encoded) * len(biases), "The basis's features")
            encoded = np.tanh(_products(encoded, matrix) + biases)
        return encoded

    def _feature_names(self) -> list[str]:
        return [f"unit {number}" for number in range(1, len(self.layers_[-1][1]) + 1)]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        widths = [self.encoding_.n_terms, *(biases.size for _, biases in self.layers_)]
        shapes = [(matrix.shape, biases.shape) for matrix, biases in self.layers_]
        expected = [((after, before), (after,)) for before, after in itertools.pairwise(widths)]
        require(shapes and shapes == expected, "its layers do not fit together")


def _layer_sizes(sizes: Any) -> list[int]:
    sizes = sizes if isinstance(sizes, list | tuple) else [sizes]
    return [whole_number("each of hidden_layer_sizes", size, 1) for size in sizes]


@dataclasses.dataclass(eq=False, repr=False)
class AutoencoderBasis(_NetworkBasis):
    """The narrow middle of a network that is trained to give back the standardised rows.

    Parameters
    ----------
    n_components : int
        The middle layer's units.
    hidden_layer_sizes : ints
        The layers before it, which are mirrored after it.
    n_steps : int
        Of training, each on 64 rows.
    random_state : int or None
    weighting : {"auto", "counts", "sampling"}

    Attributes
    ----------
    layers_ : the weights and biases of each layer up to the middle

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.AutoencoderBasis(1, n_steps=10).fit_transform([[0, 1], [1, 3], [2, 5]]).shape
    (3, 1)
    """

    n_components: int = 8
    _: dataclasses.KW_ONLY
    hidden_layer_sizes: Sequence[int] = (32,)
    n_steps: int = 1000
    random_state: Any = 0

    def _fit(self, data: Dataset) -> None:
        from sklearn.neural_network import MLPRegressor

        before = _layer_sizes(self.hidden_layer_sizes)
        encoded = self._encode(data)
        sizes = [*before, whole_number("n_components", self.n_components, 1), *before[::-1]]
        outputs = encoded[:, 0] if encoded.shape[1] == 1 else encoded
        network = MLPRegressor(hidden_layer_sizes=sizes)
        self._train(network, len(before) + 1, encoded, outputs, data.weights)


@dataclasses.dataclass(eq=False, repr=False)
class NeuralBasis(_NetworkBasis):
    """The last hidden layer of a network that is trained to predict the target.

    Parameters
    ----------
    hidden_layer_sizes : ints
    alpha : float
        The penalty on the network's squared weights, against the loss summed over all rows.
    n_steps : int
        Of training, each on 64 rows.
    random_state : int or None
    weighting : {"auto", "counts", "sampling"}

    Attributes
    ----------
    layers_ : the weights and biases of each hidden layer

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.NeuralBasis([4], n_steps=10).fit_transform([[0], [1], [2]], [0.5, 0.1, 0.7]).shape
    (3, 4)
    """

    hidden_layer_sizes: Sequence[int] = (32,)
    _: dataclasses.KW_ONLY
    alpha: float = 1.0
    n_steps: int = 1000
    random_state: Any = 0

    _needs_target = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _read_target(self, y: VectorLike) -> Target:
        return read_labels(y) if holds_classes(y) else read_response(y)

    def _fit(self, data: Dataset) -> None:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        sizes = _layer_sizes(self.hidden_layer_sizes)
        y = data.target.values
        require(sizes, "hidden_layer_sizes is empty.")
        if not is_amount(self.alpha):
            raise refuse("alpha", self.alpha, "a number, at least 0")
        # scikit-learn sets its penalty against the loss of one batch.
        settings = {"hidden_layer_sizes": sizes, "alpha": self.alpha * _BATCH / data.sizes.sum()}
        if data.n_classes:
            network = MLPClassifier(**settings)
            extras = {"classes": np.arange(max(2, data.n_classes))}
        else:
            [mean], [deviation], _ = moments_of(y[:, None], np.zeros(1, np.intp), data.weights)
            network = MLPRegressor(**settings)
            extras = {}
            y = (y - mean) / (deviation or 1)
        self._train(network, len(sizes), self._encode(data), y, data.weights, **extras)
