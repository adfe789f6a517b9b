"""The file format: the classes that a file may name, and the keys under which each is saved.

The names and keys in quotes are fixed once released, whatever the code comes to be called:

- To rename a class, change only the class: `"Spread": Saved(ResidualQuantiles, ...)`.
- To rename an attribute, take its key out of the text and give it as `key="new_name"`.
- To add an attribute, add its key, and give it a default for the files that lack it.
- For any other change, give `migrate=`, a function that brings older files' values up to date.
"""

from collections.abc import Callable
from typing import Any

from minrisk.base.baselines import BaselineClassifier, BaselineRegressor
from minrisk.base.calibration import Adjustment, Calibration
from minrisk.base.conformal_quantiles import (
    ConformalIntervals,
    ConformalSets,
    LocalSpread,
    ScoreQuantiles,
)
from minrisk.base.tuning import Curve
from minrisk.boosting.estimators import BoostingClassifier, BoostingRegressor
from minrisk.boosting.tree_sum import TreeSum
from minrisk.combine.averaging import AveragingClassifier, AveragingRegressor
from minrisk.combine.bagging import BaggingClassifier, BaggingRegressor
from minrisk.combine.blend_weights import Pooling
from minrisk.combine.blending import BlendClassifier, BlendRegressor
from minrisk.combine.calibrated import CalibratedClassifier, CalibratedRegressor
from minrisk.combine.class_densities import ClassDensities
from minrisk.combine.density_classifier import DensityClassifier
from minrisk.combine.ensemble_members import Member
from minrisk.combine.plug_in_classifier import PlugInClassifier
from minrisk.exact.optimal_tree import OptimalTreeClassifier
from minrisk.exact.zero_one_linear import ZeroOneLinearClassifier
from minrisk.forests.centred import CentredForestRegressor
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.forests.inference.bias_correction import CorrectedForest
from minrisk.forests.inference.estimators import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.inference.prediction_intervals import ResidualQuantiles
from minrisk.forests.inference.random_effects import LevelEffects
from minrisk.forests.kerf import KeRFClassifier, KeRFRegressor
from minrisk.linear.bases.radial_and_neural import AutoencoderBasis, NeuralBasis, RadialBasis
from minrisk.linear.bases.splines_and_cosines import CosineBasis, SplineBasis
from minrisk.linear.formulas.formula import Formula
from minrisk.linear.formulas.spline_terms import PiecewisePolynomial
from minrisk.linear.formulas.variables import CategoricalVariable, NumericVariable
from minrisk.linear.inference.covariance import Inference
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.ordinal import OrdinalRegression
from minrisk.linear.poisson import PoissonRegression
from minrisk.smoothers.densities.cosine_density import CosineDensity
from minrisk.smoothers.densities.cosine_series import CosineEstimate
from minrisk.smoothers.densities.density_evaluation import KernelEstimate, KernelMarginals
from minrisk.smoothers.densities.kernel_density import KernelDensity
from minrisk.smoothers.kernels.estimators import KernelClassifier, KernelRegressor
from minrisk.smoothers.kernels.smoother import Smoother
from minrisk.smoothers.neighbours.estimators import KNNClassifier, KNNRegressor
from minrisk.smoothers.neighbours.training_rows import TrainingRows
from minrisk.storage import migrations
from minrisk.svm.estimators import SVMClassifier
from minrisk.svm.pair_scoring import PairMachines
from minrisk.svm.solver_choice import KernelFunction
from minrisk.tables.derived.column_origins import Origin
from minrisk.tables.derived.hashed_words import WordWeights
from minrisk.tables.dummy_variables import Indicators
from minrisk.tables.encoding import Encoding
from minrisk.tables.outliers.tail_compression import Tails
from minrisk.tables.parsing.column_dialect import Dialect
from minrisk.tables.schema import Schema
from minrisk.tables.training_summary import TrainingSummary
from minrisk.trees.estimators import TreeClassifier, TreeRegressor
from minrisk.trees.fitted_tree import Tree
from minrisk.trees.pruning import PruningPath
from minrisk.trees.stored.packed import PackedTrees

FORMAT = 2

Values = dict[str, Any]


class Saved:
    """A class and its keys. Those in `keys`, separated by spaces, are also the attributes' names.

    `migrate` takes and returns values by key. It sees every file, so it leaves current ones alone.
    """

    def __init__(
        self,
        kind: type,
        *keys: str,
        migrate: Callable[[Values], Values] | None = None,
        **renamed: str,
    ) -> None:
        self.kind, self.migrate = kind, migrate
        self.attribute_of = {key: key for key in " ".join(keys).split()} | renamed

    def by_key(self, attributes: Values) -> Values:
        key_of = {name: key for key, name in self.attribute_of.items()}
        return {key_of.get(name, name): value for name, value in attributes.items()}

    def by_attribute(self, values: Values) -> Values:
        current = self.migrate(values) if self.migrate else values
        return {self.attribute_of.get(key, key): value for key, value in current.items()}


def _model(kind: type, *keys: str, **others: Any) -> Saved:
    """Its keys are those of what it learns. Its settings are public, so they are their own keys."""
    shared = "schema_ target_name_ weighting_ classes_ class_order_ cost_matrix_ encoding_ curves_"
    return Saved(kind, shared, "dialects_ conformal_ training_summary_", *keys, **others)


_TREE = "tree_ path_ feature_importances_"
_OUT_OF_BAG = "oob_prediction_ oob_risk_ oob_se_"
_FOREST = f"trees_ seeds_ training_digest_ feature_importances_ {_OUT_OF_BAG}"
_INFERENCE_FOREST = f"forests_ has_groups_ feature_importances_ {_OUT_OF_BAG}"
_LINEAR = "formula_ basis_ inference_ n_rows_ penalty_ reason_ reference_places_ standardised_"
_BOOSTING = "trees_ n_estimators_ settings_ feature_importances_"
_KNN = "n_neighbors_ neighbourhood_ row_numbers_"
_KERNEL = "bandwidth_ smoother_"
_EXACT = "is_optimal_ lower_bound_ objective_ train_risk_"
_ENSEMBLE = "members_ shares_ is_hard_ is_plurality_"

SAVED_MODELS = {
    "BaselineClassifier": _model(BaselineClassifier, "estimate_"),
    "BaselineRegressor": _model(BaselineRegressor, "estimate_"),
    "TreeClassifier": _model(TreeClassifier, _TREE),
    "TreeRegressor": _model(TreeRegressor, _TREE),
    "ForestClassifier": _model(ForestClassifier, _FOREST),
    "ForestRegressor": _model(ForestRegressor, _FOREST),
    "BoostingClassifier": _model(BoostingClassifier, _BOOSTING),
    "BoostingRegressor": _model(BoostingRegressor, _BOOSTING),
    "LogisticRegression": _model(
        LogisticRegression, _LINEAR, "C_ log_likelihood_ null_log_likelihood_ present_ separated_"
    ),
    "LinearRegression": _model(LinearRegression, _LINEAR, "alpha_ sums_of_squares_"),
    "PoissonRegression": _model(
        PoissonRegression,
        _LINEAR,
        "alpha_ deviances_ dispersion_ exposure_column_ is_quasi_",
        "log_likelihood_ mean_count_ separated_",
    ),
    "OrdinalRegression": _model(
        OrdinalRegression,
        _LINEAR,
        "C_ log_likelihood_ null_log_likelihood_ present_ separated_",
        "score_statistic_ threshold_gaps_",
    ),
    "CosineBasis": _model(CosineBasis, "degree_ knots_"),
    "SplineBasis": _model(SplineBasis, "degree_ knots_"),
    "RadialBasis": _model(RadialBasis, "centres_ gamma_"),
    "AutoencoderBasis": _model(AutoencoderBasis, "layers_"),
    "NeuralBasis": _model(NeuralBasis, "layers_"),
    "KNNClassifier": _model(KNNClassifier, _KNN),
    "KNNRegressor": _model(KNNRegressor, _KNN),
    "KernelClassifier": _model(KernelClassifier, _KERNEL),
    "KernelRegressor": _model(KernelRegressor, _KERNEL),
    "KernelDensity": _model(KernelDensity, _KERNEL, "limits_ widths_"),
    "CosineDensity": _model(CosineDensity, "areas_ coefficients_ n_rows_ n_terms_ ranges_"),
    "DensityClassifier": _model(
        DensityClassifier,
        "densities_ frequencies_ naive_ priors_ terms_",
        middles_="midpoints_",
        migrate=migrations.marginals_as_densities,
    ),
    "PlugInClassifier": _model(PlugInClassifier, "regressors_"),
    "SVMClassifier": _model(
        SVMClassifier,
        "C_ calibration_ duality_gap_ machines_ margin_ objective_ present_",
        "slack_ support_ tolerance_",
    ),
    "OptimalTreeClassifier": _model(OptimalTreeClassifier, _TREE, _EXACT),
    "ZeroOneLinearClassifier": _model(ZeroOneLinearClassifier, _EXACT, "standardised_"),
    "CentredForestRegressor": _model(CentredForestRegressor, "trees_"),
    "KeRFClassifier": _model(KeRFClassifier, _FOREST, "origin_"),
    "KeRFRegressor": _model(KeRFRegressor, _FOREST, "origin_"),
    "InferenceForestClassifier": _model(
        InferenceForestClassifier, _INFERENCE_FOREST, rows_a_leaf_="rows_per_leaf_"
    ),
    "InferenceForestRegressor": _model(
        InferenceForestRegressor, _INFERENCE_FOREST, spread_="residual_quantiles_"
    ),
    "BaggingClassifier": _model(BaggingClassifier, _ENSEMBLE, _OUT_OF_BAG, "seeds_"),
    "BaggingRegressor": _model(BaggingRegressor, _ENSEMBLE, _OUT_OF_BAG, "seeds_"),
    "AveragingClassifier": _model(AveragingClassifier, _ENSEMBLE, "names_"),
    "AveragingRegressor": _model(AveragingRegressor, _ENSEMBLE, "names_"),
    "BlendClassifier": _model(BlendClassifier, _ENSEMBLE, "names_ pooling_"),
    "BlendRegressor": _model(BlendRegressor, _ENSEMBLE, "names_ pooling_"),
    "CalibratedClassifier": _model(CalibratedClassifier, "calibration_ estimator_"),
    "CalibratedRegressor": _model(
        CalibratedRegressor, "calibration_ estimator_ log_limits_ offset_ ceiling_"
    ),
}
SAVED_PARTS = {
    "Adjustment": Saved(Adjustment, "factor shift"),
    "Boosted": Saved(CorrectedForest, "trees n_trees origin level_effects"),
    "Calibration": Saved(Calibration, "shares intercepts slope smoothing floor"),
    "ConformalIntervals": Saved(ConformalIntervals, "spread centre quantiles is_nonnegative"),
    "ConformalSets": Saved(ConformalSets, "by_class"),
    "CosineProduct": Saved(  # only read, as a class is written under its last name here
        CosineEstimate,
        "ranges coefficients areas",
        sizes="n_rows",
        migrate=migrations.without_counts,
    ),
    "CosineEstimate": Saved(CosineEstimate, "ranges coefficients areas n_rows"),
    "CategoricalVariable": Saved(
        CategoricalVariable, "name column levels numbers indicators reference"
    ),
    "Curve": Saved(Curve, "parameter values risks ses chosen"),
    "Densities": Saved(ClassDensities, "by_class", migrate=migrations.densities_as_estimates),
    "Dialect": Saved(Dialect, "decimal may_group notation date_format missing"),
    "Encoding": Saved(
        Encoding, "schema numbers flagged scattered categories means centres scales tails"
    ),
    "Formula": Saved(Formula, "schema variables terms flagged"),
    "Indicators": Saved(Indicators, "column kept has_pool shares"),
    "Inference": Saved(Inference, "terms information n_groups is_by_row", scatter="meat"),
    "KernelEstimate": Saved(KernelEstimate, "smoother origins widths bounds n_jobs"),
    "KernelFunction": Saved(KernelFunction, "name gamma degree offset"),
    "KernelProduct": Saved(KernelMarginals, "starts points shares widths"),
    "LevelEffects": Saved(LevelEffects, "column means variances"),
    "LocalSpread": Saved(LocalSpread, "regressor columns floor power"),
    "Machines": Saved(PairMachines, "function intercepts multipliers labels vectors is_double"),
    "Marginals": Saved(migrations.Marginals, "columns by_class"),
    "Member": Saved(Member, "model columns encoding"),
    "Neighbourhood": Saved(
        TrainingRows, "rows response weights n_classes metric by_distance seed is_standardised"
    ),
    "Origin": Saved(Origin, "source rule words output"),
    "NumericVariable": Saved(NumericVariable, "name column is_date is_logged curve means"),
    "PackedTrees": Saved(
        PackedTrees, "nodes roots shares levels n_classes left_shares", cells="slots"
    ),
    "PiecewisePolynomial": Saved(PiecewisePolynomial, "knots scale coefficients"),
    "Pooling": Saved(Pooling, "shares sharpness priors limits"),
    "PruningPath": Saved(PruningPath, "alphas n_leaves train_risks"),
    "Schema": Saved(Schema, "names kinds levels sentinels limits ordered inputs origins"),
    "ScoreQuantiles": Saved(ScoreQuantiles, "levels scores"),
    "Smoother": Saved(Smoother, "rows response weights n_classes profile n_slopes is_merged"),
    "Spread": Saved(ResidualQuantiles, "sizes shares quantiles"),
    "Tails": Saved(Tails, "columns shapes"),
    "TrainingSummary": Saved(
        TrainingSummary, "n_rows missing quantiles ranges level_shares is_time"
    ),
    "TreeSum": Saved(TreeSum, "runs start link"),
    "Tree": Saved(Tree, "packed weights estimates"),
    "WordWeights": Saved(WordWeights, "buckets idf coefficients"),
}
MODELS = {name: saved.kind for name, saved in SAVED_MODELS.items()}
