"""A model's whole graph: its inputs, its outputs, and what it says of itself."""

import json

import numpy as np
import onnx

from minrisk.base.estimators import Classifier, Regressor
from minrisk.core.typing import Array
from minrisk.exporting.graph_builder import Graph
from minrisk.exporting.input_columns import input_names, read_columns
from minrisk.exporting.model_dispatch import decisions, estimates
from minrisk.tables.column_matching import with_missing_numbers
from minrisk.tables.frame_columns import level_name
from minrisk.tables.schema import unused_name


def as_onnx(model: Classifier | Regressor) -> onnx.ModelProto:
    names = set(input_names(model.schema_))
    graph = Graph(names)
    schema = with_missing_numbers(model.schema_, model.dialects_)
    answers = estimates(model, read_columns(graph, schema, set(model._columns_read)))
    prediction, facts = unused_name("prediction", names), {"target": model.target_name_}
    if isinstance(model, Classifier):
        labels = _labels(model.classes_)
        chosen = decisions(model, answers).look_up(labels)
        graph.output(prediction, chosen, labels.dtype, "The class of least expected cost.")
        if hasattr(model, "predict_proba"):
            description = "Of each class, in the order of the metadata's `classes`."
            name = unused_name("probabilities", names)
            graph.output(name, answers, float, description, len(labels))
        facts["classes"] = json.dumps(labels.tolist(), ensure_ascii=False)
    else:
        graph.output(prediction, answers.take(0), float, "The estimate of the target.")
    proto = graph.proto
    proto.producer_name, proto.graph.name = "minrisk", type(model).__name__
    onnx.helper.set_model_props(proto, {key: text for key, text in facts.items() if text})
    return proto


def _labels(classes: Array) -> Array:
    """As booleans, 64-bit integers or doubles if they can be, and otherwise as text."""
    plain = np.array(classes.tolist())
    if plain.dtype.kind in "bif" and classes.dtype.kind != "M":
        return plain
    return np.array([level_name(label) for label in classes], object)
