"""What all linear models tell of their fit: a summary, marginal effects and their equation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.display import Section, figure
from minrisk.core.errors import InputError, listing, require
from minrisk.core.running.blas_threads import single_threaded_blas
from minrisk.core.setting_checks import check_level
from minrisk.core.typing import Array, TableLike, VectorLike
from minrisk.linear.design.equation import describe_columns, factors_of_terms
from minrisk.linear.design.matrix import Design
from minrisk.linear.design.readable_coefficients import INTERCEPT
from minrisk.linear.inference import joint_tests
from minrisk.linear.inference.covariance import Covariance
from minrisk.linear.inference.estimates import Estimates
from minrisk.linear.inference.joint_tests import Hypothesis, JointTests
from minrisk.linear.inference.marginal_effects import average_marginal_effects, effects_table
from minrisk.linear.inference.paper_tables import PaperRow
from minrisk.linear.inference.profile_likelihood import Profiler
from minrisk.linear.inference.summaries import Summary
from minrisk.linear.linear_model import LinearModel, as_counts
from minrisk.linear.solvers.problem import places_of
from minrisk.tables.dataset import Dataset
from minrisk.tables.frames import as_table
from minrisk.tables.moments import row_blocks
from minrisk.tables.schema import Table
from minrisk.tables.targets import read_weights

if TYPE_CHECKING:
    import polars as pl


class SummarisedModel(LinearModel):
    """A family supplies `_heading`, `_statistics`, `_totals` and `_link`."""

    _ratio: str | None = None  # what the exponential of a slope is a ratio of

    @property
    def standard_errors_(self) -> Array:
        """Those of the summary's rows, in their order. They are NaN for ridge."""
        return self._estimates.standard_errors[:, 0]

    def summary(
        self,
        X: TableLike = None,
        y: VectorLike = None,
        sample_weight: VectorLike | None = None,
        *,
        level: float = 0.95,
    ) -> Summary:
        """The coefficients with their standard errors, tests and intervals, and measures of fit.

        Parameters
        ----------
        X, y, sample_weight : optional
            The training rows again. A fit by likelihood then has profile intervals, and a
            likelihood-ratio test for each term. Without them, a formula's terms get Wald's tests.
        level : float
            Of the intervals.

        Returns
        -------
        Summary
            It prints as a table, and has `table`, `tests`, `to_markdown()` and `to_latex()`.

        Examples
        --------
        >>> import minrisk as mr
        >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 1, 0, 1, 1, 1]
        >>> summary = mr.LogisticRegression().fit(X, y).summary(X, y)
        >>> summary.tests["p_value"].round(2).to_list()
        [0.1]
        """
        import polars as pl

        self._require_fitted()
        level = check_level(level)
        require((X is None) == (y is None), "summary takes both X and y, or neither.")
        data = None if X is None else as_counts(self._read_training_rows(X, y, sample_weight))
        estimates, tests = self._estimates, None
        with single_threaded_blas():
            covariance, profiler = estimates.covariance, None
            if covariance is not None and covariance.sandwich is None and data is not None:
                profiler = self._profiler(data)
            columns = estimates.columns(level, profiler)
            if covariance is not None and (data is not None or self.formula_ is not None):
                tests = self._joint_tests(covariance, profiler)
        if len(outputs := self._output_names) > 1:
            columns = {"class": [each for each in outputs for _ in estimates.names]} | columns
        notes = self._notes()
        if self._ratio is not None:
            columns |= self._ratio_columns(columns)
            if covariance is not None:
                notes.insert(0, _interval_note(columns, tests, profiler is not None))
        table, statistics, rows = pl.DataFrame(columns), self._statistics(), self._paper_rows()
        return Summary(self._heading(), table, tests, statistics, notes, level, self._ratio, rows)

    def marginal_effects(
        self, X: TableLike, sample_weight: VectorLike | None = None, *, level: float = 0.95
    ) -> "pl.DataFrame":
        """How far each column moves the predicted mean or probability, on average over these rows.

        For a number it is the slope, through every term that the column is in. For a category or a
        boolean it is the change from the reference level, with every row set to each in turn.

        Parameters
        ----------
        X : table
            The rows to average over, which are usually those of training.
        sample_weight : vector, optional
        level : float
            Of the intervals.

        Returns
        -------
        polars.DataFrame
            `term`, `estimate` and, unless the fit has a ridge or lasso penalty, the delta method's
            `se`, `z` or `t`, `p_value`, `lower` and `upper`. With two classes the effects are on
            the probability of the second. With more, there is a row for each `class`.
            An effect that rests on an aliased term, such as an empty cell's, is NaN.

        Examples
        --------
        >>> import minrisk as mr
        >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 1, 0, 1, 1, 1]
        >>> effects = mr.LogisticRegression().fit(X, y).marginal_effects(X)
        >>> effects["estimate"].round(2).to_list()
        [0.15]
        """
        matrix = as_table(Table(self._matrix(X), self.schema_)).matrix
        level, predictors = check_level(level), self._predictors
        require(len(matrix), "X has no rows to average over.")
        weights = read_weights(sample_weight, len(matrix))

        def totals(rows: Array, weights: Array) -> Array:
            blocks = row_blocks(len(rows), 1 + self.encoding_.n_dense)
            parts = [self._totals(predictors.design(rows[b]), rows[b], weights[b]) for b in blocks]
            return np.sum(parts, axis=0)

        numbers, categories = predictors.numeric_scales(matrix), predictors.categories()
        # Where a term was left out as aliased, an effect would depend on which one that was.
        aliased = {*self.aliased_}
        unknown = predictors.columns_in_products(self._terms.reported[self._is_aliased()])
        found = average_marginal_effects(totals, matrix, weights, self.schema_, numbers, categories)
        with single_threaded_blas():
            effects = {
                name: effect * np.nan if j in unknown or name in aliased else effect
                for j, name, effect in found
            }
        return effects_table(effects, self._effect_classes, self._covariance, level)

    def _heading(self) -> str:
        raise NotImplementedError

    def _statistics(self) -> dict[str, float]:
        raise NotImplementedError

    def _totals(self, design: Design, matrix: Array, weights: Array) -> Array:
        """For each output, the weighted sum of its predictions, and then that sum's gradient."""
        raise NotImplementedError

    def _link(self) -> dict[str, Any]:
        """What turns the equation's sum of terms into a prediction."""
        raise NotImplementedError

    def _profiler(self, data: Dataset) -> Profiler | None:
        """None where Wald's intervals are exact."""
        return None

    @property
    def _output_names(self) -> list[str]:
        """The classes that have coefficients of their own."""
        return []

    @property
    def _effect_classes(self) -> list[Any] | None:
        """What the rows of `_totals` are of, if it has several."""
        return None

    @property
    def _dispersion(self) -> tuple[float, float | None]:
        """What the inverse information is multiplied by, and that estimate's degrees of freedom."""
        return 1.0, None

    @property
    def _residual_df(self) -> float:
        return self.n_rows_ - (np.nan if self.inference_ is None else len(self.inference_.terms))

    @property
    def _has_valid_inference(self) -> bool:
        return self.inference_ is not None and not (self.basis_ and self.basis_._needs_target)

    @property
    def _covariance(self) -> Covariance | None:
        if self.inference_ is None or not self._has_valid_inference:
            return None
        shape, is_firth = self._coefficients.shape, self.penalty_ == "firth"
        return self.inference_.covariance(shape, *self._dispersion, is_firth)

    def _covariance_for_intervals(self) -> Covariance:
        if (covariance := self._covariance) is None:
            raise InputError(
                "Intervals need a fit without a ridge or lasso penalty, on terms that do not "
                "depend on the target. Use penalty=None."
            )
        return covariance

    @property
    def _estimates(self) -> Estimates:
        terms = self._terms
        names, is_aliased = [INTERCEPT, *terms.slope_names()], self._is_aliased()
        return Estimates(
            names,
            terms.contrasts(),
            terms.units(),
            is_aliased,
            self._coefficients,
            self._covariance,
        )

    def _joint_tests(self, covariance: Covariance, profiler: Profiler | None) -> JointTests:
        assert self.inference_ is not None
        names, owners, variables = self._predictors.grouping
        terms = self.inference_.terms[self.inference_.terms < len(owners)]
        n_outputs = self._coefficients.shape[1]

        def places(groups: list[int]) -> Array:
            return places_of(terms[np.isin(owners[terms], groups)], n_outputs)

        interactions = [k for k, each in enumerate(variables) if len(each) > 1]
        hypotheses = [
            Hypothesis(
                names[j],
                places([j]),
                places([k for k in interactions if variables[j] < variables[k]]),
            )
            for j in np.unique(owners[terms[1:]]).tolist()
        ]
        label = "column" if self.formula_ is None else "term"
        if profiler is None:
            return joint_tests.wald_tests(hypotheses, label, self._coefficients, covariance)
        return joint_tests.likelihood_ratio_tests(hypotheses, label, profiler)

    def _ratio_columns(self, columns: dict[str, Any]) -> dict[str, Array]:
        ends = {"estimate": "ratio", "lower": "lower", "upper": "upper"}
        with np.errstate(over="ignore"):
            return {
                f"{self._ratio}_{ends[key]}": np.exp(columns[key]) for key in ends if key in columns
            }

    def _paper_rows(self) -> list[PaperRow]:
        """An intercept is no ratio, so a table of ratios leaves it out."""
        terms, (groups, owners, _) = self._terms, self._predictors.grouping
        names, groups = terms.names(), [*groups, INTERCEPT]
        places = {term: place for place, term in enumerate(terms.reported.tolist())}
        shown = terms.sources.argsort(kind="stable")[self._ratio is not None :].tolist()
        return [PaperRow(names[term], places.get(term), groups[owners[term]]) for term in shown]

    def _opening(self, method: str, how: str = "") -> str:
        target = "" if self.target_name_ is None else f" for {self.target_name_!r}"
        return f"{method}{target} on {figure(self.n_rows_, 1)} rows{how}."

    def _strength_text(self) -> str:
        chosen = ", chosen by cross-validation" if self.curves_ else ""
        return f"with {self._setting} = {figure(getattr(self, f'{self._setting}_'))}{chosen}"

    def _notes(self) -> list[str]:
        notes = self._predictors.notes()
        if aliased := self.aliased_:
            notes.append(f"Left out, as aliased with earlier terms: {listing(aliased, most=20)}.")
        if self.penalty_ in ("l1", "l2"):
            notes.append(
                "A penalty shrinks the estimates, so they have no standard errors or tests."
            )
        elif self.basis_ and self.basis_._needs_target:
            notes.append("The basis was fitted to the same target, so no test would be valid.")
        elif self.inference_ and self.inference_.is_by_row:
            notes.append(
                "The weights are taken as sampling weights, so standard errors are the sandwich's. "
                "If they are counts of rows: weighting='counts', --weighting counts."
            )
        elif self.inference_ and self.inference_.n_groups:
            notes.append(
                f"Standard errors take the {self.inference_.n_groups:,} groups as the units."
            )
        if (
            self._has_valid_inference
            and self.formula_
            and max(map(len, [(), *self.formula_.terms])) > 1
        ):
            notes.append("A term's joint test leaves out the interactions that contain it.")
        return notes

    def _equation(self) -> dict[str, Any] | None:
        """All that is needed to work out a prediction by hand, unless a basis forbids it."""
        if (factors := factors_of_terms(self._predictors)) is None:
            return None
        intercept, *slopes = self._terms.report(
            self._coefficients[: len(self.standardised_)]
        ).tolist()
        terms = [
            {"term": name, "coefficients": coefficients, "factors": product}
            for name, coefficients, product in zip(self.coef_names_, slopes, factors, strict=True)
        ]
        columns = describe_columns(self._predictors)
        return {"intercepts": intercept} | self._link() | {"terms": terms, "columns": columns}

    def _explain(self, summary: Summary | None = None) -> tuple[list[Section], dict[str, Any]]:
        sections, facts = super()._explain()
        summary = summary or self.summary()
        facts |= {"penalty": self.penalty_, "reason": self.reason_, **summary.as_data()}
        facts |= {"formula": self.formula, "equation": self._equation()}
        return [*summary.sections(), *sections], facts


def _interval_note(columns: dict[str, Any], tests: JointTests | None, is_profiled: bool) -> str:
    if not is_profiled or tests is None:
        return "The intervals are Wald's."
    bounds = np.c_[columns["lower"], columns["upper"]][~np.isnan(columns["estimate"])]
    has_gaps = np.isnan(bounds).any() or bool(tests.table["statistic"].is_nan().any())
    gaps = " A bound or test is left empty where its fit did not converge."
    return "The intervals are by profile likelihood." + (gaps if has_gaps else "")
