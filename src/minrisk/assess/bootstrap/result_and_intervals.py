"""The bootstrap's result: the replicates, with their standard error, bias and intervals."""

import dataclasses
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from minrisk.core.display import Displayed, Grid, Section, figure
from minrisk.core.setting_checks import check_level, one_of
from minrisk.core.typing import Array

_MOST_ROWS_SHOWN = 50


@dataclasses.dataclass(frozen=True, repr=False)
class Bootstrap(Displayed):
    """The result of `bootstrap`.

    Attributes
    ----------
    estimate : float or array
        The statistic on the data as given.
    replicates : array
        Its value on each resample on which it did not fail.
    n_failed : int
        How many resamples failed.
    failure : str
        Why the first of them did.
    names : list of str
        A name for each of the statistic's values, flattened.
    acceleration : array
        The BCa interval's correction for skewness, from the jackknife.

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> result = mr.bootstrap(np.mean, np.arange(10.0), n_resamples=200)
    >>> float(result.estimate), result.replicates.shape, result.interval(0.9).shape
    (4.5, (200,), (2,))
    """

    estimate: Any
    replicates: Array
    n_failed: int
    failure: str
    names: list[str]  # of the statistic's values, flattened
    acceleration: Array

    @property
    def se(self) -> Any:
        """The replicates' standard deviation."""
        return (self.replicates - self.estimate).std(axis=0, ddof=1)

    @property
    def bias(self) -> Any:
        """Their mean, less the estimate."""
        return (self.replicates - self.estimate).mean(axis=0)

    def interval(self, level: float = 0.95, method: str = "bca") -> Array:
        """The statistic's shape × 2: Efron's BCa interval, or with "percentile" the plain one."""
        tails = np.array([1 - check_level(level), 1 + level]) / 2
        columns = self.replicates.reshape(len(self.replicates), -1).T
        shares = np.tile(tails, (len(columns), 1))
        if one_of("method", method, ("bca", "percentile")) == "bca":
            estimates = np.reshape(self.estimate, (-1, 1))
            least = 0.5 / len(self.replicates)
            below = ((columns < estimates).mean(axis=1) + (columns <= estimates).mean(axis=1)) / 2
            bias = ndtri(np.clip(below, least, 1 - least))[:, None]
            shifted = bias + ndtri(tails)
            shares = ndtr(
                bias + shifted / np.maximum(1 - self.acceleration[:, None] * shifted, 1e-9)
            )
        bounds = [np.quantile(column, each) for column, each in zip(columns, shares, strict=True)]
        return np.reshape(bounds, (*np.shape(self.estimate), 2))

    def sections(self) -> list[Section]:
        values = np.column_stack(
            [*map(np.ravel, (self.estimate, self.se, self.bias)), self.interval().reshape(-1, 2)]
        )
        rows = [[name, *map(figure, row)] for name, row in zip(self.names, values, strict=True)]
        text = f"From {len(self.replicates):,} resamples, with 95% BCa intervals."
        if self.n_failed:
            text += f" {self.n_failed:,} more failed, and are left out. The first: {self.failure}"
        if len(rows) > _MOST_ROWS_SHOWN:
            text += f" The first {_MOST_ROWS_SHOWN} of {len(rows):,} values are shown."
        return [
            Grid(["", "estimate", "SE", "bias", "lower", "upper"], rows[:_MOST_ROWS_SHOWN]),
            text,
        ]
