"""The verifier must say no: to damaged files, to other problems, and to claims that do not follow."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from flint import fmpq
from hypothesis import given
from hypothesis import strategies as st

import convexkit as ck
from convexkit.errors import InputError

SAMPLES = Path(__file__).parent / "samples"
x, t = ck.Variable("x", 2), ck.Variable("t")
POINTS = {"X": [[0.0, 1], [1, 0], [1, 1], [2, 0.5]], "y": [1, 1, -1, -1]}


def diet(price=2):
    return ck.minimize(
        price * x[0] + 3 * x[1], {"needs": np.array([[1, 2], [4, 1]]) @ x >= 1, "sign": x >= 0}
    )


def every_function():
    """One of each, so that the stored sample pins how each is read."""
    z, S = ck.Variable("z", 2, positive=True), ck.Variable("S", (2, 2), symmetric=True)
    entrywise = ck.abs(z) + ck.pos(z) + ck.huber(z) + ck.exp(z) - ck.log(z) - ck.entr(z) + ck.logistic(z)
    entrywise += ck.rel_entr(z, 2) - ck.sqrt(z) + ck.inv_pos(z) + z**3 + ck.maximum(z, 1) - ck.minimum(z, 1)
    whole = ck.max(z) - ck.min(z) + ck.log_sum_exp(z) + ck.quad_over_lin(z, 1 + z[0]) + ck.sum_squares(z)
    whole += sum(ck.norm(z, p) for p in (1, 2, 3, "inf")) + ck.norm(S, 2) + ck.norm(S, "nuc") - ck.log_det(S)
    return ck.minimize(
        ck.sum(entrywise) + whole, [ck.sum(z) == 1, S >> ck.diag(z), ck.quad_form(z, np.eye(2)) <= 4]
    )


def every_identity():
    """The same for the plain formulas that are read as functions."""
    u, v = ck.Variable("u", positive=True), ck.Variable("v", positive=True)
    products = u * ck.log(u) + u * ck.log(u / v) + v * (ck.log(v) - 1) + t**2 / u + ck.sum_squares(x) / v
    products += ck.exp(u) * ck.exp(t) - u**0.25 * v**0.5 + x @ ck.log(x)
    logs = ck.log(ck.exp(t)) - ck.log(u * v) - ck.log(u**3) + ck.log(1 + 2 * ck.sum(ck.exp(x)))
    roots = ck.sqrt(x @ np.diag([1, 2]) @ x) + ck.sqrt(t**2) - ck.sqrt(u * v) + ck.sqrt(1 + 4 * (x @ x))
    return ck.minimize(products + logs + roots + ck.norm(x) ** 2 + ck.abs(t) ** 3)


PROBLEMS = {
    "linear": diet,
    "quadratic": lambda: ck.maximize(t - ck.sum_squares(x), [ck.sum(x) >= t / 3, t <= 5]),
    "infeasible": lambda: ck.minimize(t, [t >= 1, ck.sum(x) + t <= 0.5, x >= 0]),
    "functions": every_function,
    "formulas": every_identity,
    "kernel": lambda: ck.problems.get("svm.soft_margin", **POINTS, C=1, kernel="rbf", gamma=0.5),
    "norm": lambda: ck.problems.get("svm.min_norm", **POINTS),
}


FEASIBLE = [name for name in PROBLEMS if name != "infeasible"]


@pytest.fixture(scope="module")
def proofs():
    return {name: (problem := build(), ck.prove(problem)) for name, build in PROBLEMS.items()}


@pytest.fixture
def saved(tmp_path):
    ck.prove(diet()).save(tmp_path / "proof.json")
    return tmp_path / "proof.json"


@pytest.mark.slow
@pytest.mark.parametrize("sample", [*(f"{name}-v1" for name in PROBLEMS), "linear-v2", "formulas-v2"])
def test_a_certificate_of_any_version_still_verifies(sample, proofs):
    problem, fresh = proofs[sample.split("-")[0]]
    stored = ck.verify(problem, SAMPLES / f"{sample}.json")
    assert not stored.reasons and stored.lower <= fresh.upper and fresh.lower <= stored.upper


def test_a_saved_certificate_comes_back_the_same(proofs, tmp_path):
    for problem, certificate in proofs.values():
        certificate.save(tmp_path / "proof.json")
        assert ck.verify(problem, str(tmp_path / "proof.json")) == certificate


@pytest.mark.slow
@pytest.mark.parametrize("name", FEASIBLE)
@pytest.mark.parametrize(
    "claim",
    [
        lambda c: {"lower": c.upper + Fraction(1, 10**40)},
        lambda c: {"upper": c.lower - Fraction(1, 10**40)},
        lambda c: {"lower": math.inf},
        lambda c: {"upper": -math.inf},
        lambda c: {"lower": math.nan},
        lambda c: {"infeasible": True},
        lambda c: {"infeasible": True, "dual": replace(c.dual, ray=True)},
        lambda c: {"point": None},
        lambda c: {"dual": None},
        lambda c: {"point": []},
        lambda c: {"dual": replace(c.dual, multipliers=[])},
        lambda c: {"fingerprint": None},
    ],
)
def test_a_claim_that_does_not_follow_is_refused(name, claim, proofs):
    problem, certificate = proofs[name]
    with pytest.raises(ck.InvalidCertificate):
        ck.verify(problem, replace(certificate, **claim(certificate)))


@pytest.mark.slow
@pytest.mark.parametrize("name", FEASIBLE)
@given(data=st.data())
def test_no_altered_entry_supports_a_false_bound(name, proofs, data):
    """With the checksum out of the way, and the claim moved just past the other bound."""
    problem, certificate = proofs[name]
    point, multipliers = ([v.copy() for v in d] for d in (certificate.point, certificate.dual.multipliers))
    anchor = certificate.dual.anchor.copy()
    arrays = [array for array in (*point, *multipliers, anchor) if len(array)]
    for _ in range(data.draw(st.integers(1, 3))):
        array = data.draw(st.sampled_from(arrays))
        i, step = data.draw(st.integers(0, len(array) - 1)), fmpq(data.draw(st.integers(-9, 9)), 7)
        changes = [step, (array[i] or 0) + step / 10**9] + [None] * all(array is not v for v in point)
        array[i] = data.draw(st.sampled_from(changes))
    altered = replace(
        certificate, point=point, dual=replace(certificate.dual, multipliers=multipliers, anchor=anchor)
    )
    hair = Fraction(1, 10**40)
    for lower, upper in ((certificate.upper + hair, math.inf), (-math.inf, certificate.lower - hair)):
        with pytest.raises(ck.InvalidCertificate):
            ck.verify(problem, replace(altered, lower=lower, upper=upper))


def test_a_ray_of_zeros_proves_nothing(proofs):
    problem, certificate = proofs["infeasible"]
    nothing = [0 * values for values in certificate.dual.multipliers]
    with pytest.raises(ck.InvalidCertificate, match="without a ray"):
        ck.verify(problem, replace(certificate, dual=replace(certificate.dual, multipliers=nothing)))


def test_a_certificate_for_another_problem_is_refused(saved, proofs):
    opposite = ck.maximize(diet().objective, diet().constraints)
    for other in (diet(2.0000000000000004), opposite, proofs["quadratic"][0]):
        with pytest.raises(ck.InvalidCertificate, match="another problem"):
            ck.verify(other, saved)
    wider = ck.problems.get("svm.soft_margin", **POINTS, C=1, kernel="rbf", gamma=0.4)
    with pytest.raises(ck.InvalidCertificate, match="another problem"):
        ck.verify(wider, proofs["kernel"][1])


def changed(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "", "cut off"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "[1]", "not a convexkit certificate"),
        (lambda text: text.replace('"point"', '"pointe"'), "lacks 'point'"),
        (changed(version=3), "version 3"),
        (changed(version=1), "altered"),
        (changed(rules=["another"]), "altered"),
        (changed(rules=[1]), "damaged"),
        (changed(lower="0"), "altered"),
        (changed(lower="1/0"), "fraction"),
        (changed(lower="1e999999999"), "fraction"),
        (changed(lower=0.5), "damaged"),
        (changed(point=[[None, "1"]]), "damaged"),
        (changed(dual=[]), "damaged"),
        (changed(upper="9" * 10**7), "too long"),
        (lambda text: text.replace('"version": 2', '"version": ' + "1" * 10**6), "too long"),
        (changed(point=[[f"1/1{'0' * 4000}{k}" for k in range(100)]]), "too long"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(damage, cause, saved):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(ck.InvalidCertificate, match=cause):
        ck.verify(diet(), saved)


def test_a_matrix_of_very_long_numbers_is_not_eliminated():
    S = ck.Variable("S", (8, 8), symmetric=True)
    problem = ck.maximize(ck.log_det(S), [ck.diag(S) <= 1])
    certificate = ck.prove(problem)
    point = np.array([fmpq(int(v)) for v in np.eye(8).flat]) * (1 - fmpq(1, 10**40_000))
    with pytest.raises(ck.InvalidCertificate, match="too long"):
        ck.verify(problem, replace(certificate, point=[point]))


def test_a_file_that_an_editor_saved_again_still_verifies(saved):
    text = json.dumps(json.loads(saved.read_text()), indent=2, sort_keys=True)
    saved.write_text(text, "utf-8-sig", newline="\r\n")
    assert ck.verify(diet(), saved).lower == Fraction(11, 7)


def test_printed_bounds_round_outwards():
    certificate = ck.prove(ck.minimize(t, [3 * t >= -2]))
    assert "-0.66666666666666667 ≤ p* ≤ -0.66666666666666666" in str(certificate)
    summary = json.loads(json.dumps(certificate.to_dict(), allow_nan=False))
    assert summary["lower"] < Fraction(-2, 3) < summary["upper"] and summary["exact"]["lower"] == "-2/3"
    assert "2/3" in ck.latex(certificate) and "2/3" in certificate._repr_html_()


def test_a_cvxpy_problem_is_proved_and_verified(tmp_path):
    def model():
        v = cp.Variable(2, nonneg=True)
        return cp.Problem(cp.Maximize(v[0] + v[1] / 2), [3 * cp.sum(v) <= 1])

    ck.prove(model()).save(tmp_path / "proof.json")
    assert ck.verify(model(), tmp_path / "proof.json").upper == Fraction(1, 3)


def test_with_no_time_nothing_is_claimed(saved):
    certificate = ck.verify(diet(), ck.prove(diet(), time_limit=0))
    assert (certificate.lower, certificate.upper) == (-math.inf, math.inf)
    assert "time limit" in certificate.reasons["lower"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: ck.prove(diet(), time_limit=-1),
        lambda: ck.prove(diet(), time_limit=math.nan),
        lambda: ck.prove(diet(), [0, 1]),
        lambda: ck.prove(diet(), ck.solve(ck.minimize(t**2))),
        lambda: ck.prove(ck.problems.get("svm.soft_margin")),
        lambda: ck.verify(diet(), None),
        lambda: ck.verify(diet(), "no such file.json"),
    ],
)
def test_bad_arguments_are_named(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.slow
def test_verifying_loads_no_solver(saved):
    script = f"""
import sys, numpy as np, convexkit as ck
x = ck.Variable("x", 2)
needs = np.array([[1, 2], [4, 1]]) @ x >= 1
ck.verify(ck.minimize(2 * x[0] + 3 * x[1], {{"needs": needs, "sign": x >= 0}}), {str(saved)!r})
print(sorted({{"highspy", "clarabel", "cvxopt", "cvxpy", "numba"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
