"""What all linear models share in fitting and predicting: their settings and their design."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from minrisk.base.estimators import SharedSettings
from minrisk.base.tuning import Curve, Tuned
from minrisk.core.errors import listing, require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import (
    flag,
    is_real,
    is_whole,
    is_word,
    one_of,
    positive_values,
    refuse,
)
from minrisk.core.typing import Array, TableLike
from minrisk.linear.bases.basis import Basis, fit_basis
from minrisk.linear.bases.radial_and_neural import AutoencoderBasis, NeuralBasis, RadialBasis
from minrisk.linear.bases.splines_and_cosines import CosineBasis, SplineBasis
from minrisk.linear.design.from_table import Predictors
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.readable_coefficients import Terms, reference_places
from minrisk.linear.formulas.formula import Formula
from minrisk.linear.formulas.parsing import VariableSpec, parse_formula
from minrisk.linear.inference.covariance import Inference
from minrisk.linear.solvers.maximum_likelihood import MOST_COEFFICIENTS
from minrisk.linear.solvers.penalised.penalty_path import CrossValidation, Fit, Losses, Path
from minrisk.linear.solvers.penalised.ridge import TOLERANCE, Solution, fit_ridge
from minrisk.linear.solvers.problem import Problem
from minrisk.linear.solvers.starting_values import first_guess
from minrisk.tables.column_matching import conform
from minrisk.tables.dataset import Dataset
from minrisk.tables.encoding import Encoding
from minrisk.tables.outliers.tail_compression import KEEP_STRAIGHT
from minrisk.tables.schema import Schema

_FEW_TERMS = 20
_BASES = {
    "cosine": CosineBasis,
    "spline": SplineBasis,
    "radial": RadialBasis,
    "autoencoder": AutoencoderBasis,
    "neural": NeuralBasis,
}
_NO_STRENGTH = {"C": np.inf, "alpha": 0}
_LOPSIDED = 1e3
_CELLS_AT_ONCE = 1 << 20


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class LinearSettings(SharedSettings):
    formula: str | None = None
    penalty: str | None = "auto"
    basis: Any = None
    scale: bool = True
    reference: Mapping[str, Any] | None = None
    loss: str | None = None
    cv: Any = 5
    random_state: Any = 0
    n_jobs: int | None = None


class LinearModel(LinearSettings, Tuned):
    """A family supplies `_fit_design`, and turns `_scores` into estimates."""

    formula_: Formula | None = None  # for files that lack it
    basis_: Basis | None
    encoding_: Encoding
    reference_places_: Array
    standardised_: Array  # the coefficients of the design's terms × outputs
    penalty_: str | None
    reason_: str  # why "auto" chose that penalty
    inference_: Inference | None
    n_rows_: float

    _penalties: ClassVar[tuple[str, ...]] = "auto", "l2"
    _setting = "alpha"  # which sets a penalty's strength

    @property
    def coef_(self) -> Array:
        """For each of `coef_names_`, in its column's own units."""
        return self._terms.report(self.standardised_)[1:, 0]

    @property
    def coef_names_(self) -> list[str]:
        """What each of `coef_` is the coefficient of."""
        return self._terms.slope_names()

    @property
    def aliased_(self) -> list[str]:
        """The terms that were left out, as the ones before them account for them."""
        is_aliased = self._is_aliased()[1:]
        return [name for name, gone in zip(self.coef_names_, is_aliased, strict=True) if gone]

    @property
    def _terms(self) -> Terms:
        return Terms(self.encoding_, self.reference_places_)

    @property
    def _predictors(self) -> Predictors:
        return Predictors(self.schema_, self.formula_, self.basis_, self._terms)

    @property
    def _coefficients(self) -> Array:
        """All that the likelihood is a function of: terms × outputs."""
        return self.standardised_

    def _is_aliased(self) -> Array:
        reported = self._terms.reported
        return ~np.isin(reported, reported if self.inference_ is None else self.inference_.terms)

    def _keeps_sparse(self, as_fitted: bool) -> bool:
        if as_fitted:
            return self.basis_ is None and self.formula_ is None
        return self.basis is None and self.formula is None and not self._reserved_names

    @property
    def _reserved_names(self) -> list[Any]:
        """Columns that have another role, and are predictors only if the formula names them."""
        return []

    @property
    def _columns_read(self) -> list[int]:
        return super()._columns_read if self.formula_ is None else self.formula_.used_columns

    def _matrix(self, X: TableLike) -> Array:
        """A frame need not have the columns that the formula leaves out."""
        if self.formula_ is None:
            return super()._matrix(X)
        needed, schema = self._columns_read, self.schema_
        labels = X if isinstance(X, Mapping) else getattr(X, "columns", ())
        labels = getattr(X, "column_names", labels)  # Arrow's `columns` are not its names
        is_named = schema.names and any(isinstance(label, str) for label in labels)
        if needed and is_named and schema.inputs is None:
            part = conform(X, schema.select(needed), type(self).__name__, dialects=self.dialects_)
            matrix = np.full((len(part), len(schema.kinds)), np.nan, order="F")
            matrix[:, needed] = part
            self._warn_of_drift(matrix, X)
        else:
            matrix = super()._matrix(X)
        if not getattr(X, "is_fold", False):
            for category in self.formula_.categories:
                category.warn_of_unseen_numbers(matrix)
        return matrix

    def _scores(self, matrix: Array) -> Array:
        n_rows = matrix.shape[0]
        size = 1 + _CELLS_AT_ONCE // (1 + self.encoding_.n_dense)
        if 0 < n_rows <= size:
            return self._predictors.design(matrix).scores(self.standardised_)
        scores = np.empty((n_rows, self.standardised_.shape[1]))
        for start in range(0, n_rows, size):
            scores[start : start + size] = self._scores(matrix[start : start + size])
        return scores

    def _fit(self, data: Dataset) -> None:
        self.curves_, self.inference_, self.reason_ = (), None, ""
        if _is_ruled_by_rounding(data) and is_whole(self.cv, 2):  # other folds number the rows
            data = data.take(data.sorted_rows())
        data = as_counts(data)
        scale = flag("scale", self.scale)
        self.n_rows_ = float(data.weights.sum())
        basis = self.basis
        basis = _BASES[one_of("basis", basis, _BASES)]() if isinstance(basis, str) else basis
        with single_threaded_blas():
            table, reference = data.table, self.reference
            self.formula_ = self.basis_ = None
            if self._fit_without_design(data):
                return
            if (terms := self._formula_terms(table.schema, data.target.name)) is not None:
                self.formula_ = Formula.learn(terms, data, reference)
                table, reference = self.formula_.expand(table.matrix), self.formula_.references()
            if basis is not None:
                self.basis_ = fit_basis(basis, dataclasses.replace(data, table=table))
                table = self.basis_._expand(table.matrix)
            encoding = Encoding.learn(table, data.weights, scale, n_jobs=self.n_jobs)
            if scale and terms is None and basis is None and self._compresses_tails:
                encoding = encoding.curbed(
                    table.matrix, data.weights, KEEP_STRAIGHT, self.n_jobs, data.target
                )
            self.encoding_ = encoding.clear_of_outliers(table.matrix)
            self.reference_places_ = reference_places(self.encoding_, reference)
            self._fit_design(Design.of(self.encoding_, table.matrix, self.n_jobs), data)
        self.encoding_ = self.encoding_.without_tails()

    def _formula_terms(
        self, schema: Schema, target: str | None
    ) -> list[tuple[VariableSpec, ...]] | None:
        """Without a formula, reserved columns are left out by one that has all the others."""
        reserved = self._reserved_names
        if self.formula is None and not reserved:
            return None
        columns = range(len(schema.kinds))
        others = sorted({*columns} - {*(schema.places(reserved) if reserved else ())})
        if self.formula is None:
            return [(VariableSpec(j),) for j in others]
        return parse_formula(self.formula, [schema.name(j) for j in columns], target, others)

    @property
    def _compresses_tails(self) -> bool:
        """Whether wild values get only a bounded say in the fit. The scores stay linear."""
        return False

    def _fit_without_design(self, data: Dataset) -> bool:
        """Return whether it could."""
        return False

    def _fit_design(self, design: Design, data: Dataset) -> None:
        raise NotImplementedError

    def _read_penalty(self) -> tuple[str | None, Array | None]:
        """The one that the settings ask for, and any values of C or alpha that they give."""
        penalty, name, value = self.penalty, self._setting, getattr(self, self._setting)
        if not (penalty is None or is_word(penalty, *self._penalties)):
            raise refuse("penalty", penalty, f"{listing(self._penalties)} or None")
        if is_real(value) and value == _NO_STRENGTH[name]:
            return "auto" if penalty in ("l1", "l2") else penalty, None
        values = positive_values(name, value)
        require(
            values is None or penalty not in (None, "firth"),
            f"{name} sets the strength of a penalty, and has no meaning with penalty={penalty!r}.",
        )
        return "l2" if penalty == "auto" and values is not None else penalty, values

    def _excess_of_coefficients(self, n_outputs: int) -> str:
        """How they pass the limit for a fit without a penalty, if they do."""
        n_coefficients = len(self._terms.reported) * n_outputs
        if n_coefficients <= MOST_COEFFICIENTS:
            return ""
        limit = f"the {MOST_COEFFICIENTS:,} that a fit without a penalty can take"
        return f"{n_coefficients:,} coefficients are more than {limit}"

    def _require_few_coefficients(self, n_outputs: int) -> None:
        excess = self._excess_of_coefficients(n_outputs)
        require(not excess, f"{excess}. Use penalty='l2'.")

    def _reason_for_ridge(self, n_outputs: int) -> str:
        """Why "auto" takes ridge at once, or nothing."""
        if self.basis_ is not None:
            return "a basis is flexible enough to need it"
        if (n_terms := len(self._terms.reported)) > self.n_rows_ > 1:
            return f"its {n_terms:,} terms outnumber the rows"
        return self._excess_of_coefficients(n_outputs)

    def _is_crowded(self, n_terms: int) -> bool:
        """With more than half as many terms as rows, even noise is separated (Cover, 1965)."""
        return n_terms > max(_FEW_TERMS, self.n_rows_ / 2)

    def _fit_along(
        self,
        problem: Problem,
        data: Dataset,
        strengths: Array,
        values: Array,
        judge: Losses | None,
        fit: Fit = fit_ridge,
    ) -> tuple[Array, float]:
        """The coefficients at the best of these strengths, and its C or alpha among `values`."""
        chosen, start = 0, Solution(problem.null_coefficients())
        if len(strengths) > 1:
            path = self._path(problem, data, strengths, judge, fit)
            chosen = self._choose_from(path, values)
            start = path.solutions[chosen]
        elif fit is fit_ridge:
            start = first_guess(problem, strengths[0])
        return fit(problem, strengths[chosen], start, TOLERANCE).coefficients, float(values[chosen])

    def _path(
        self, problem: Problem, data: Dataset, strengths: Array, judge: Losses | None, fit: Fit
    ) -> Path:
        """All of a user's own list is tried."""
        folds = data.folds(self.cv, self.random_state)
        may_stop = is_word(getattr(self, self._setting), "cv")
        return CrossValidation(problem, data, folds, judge).follow(fit, strengths, may_stop)

    def _choose_from(self, path: Path, values: Array) -> int:
        """Keep the curve, whose values are for the path's strengths, and return the one chosen."""
        tried = values[: len(path.risks)][::-1]
        curve = Curve.choose(self._setting, tried, path.risks[::-1], path.ses[::-1])
        # Mean cost is often level over a range, in which the model's own loss can still choose.
        tied = np.flatnonzero(np.equal(path.risks, curve.risks[curve.chosen]))
        chosen = int(min(tied, key=path.own_risks.__getitem__))
        self.curves_ = (dataclasses.replace(curve, chosen=len(tried) - 1 - chosen),)
        return chosen

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._predictors.check()
        coefficients = self.standardised_
        require(
            coefficients.ndim == 2
            and coefficients.dtype == float
            and len(coefficients) == 1 + self.encoding_.n_terms,
            "its coefficients do not match its terms",
        )
        if self.inference_ is not None:
            self.inference_.check(self._coefficients.shape)


def _is_ruled_by_rounding(data: Dataset) -> bool:
    """Whether light rows are lost in the heavy ones' rounding, which follows the rows' order."""
    if not data.n_classes or data.table.is_sparse:
        return False
    return bool(data.weights.max() > _LOPSIDED * len(data) * data.weights.min())


def as_counts(data: Dataset) -> Dataset:
    """Weights count rows. Those that sum to fewer than there are can only be relative."""
    mean = data.weights.sum() / len(data)
    return data if mean >= 1 else dataclasses.replace(data, weights=data.weights / mean)
