"""What the verifier learns must not change how it reads the problem of a saved certificate."""

import json
from itertools import combinations_with_replacement, product
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import convexkit as ck
from convexkit import atoms
from convexkit.formats import as_problem
from convexkit.proofs.verifier import cones, graphs, reading
from convexkit.proofs.verifier.judge import fingerprint

RELEASED = Path(__file__).parent / "samples" / "fingerprints-v1.json"  # as version 1 computed them
FUNCTIONS = {
    "z": lambda z: z,
    "1 + z": lambda z: 1 + z,
    "1 - z²": lambda z: 1 - z**2,
    "z²": lambda z: z**2,
    "z³": lambda z: z**3,
    "z^0.3": lambda z: z**0.3,
    "1/z": lambda z: 1 / z,
    "z/(1 + z)": lambda z: z / (1 + z),
    "sqrt": ck.sqrt,
    "exp": ck.exp,
    "log": ck.log,
    "log(1 + z)": lambda z: ck.log(1 + z),
    "abs": ck.abs,
}
u, v, w = (ck.Variable(name, positive=True) for name in "uvw")


def formulas():
    for (f, outer), (g, inner) in product(FUNCTIONS.items(), repeat=2):
        yield f"{f} of {g}", ck.minimize(outer(inner(u)))
    for (f, left), (g, right) in combinations_with_replacement(FUNCTIONS.items(), 2):
        yield f"{f} times {g}", ck.minimize(left(u) * right(u))
        yield f"{f} times {g}, of two", ck.minimize(left(u) * right(v))
    for (f, outer), (name, inner) in product(FUNCTIONS.items(), {"uvw": u * v * w, "u/v": u / v}.items()):
        yield f"{f} of {name}", ck.minimize(outer(inner))
    yield "three powers", ck.maximize(u**0.2 * v**0.3 * w**0.5, [u + v + w <= 1])


def registered():
    points = {"X": [[0.0, 1], [1, 0], [1, 1], [2, 0.5]], "y": [1, 1, -1, -1]}
    for name in ("hard_margin", "soft_margin", "hinge", "max_margin", "min_norm", "convex_hull"):
        cost = {"soft_margin": {"C": 2}, "hinge": {"reg": 0.5}}.get(name, {})
        for kernel in ({}, {"kernel": "rbf", "gamma": 0.5}):
            yield f"svm.{name} {kernel}", ck.problems.get(f"svm.{name}", **points, **cost, **kernel)


def translated():
    z, S = cp.Variable(3, name="z"), cp.Variable((3, 3), symmetric=True, name="S")
    for name, term in CVXPY.items():
        yield f"cvxpy {name}", as_problem(cp.Problem(cp.Minimize(cp.sum(term(z, S))), [z >= 1, S >> 0]))


CVXPY = {
    "norms": lambda z, S: cp.norm(z, 1) + cp.norm(z, 3) + cp.norm(z, "inf") + cp.norm(S, "fro"),
    "squares": lambda z, S: cp.sum_squares(z) + cp.quad_form(z, np.eye(3)) + cp.quad_over_lin(z, z[0]),
    "entrywise": lambda z, S: cp.huber(z) + cp.logistic(z) + cp.neg(z) + cp.inv_pos(z) - cp.log1p(z),
    "kl_div": lambda z, S: cp.kl_div(z, 2),
    "log_det": lambda z, S: cp.trace(S) - cp.log_det(S),
    "matrix_frac": lambda z, S: cp.matrix_frac(z, S),
    "cumsum": lambda z, S: cp.max(cp.cumsum(z)),
    "tv": lambda z, S: cp.tv(z),
    "nuclear": lambda z, S: cp.norm(S, "nuc") + cp.sigma_max(S),
}


@pytest.mark.slow
@pytest.mark.parametrize("problems", [formulas, registered, translated])
def test_with_no_named_rule_a_problem_is_read_as_in_version_1(problems):
    """If this fails, put the new rule behind Program.may_use. The stored fingerprints never change."""
    released = json.loads(RELEASED.read_text("utf-8"))
    found = {name: reading.read(p, problems is registered, frozenset()) for name, p in problems()}
    assert [name for name, program in found.items() if fingerprint(program)[:8] != released[name]] == []


def test_a_certificate_outlives_a_new_rule(monkeypatch, tmp_path):
    def exp_above_its_tangent(program, z):
        t = graphs.exp(program, z)
        if program.may_use("exp ≥ 1 + z"):
            program.imply_each(cones.Nonnegative(), t - z - graphs.UNIT)
        return t

    problem = ck.minimize(ck.exp(u) - 2 * u)
    ck.prove(problem).save(tmp_path / "before.json")
    with monkeypatch.context() as later:
        later.setitem(reading._PLAIN, atoms.Exp, exp_above_its_tangent)
        ck.prove(problem).save(tmp_path / "after.json")
        before, after = (ck.verify(problem, tmp_path / f"{name}.json") for name in ("before", "after"))
    assert len(after.dual.multipliers) == len(before.dual.multipliers) + 1
    assert [float(c.lower) for c in (before, after)] == pytest.approx([2 - 2 * np.log(2)] * 2)
    with pytest.raises(ck.InvalidCertificate, match="later release with the rule 'exp ≥ 1"):
        ck.verify(problem, after)
