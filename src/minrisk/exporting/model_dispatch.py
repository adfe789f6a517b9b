"""Each kind of model's way into the graph, and the refusal of the other kinds."""

from typing import Any

from sklearn.base import is_classifier

from minrisk.base.baselines import BaselineClassifier, BaselineRegressor
from minrisk.base.estimators import Classifier, Model
from minrisk.boosting.estimators import Boosting
from minrisk.combine.blending import Blend
from minrisk.combine.calibrated import CalibratedClassifier, CalibratedRegressor
from minrisk.combine.ensemble_vote import Ensemble
from minrisk.combine.plug_in_classifier import PlugInClassifier
from minrisk.core.errors import InputError, listing, naming
from minrisk.exact.zero_one_linear import ZeroOneLinearClassifier
from minrisk.exporting import ensembles, forests, linear
from minrisk.exporting.encoding import linear_scores
from minrisk.exporting.graph_builder import Value, side_by_side
from minrisk.exporting.input_columns import Columns
from minrisk.exporting.probabilities import bayes_rule, certain_of, shares_of_fits
from minrisk.exporting.svm import svm_probabilities
from minrisk.exporting.tree_ensemble import leaf_estimates
from minrisk.forests.centred import CentredForestRegressor
from minrisk.forests.inference.estimators import InferenceForestClassifier, InferenceForestRegressor
from minrisk.forests.kerf import KeRFClassifier, KeRFRegressor
from minrisk.forests.shared_fitting import RandomForest
from minrisk.linear.least_squares import LinearRegression
from minrisk.linear.logistic import LogisticRegression
from minrisk.linear.ordinal import OrdinalRegression
from minrisk.linear.poisson import PoissonRegression
from minrisk.svm.fitted_model import FittedSVM
from minrisk.trees.estimators import FittedTree


def estimates(model: Any, columns: Columns, is_graded: bool = False) -> Value:
    """Rows × classes of probabilities, or one column of means, from columns in the model's terms.

    `is_graded` asks for what calibration starts from.
    """
    match model:
        case BaselineClassifier() | BaselineRegressor():
            return columns.matrix.for_each_row(model.estimate_)
        case LinearRegression():
            return linear.scores(model, columns)
        case LogisticRegression():
            return linear.logistic_probabilities(model, columns)
        case OrdinalRegression():
            return linear.ordinal_probabilities(model, columns)
        case PoissonRegression():
            return linear.poisson_means(model, columns)
        case ZeroOneLinearClassifier():
            scores = linear_scores(model.encoding_, columns, model.standardised_)
            return certain_of(scores.take(0) > 0, model._n_classes)
        case FittedSVM():
            return svm_probabilities(model, columns, is_graded)
        case FittedTree():
            return leaf_estimates(model.tree_.packed, columns, model.tree_.estimates)
        case KeRFClassifier() | KeRFRegressor():
            return forests.pooled_leaves(model.trees_, model._predictor, columns)
        case RandomForest() | CentredForestRegressor():
            return forests.mean_of_trees(model.trees_, columns)
        case InferenceForestClassifier() | InferenceForestRegressor():
            return forests.corrected_forests(model.forests_, model._n_classes, columns)
        case Boosting():
            return forests.boosted_trees(model.trees_, columns)
        case CalibratedClassifier():
            inner = _inside(model.estimator_, columns, is_graded=True)
            return ensembles.calibrated(inner, model.calibration_)
        case CalibratedRegressor():
            return ensembles.adjusted(_inside(model.estimator_, columns), model)
        case PlugInClassifier():
            fits = side_by_side([_inside(each, columns) for each in model.regressors_])
            return shares_of_fits(fits, model._n_classes)
        case Blend():
            return ensembles.pooled(_of_members(model, columns), model.pooling_)
        case Ensemble():
            return ensembles.mean_vote(_of_members(model, columns), model)
    raise _refusal(model)


def decisions(model: Classifier, probabilities: Value) -> Value:
    """Each row's class, as an index. A bare vote has heeded the costs already."""
    is_vote = getattr(model, "is_plurality_", False) or not hasattr(model, "predict_proba")
    return bayes_rule(probabilities, None if is_vote else model.cost_matrix_)


def _inside(model: Any, columns: Columns, is_graded: bool = False) -> Value:
    if not isinstance(model, Model):
        raise _refusal(model)
    return estimates(model, columns.conformed(model.schema_), is_graded)


def _of_members(ensemble: Ensemble, columns: Columns) -> list[Value]:
    members = []
    for number, member in enumerate(ensemble.members_):
        name = ensemble.names_[number] if hasattr(ensemble, "names_") else number
        with naming(f"Member {name!r} of {type(ensemble).__name__}"):
            members.append(_inside(member.model, columns.select(member.columns)))
    return members


def _refusal(model: Any) -> InputError:
    plain = "logistic" if is_classifier(model) else "linear"
    methods = [plain, "ridge", f"spline-{plain}", "tree", "forest", "boosting", "blend"]
    return InputError(
        f"{type(model).__name__} cannot be exported. Choose minrisk's trees, forests, boosting, "
        "linear models or SVMs, or an ensemble of only those. In a comparison, name such methods "
        f"with methods= or --method: {listing(methods)}."
    )
