"""Cross-validation of any model, with all its tuning and encoding inside the folds."""

import dataclasses
import time
from typing import Any

from sklearn.base import clone, is_classifier

from minrisk.assess.fold_losses import FoldLosses, first_estimates
from minrisk.base.estimators import Classifier, Model
from minrisk.base.model_adapter import as_given, estimates_of, fit_copy, opaque_table
from minrisk.base.third_party_models import is_model
from minrisk.core.display import Displayed, Section, plus_minus, sentence_case
from minrisk.core.errors import require
from minrisk.core.folds import Fold
from minrisk.core.losses import ZeroOne
from minrisk.core.running.executor import run_in_turn
from minrisk.core.setting_checks import is_word
from minrisk.core.typing import Array, Costs, TableLike, VectorLike
from minrisk.core.weighting import AUTO
from minrisk.tables.dataset import Dataset
from minrisk.tables.targets import read_labels, read_response


@dataclasses.dataclass(frozen=True, repr=False)
class CrossValidation(Displayed):
    """The result of `cross_validate`.

    Attributes
    ----------
    risk, se : float
        The mean loss on held-out rows, and its standard error.
    measure : str
        What was measured, such as "error rate".
    losses : array
        Each row's held-out loss, or NaN if it was never tested.
    fold_risks : array
        Each fold's mean loss.
    seconds : float
        How long the folds took in all.
    held_out : array
        Each row's held-out prediction or, for classes, its probability of each.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.drop("species"), table["species"]
    >>> result = mr.cross_validate(mr.TreeClassifier(), X, y)
    >>> result.held_out.shape, len(result.fold_risks)
    ((333, 3), 5)
    """

    risk: float
    se: float
    measure: str
    losses: Array
    fold_risks: Array
    seconds: float
    held_out: Array

    def sections(self) -> list[Section]:
        estimate = plus_minus(self.risk, self.se)
        return [
            f"{sentence_case(self.measure)} over {len(self.fold_risks)} folds: {estimate} (± SE)"
        ]


def cross_validate(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    cv: Any = 5,
    loss: str | None = None,
    costs: Costs | None = None,
    sample_weight: VectorLike | None = None,
    weighting: str = "auto",
    groups: VectorLike | None = None,
    random_state: Any = 0,
    client: Any = None,
) -> CrossValidation:
    """Estimate how well a model will do on new rows, by holding out each fold in turn.

    Parameters
    ----------
    model : a minrisk or scikit-learn model
        Copies of it are fitted, and it is left as it is.
    X : table
        The columns to predict from.
    y : array
        Each row's class or number.
    cv : int, splitter or (train, test) pairs, default 5
        A count gives shuffled folds that spread each class evenly and keep groups whole.
    loss : str, optional
        Any of `risk`'s except "hinge". By default the error rate, the costs or the squared error.
        A minrisk model that takes a loss and has none tunes for this one.
    costs : {(actual, predicted): cost}, optional
        By default the model's own. A model that takes costs and has none is given these.
    sample_weight : array, optional
        A weight for each row, in fitting and in testing.
    weighting : {"auto", "counts", "sampling"}, default "auto"
        What the weights are. With "auto", a minrisk model's own setting decides.
    groups : array, optional
        A label for each row. Rows of one group stay in one fold.
    random_state : int or None, default 0
        Seeds the folds.
    client : distributed.Client, optional
        Fit the folds on this cluster.

    Returns
    -------
    CrossValidation
        The `risk` with its `se`, and each row's held-out prediction.

    Examples
    --------
    >>> import minrisk as mr
    >>> table = mr.read_table("examples/penguins.csv").drop_nulls()
    >>> X, y = table.drop("species"), table["species"]
    >>> round(mr.cross_validate(mr.TreeClassifier(), X, y).risk, 2)
    0.05
    """
    target = read_labels(y) if predicts_classes(model) else read_response(y)
    costs = next(iter(_cost_settings(model).values()), None) if costs is None else costs
    table = X if isinstance(model, Model) else opaque_table(X)
    data = Dataset.read(table, target, costs, sample_weight, groups, True, loss)
    data = data.weighed(
        getattr(model, "weighting", AUTO) if is_word(weighting, AUTO) else weighting
    )
    require(
        isinstance(data.loss, ZeroOne) or not data.n_classes or hasattr(model, "predict_proba"),
        f"The {loss} loss needs predict_proba, which this {type(model).__name__} lacks.",
    )
    folds = data.folds(cv, random_state)
    model = with_loss(with_costs(model, costs), loss)
    trials = run_in_turn(lambda fold: _try_on(model, data, fold), folds, client, "Cross-validating")
    estimates, by_fold, seconds = zip(*trials, strict=True)
    is_decided = isinstance(data.loss, ZeroOne)
    losses = (
        FoldLosses(by_fold, folds, data) if is_decided else FoldLosses.of(estimates, folds, data)
    )
    return CrossValidation(
        losses.estimate.risk,
        losses.se_of_true_risk,
        data.loss.measure,
        data.for_rows_given(losses.by_row),
        losses.fold_risks,
        sum(seconds),
        first_estimates(estimates, folds, data),
    )


def _cost_settings(model: Any) -> dict[str, Costs | None]:
    """The model's `costs` setting, or for another library's, those of the models inside it."""
    settings = model.get_params(deep=not isinstance(model, Model))
    return {key: value for key, value in settings.items() if key.split("__")[-1] == "costs"}


def with_costs(model: Any, costs: Costs | None) -> Any:
    unset = [key for key, value in _cost_settings(model).items() if value is None]
    return clone(model).set_params(**dict.fromkeys(unset, costs)) if costs and unset else model


def with_loss(model: Any, loss: str | None) -> Any:
    takes_it = isinstance(model, Model) and vars(model).get("loss", "") is None
    return clone(model).set_params(loss=loss) if loss and takes_it else model


def predicts_classes(model: Any) -> bool:
    require(is_model(model, "predict"), f"{model!r} is not a model, such as TreeClassifier().")
    return is_classifier(model)


def _try_on(model: Any, data: Dataset, fold: Fold) -> tuple[Array, Array | None, float]:
    """The tested rows' estimates, the losses of any decisions, and the seconds taken."""
    started = time.perf_counter()
    fitted, table = fit_copy(model, data.take(fold.train)), data.table.take(fold.test)
    classes, losses = data.target.classes, None
    estimates = estimates_of(fitted, table, classes)
    if classes is not None and isinstance(data.loss, ZeroOne):  # the decisions are the model's own
        is_ours = isinstance(fitted, Classifier)
        predicted = fitted._decide(estimates) if is_ours else fitted.predict(as_given(table))
        losses = data.loss.of_decisions(
            data.target.values[fold.test], classes.searchsorted(predicted)
        )
    return estimates, losses, time.perf_counter() - started
