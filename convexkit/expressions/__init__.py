"""The immutable, shaped tree: leaves, arithmetic, linear maps, the Atom base, evaluation and printing."""

from convexkit.expressions.arithmetic import Add, MatMul, Multiply, outer, plus, times
from convexkit.expressions.atom import Atom, Conjugate
from convexkit.expressions.base import Expression, fold, substitute, walk
from convexkit.expressions.constraint import Constraint
from convexkit.expressions.implicit import respelt
from convexkit.expressions.leaves import (
    Constant,
    Number,
    Parameter,
    Size,
    Variable,
    as_expression,
    holds_expressions,
    is_bound,
    size,
    variables_of,
)
from convexkit.expressions.linear import (
    Broadcast,
    Concatenate,
    Cumsum,
    Diag,
    Index,
    LinearMap,
    Reshape,
    Scatter,
    Sum,
    Transpose,
)
from convexkit.expressions.matrices import Gram, Inverse, identity, spectrum, symmetric_part

__all__ = [
    "Add",
    "Atom",
    "Broadcast",
    "Concatenate",
    "Conjugate",
    "Constant",
    "Constraint",
    "Cumsum",
    "Diag",
    "Expression",
    "Gram",
    "Index",
    "Inverse",
    "LinearMap",
    "MatMul",
    "Multiply",
    "Number",
    "Parameter",
    "Reshape",
    "Scatter",
    "Size",
    "Sum",
    "Transpose",
    "Variable",
    "as_expression",
    "fold",
    "holds_expressions",
    "identity",
    "is_bound",
    "outer",
    "plus",
    "respelt",
    "size",
    "spectrum",
    "substitute",
    "symmetric_part",
    "times",
    "variables_of",
    "walk",
]
