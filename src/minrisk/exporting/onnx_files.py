"""The `export` function. It imports ONNX, which is an extra, only when it is called."""

import importlib.util

from minrisk.base.estimators import Classifier, Model, Regressor
from minrisk.core.atomic_write import PathLike, replacing
from minrisk.core.errors import InputError


def export(model: Model, path: PathLike) -> None:
    """Write a fitted model as an ONNX file, which scores raw columns without Python.

    The file has an input of shape [rows] for each column, under its name: doubles with NaN for
    missing, or for a category strings with "". Its outputs are `prediction` and, if the model has
    `predict_proba`, `probabilities`. It needs `pip install 'minrisk[onnx]'`.

    Parameters
    ----------
    model : one of minrisk's classifiers or regressors
        A tree, forest, booster, linear model, SVM or baseline, or a calibration or ensemble of
        those. Any other raises `InputError`, as does a model that scores free text.
    path : str or Path
        If writing fails, any file that is already there stays whole.

    Returns
    -------
    None

    Examples
    --------
    >>> import minrisk as mr
    >>> import numpy as np
    >>> import onnxruntime
    >>> mr.export(mr.TreeRegressor(prune=None).fit({"dose": [0, 1]}, [3, 5]), "tree.onnx")
    >>> onnxruntime.InferenceSession("tree.onnx").run(None, {"dose": np.array([0.2, 0.9])})
    [array([3., 5.])]
    """
    if not isinstance(model, Classifier | Regressor):
        raise InputError(
            "export takes one of minrisk's own classifiers or regressors, such as a comparison's "
            f"best_, and then a path; got a {type(model).__name__}."
        )
    model._require_fitted()
    if importlib.util.find_spec("onnx") is None:
        raise ImportError("Exporting a model needs onnx: pip install 'minrisk[onnx]'.")
    from minrisk.exporting.inputs_and_outputs import as_onnx

    contents = as_onnx(model).SerializeToString()
    with replacing(path) as stream:
        stream.write(contents)
