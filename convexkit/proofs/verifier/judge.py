"""`verify`: recompute a certificate's bounds from the problem and the points in it."""

import hashlib
import math
import os
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexkit.errors import InputError, InvalidCertificate
from convexkit.formats import as_problem
from convexkit.formats.files import FilePath
from convexkit.proofs.verifier.bounds import dual_value, feasible_value
from convexkit.proofs.verifier.branches import Boxes, IntegerProgram
from convexkit.proofs.verifier.certificate import Bound, Certificate, fraction, load
from convexkit.proofs.verifier.numbers import Unproved, ends, full_precision
from convexkit.proofs.verifier.operators import Operator
from convexkit.proofs.verifier.program import Program
from convexkit.proofs.verifier.reading import read


def verify(problem: Any, certificate: Certificate | FilePath) -> Certificate:
    """The certificate, or the one saved at a path, once its bounds have been recomputed with no solver.

    Raises InvalidCertificate, with the cause, unless everything that it claims follows.
    """
    problem = as_problem(problem)
    problem.require_data()
    if isinstance(certificate, str | os.PathLike):
        certificate = load(certificate)
    elif not isinstance(certificate, Certificate):
        raise InputError(
            f"certificate is a {type(certificate).__name__}; give a Certificate, or a saved one's path."
        )
    lower, upper = certificate.lower, certificate.upper
    below, above = (lower, upper) if problem.sense == "minimize" else (-upper, -lower)
    if certificate.fingerprint is None and (below, above, certificate.infeasible) == (
        -math.inf,
        math.inf,
        False,
    ):
        return certificate  # it claims nothing
    try:
        with full_precision:
            program = read(problem, certificate.enclosed, certificate.rules)
            if fingerprint(program) != certificate.fingerprint:  # release 0.1 read loops entry by entry
                program = read(problem.as_written(), certificate.enclosed, certificate.rules)
            if unused := certificate.rules - program.rules:
                raise Unproved(
                    f"it is for another problem, or from a later release with the rule {min(unused)!r:.60}"
                )
            if fingerprint(program) != certificate.fingerprint:
                raise Unproved("it is for another problem, or for other data")
            _check_claims(program, certificate, below, above)
    except (Unproved, OverflowError) as cause:
        raise InvalidCertificate(f"The certificate is refused: {cause}.") from None
    return certificate


def _check_claims(program: Program, certificate: Certificate, below: Bound, above: Bound) -> None:
    """below ≤ the program's minimum ≤ above, where the minimum over nothing is +∞."""
    point, dual = certificate.point, certificate.dual
    if above != math.inf and not (
        point is not None and above >= fraction(ends(feasible_value(program, point))[1])
    ):
        raise Unproved("it claims more than the value of a feasible point shows")
    if certificate.tree is not None:
        claimed = math.inf if certificate.infeasible else below
        if Boxes(IntegerProgram(program), claimed).least(certificate.tree) < claimed:
            raise Unproved("it claims more than its branch tree shows")
    elif certificate.infeasible:
        if not (dual and dual.ray and dual_value(program, dual) > 0):
            raise Unproved("it claims infeasibility without a ray that shows it")
    elif below != -math.inf and not (
        dual and not dual.ray and below <= fraction(ends(dual_value(program, dual))[0])
    ):
        raise Unproved("it claims more than its multipliers show")


def fingerprint(program: Program) -> str:
    """A hash of the problem as the certificate's own rules read it.

    It gives a wrong problem a clear refusal; no bound depends on it.
    """
    digest = hashlib.sha256(repr([index.shape for index in program.variables.values()]).encode())
    arrays: list[Any] = [np.array(program.integers, int)]
    for block in [*program.blocks.values(), None]:
        p = program.objective if block is None else block.rows
        digest.update(f"{block and type(block.cone).__name__}{p.shape}".encode())
        arrays += [p.entry, p.left, p.right, p.coefficient]
    for operator in dict.fromkeys(
        d.function for d in program.definitions if isinstance(d.function, Operator)
    ):
        X = sp.csr_array(operator.X)
        digest.update(operator.description.encode())
        arrays += [X.indptr, X.indices, X.data]
    for array in arrays:
        try:
            digest.update(array.astype("<i4" if array.dtype.kind == "i" else "<f8"))
        except OverflowError:
            digest.update(array.clip(-(10**308), 10**308).astype("<f8"))
    return digest.hexdigest()
