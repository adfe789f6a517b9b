"""Classical classification and regression, from a raw table to a tuned model with an error bar."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minrisk import dask as dask
    from minrisk import plot as plot
    from minrisk import simulate as simulate
    from minrisk.assess.comparison import compare as compare
    from minrisk.assess.confusions import confusion as confusion
    from minrisk.assess.crossvalidation import cross_validate as cross_validate
    from minrisk.assess.minimising import minimize_risk as minimize_risk
    from minrisk.assess.resampling import bootstrap as bootstrap
    from minrisk.assess.risks import risk as risk
    from minrisk.base.baselines import BaselineClassifier as BaselineClassifier
    from minrisk.base.baselines import BaselineRegressor as BaselineRegressor
    from minrisk.combine.averaging import AveragingClassifier as AveragingClassifier
    from minrisk.combine.averaging import AveragingRegressor as AveragingRegressor
    from minrisk.combine.bagging import BaggingClassifier as BaggingClassifier
    from minrisk.combine.bagging import BaggingRegressor as BaggingRegressor
    from minrisk.combine.generative import DensityClassifier as DensityClassifier
    from minrisk.combine.plug_in import PlugInClassifier as PlugInClassifier
    from minrisk.core.errors import ConvergenceError as ConvergenceError
    from minrisk.core.errors import InputError as InputError
    from minrisk.core.errors import ModelFileError as ModelFileError
    from minrisk.core.errors import SeparationError as SeparationError
    from minrisk.core.errors import UnseenLevelWarning as UnseenLevelWarning
    from minrisk.exact.linear import ZeroOneLinearClassifier as ZeroOneLinearClassifier
    from minrisk.exact.trees import OptimalTreeClassifier as OptimalTreeClassifier
    from minrisk.forests.centred import CentredForestRegressor as CentredForestRegressor
    from minrisk.forests.estimators import ForestClassifier as ForestClassifier
    from minrisk.forests.estimators import ForestRegressor as ForestRegressor
    from minrisk.forests.inference import InferenceForestClassifier as InferenceForestClassifier
    from minrisk.forests.inference import InferenceForestRegressor as InferenceForestRegressor
    from minrisk.forests.kerf import KeRFClassifier as KeRFClassifier
    from minrisk.forests.kerf import KeRFRegressor as KeRFRegressor
    from minrisk.linear.curves import CosineBasis as CosineBasis
    from minrisk.linear.curves import SplineBasis as SplineBasis
    from minrisk.linear.features import AutoencoderBasis as AutoencoderBasis
    from minrisk.linear.features import NeuralBasis as NeuralBasis
    from minrisk.linear.features import RadialBasis as RadialBasis
    from minrisk.linear.least_squares import LinearRegression as LinearRegression
    from minrisk.linear.logistic import LogisticRegression as LogisticRegression
    from minrisk.smoothers.cosine_density import CosineDensity as CosineDensity
    from minrisk.smoothers.kernel_density import KernelDensity as KernelDensity
    from minrisk.smoothers.kernels import KernelClassifier as KernelClassifier
    from minrisk.smoothers.kernels import KernelRegressor as KernelRegressor
    from minrisk.smoothers.neighbours import KNNClassifier as KNNClassifier
    from minrisk.smoothers.neighbours import KNNRegressor as KNNRegressor
    from minrisk.storage.model_files import load as load
    from minrisk.storage.model_files import save as save
    from minrisk.svm.estimators import SVMClassifier as SVMClassifier
    from minrisk.tables.reading import read_table as read_table
    from minrisk.trees.estimators import TreeClassifier as TreeClassifier
    from minrisk.trees.estimators import TreeRegressor as TreeRegressor

__version__ = "0.3.0"

# Each name is imported on first use, so that a program pays only for the parts that it needs.
_NAMES_BY_MODULE = {
    "assess.comparison": ["compare"],
    "assess.confusions": ["confusion"],
    "assess.crossvalidation": ["cross_validate"],
    "assess.minimising": ["minimize_risk"],
    "assess.resampling": ["bootstrap"],
    "assess.risks": ["risk"],
    "base.baselines": ["BaselineClassifier", "BaselineRegressor"],
    "combine.averaging": ["AveragingClassifier", "AveragingRegressor"],
    "combine.bagging": ["BaggingClassifier", "BaggingRegressor"],
    "combine.generative": ["DensityClassifier"],
    "combine.plug_in": ["PlugInClassifier"],
    "core.errors": [
        "ConvergenceError",
        "InputError",
        "ModelFileError",
        "SeparationError",
        "UnseenLevelWarning",
    ],
    "exact.linear": ["ZeroOneLinearClassifier"],
    "exact.trees": ["OptimalTreeClassifier"],
    "forests.centred": ["CentredForestRegressor"],
    "forests.estimators": ["ForestClassifier", "ForestRegressor"],
    "forests.inference": ["InferenceForestClassifier", "InferenceForestRegressor"],
    "forests.kerf": ["KeRFClassifier", "KeRFRegressor"],
    "linear.curves": ["CosineBasis", "SplineBasis"],
    "linear.features": ["AutoencoderBasis", "NeuralBasis", "RadialBasis"],
    "linear.least_squares": ["LinearRegression"],
    "linear.logistic": ["LogisticRegression"],
    "smoothers.cosine_density": ["CosineDensity"],
    "smoothers.kernel_density": ["KernelDensity"],
    "smoothers.kernels": ["KernelClassifier", "KernelRegressor"],
    "smoothers.neighbours": ["KNNClassifier", "KNNRegressor"],
    "storage.model_files": ["load", "save"],
    "svm.estimators": ["SVMClassifier"],
    "tables.reading": ["read_table"],
    "trees.estimators": ["TreeClassifier", "TreeRegressor"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name in ("dask", "plot", "simulate"):
            return importlib.import_module(f"minrisk.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'minrisk' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"minrisk.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
