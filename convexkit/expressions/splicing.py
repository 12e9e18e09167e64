"""Expressions in the place of parameters, as when a dual becomes a robust counterpart."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.alignment import aligned, labelled
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import SQUARE, Parameter, as_expression, holds_expressions
from convexkit.expressions.matrices import spectrum
from convexkit.expressions.shapes import describe


def is_formula(value: Any) -> bool:
    """Whether what is bound is an expression, and not data."""
    if isinstance(value, list | tuple):
        return any(is_formula(entry) for entry in value if not isinstance(entry, float | int | np.number))
    symbolic = isinstance(value, sympy.Expr) and bool(value.free_symbols)
    return isinstance(value, Expression) or symbolic or holds_expressions(value)


def in_place_of(parameter: Parameter, value: Any) -> Expression:
    """The expression, once it is known to have the parameter's shape and all that was declared of that."""
    if (z := as_expression(value)).shape != parameter.shape:
        raise InputError(
            f"{parameter.title} has the shape {describe(parameter.shape)}, but {z.brief()} has the shape "
            f"{describe(z.shape)}; give an expression of the same shape."
        )
    if parameter.labels:
        z = aligned(labelled(parameter, parameter.labels), value)[0][1]
    known = {
        "nonneg": z.nonneg,
        "positive": z.positive,
        "symmetric": z.symmetric,
        "psd": z.symmetric and "psd" in parameter.declared and spectrum(z) <= signs.NONNEG,
        "definite": z.symmetric and bool(parameter.declared & SQUARE) and spectrum(z) <= signs.POSITIVE,
    }
    unmet = [word for word in known if word in parameter.declared and not known[word]]
    if unmet or parameter.between or parameter.convert:
        word = unmet[0] if unmet else "between two numbers" if parameter.between else "converted from data"
        raise InputError(
            f"{parameter.title} is declared {word}, which is not known of {z.brief()}; declare its variables "
            "so that it follows, or leave the declaration out."
        )
    return z
