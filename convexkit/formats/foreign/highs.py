"""The model in a highspy.Highs, as the problem that `read` would give for its file."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError
from convexkit.formats.foreign.recognise import is_a
from convexkit.formats.models import from_model
from convexkit.formats.mps import Model
from convexkit.problem import Problem


def from_highs(highs: Any) -> Problem:
    if not is_a(highs, "highspy", "Highs"):
        raise InputError(f"from_highs needs a highspy.Highs, and found a {type(highs).__name__}.")
    model = highs.getModel()
    lp, n, m = model.lp_, model.lp_.num_col_, model.lp_.num_row_
    if not n:
        raise InputError("The Highs object holds no model; give it one first.")
    kinds = [kind.name for kind in lp.integrality_]
    if any(kind.startswith("kSemi") for kind in kinds):
        raise InputError("The model has semi-continuous or semi-integer variables, which are not supported.")
    if highs.getNumLinearObjectives():
        raise InputError(
            "The HiGHS model has objectives from addLinearObjective, which it solves in place of its costs; "
            "give it one objective, with changeColsCost, and clear those."
        )
    P = _sparse(model.hessian_, (n, n))
    if model.hessian_.format_.name == "kTriangular":
        P = P + P.T - sp.diags_array(P.diagonal())
    return from_model(
        Model(
            maximize=lp.sense_.name == "kMaximize",
            P=sp.csr_array(P),
            q=np.array(lp.col_cost_),
            r=lp.offset_,
            A=_sparse(lp.a_matrix_, (m, n)),
            row_lower=np.array(lp.row_lower_),
            row_upper=np.array(lp.row_upper_),
            lower=np.array(lp.col_lower_),
            upper=np.array(lp.col_upper_),
            rows=_names(lp.row_names_, "r", m),
            columns=_names(lp.col_names_, "c", n),
            integer=np.array([kind != "kContinuous" for kind in kinds]) if kinds else False,
        )
    )


def _sparse(matrix: Any, shape: tuple[int, int]) -> sp.csr_array:
    if not len(matrix.value_):
        return sp.csr_array(shape)
    kind = sp.csr_array if "Rowwise" in matrix.format_.name else sp.csc_array
    return kind((matrix.value_, matrix.index_, matrix.start_), shape=shape).tocsr()


def _names(given: list[str], letter: str, size: int) -> list[str]:
    return [name or f"{letter}{k}" for k, name in enumerate([*given, *[""] * (size - len(given))])]
