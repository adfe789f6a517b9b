"""Names for the types that annotations use throughout."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: One element of a structured array. Kernels read and write its fields as attributes.
Record: TypeAlias = Any

#: A NumPy array, a pandas or polars frame, an Arrow table, a SciPy sparse matrix or nested lists.
TableLike: TypeAlias = Any

#: One value a row: a list, or a NumPy, pandas, polars or Arrow vector.
VectorLike: TypeAlias = Any

#: The cost of each (actual, predicted) pair of labels.
Costs: TypeAlias = Mapping[tuple[Any, Any], float]
