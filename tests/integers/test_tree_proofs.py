"""Exact proofs by branch trees."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import convexkit as ck
from convexkit.results.tree import Leaf, Split

x, y, t = ck.Variable("x", integer=True), ck.Variable("y", integer=True), ck.Variable("t")
TEXTBOOK = ck.maximize(5 * x + 8 * y, [x + y <= 6, 5 * x + 9 * y <= 45, x >= 0, y >= 0])


@pytest.mark.parametrize("seed", range(16))
def test_small_problems_agree_with_enumeration(small, seed, tmp_path):
    sign = (-1) ** seed
    proof = ck.prove(problem := small.problem(sign))
    proof.save(tmp_path / "proof.json")
    assert ck.verify(problem, tmp_path / "proof.json") == proof
    assert proof.lower == proof.upper and sign * float(proof.lower) == pytest.approx(small.optimum())


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (ck.minimize(t, [3 * t >= x - 1.2, t >= 0.9 - 0.7 * x]), Fraction(1, 5)),  # neither has a bound
        (ck.minimize(ck.abs(x - 2.4) + ck.maximum(y, 1.5 - y)), Fraction(7, 5)),
        (ck.minimize(ck.Variable("k", integer=True, positive=True)), 1),
        (ck.minimize(x, [2 * x + 2 * y == 3, x >= 0, y >= 0]), np.inf),
        (ck.minimize(x, [2 * x - 2 * y == 1]), np.inf),
        (ck.maximize(y - x, [2 * y <= 2 * x + 1]), 0),
        (ck.minimize(x, [x >= 0.2, x <= 0.8]), np.inf),
    ],
)
def test_exact_optima(problem, optimum):
    proof = ck.verify(problem, ck.prove(problem))
    assert proof.lower == proof.upper == optimum and proof.infeasible == (optimum == np.inf)


def test_an_altered_tree_is_refused():
    proof = ck.prove(TEXTBOOK)
    tree = list(proof.tree)
    assert proof.upper == 40 and isinstance(tree[0], Split)
    k = next(k for k, node in enumerate(tree) if isinstance(node, Leaf) and not node.ray and len(node.rows))
    leaves = [
        tree[k]._replace(multipliers=3 * tree[k].multipliers),
        tree[k]._replace(multipliers=-tree[k].multipliers),
        tree[k]._replace(rows=tree[k].rows + 5),
        tree[k]._replace(ray=True),
    ]
    roots = [tree[0]._replace(at=tree[0].at - 2), tree[0]._replace(column=7)]
    trees = [[], tree[:-1], tree[1:], [*tree, tree[k]], [tree[k]]]
    trees += [[*tree[:k], leaf, *tree[k + 1 :]] for leaf in leaves] + [[root, *tree[1:]] for root in roots]
    changes = [{"tree": other} for other in trees] + [{"upper": Fraction(39)}, {"infeasible": True}]
    for change in changes:
        with pytest.raises(ck.InvalidCertificate):
            ck.verify(TEXTBOOK, replace(proof, **change))


def test_integrality_is_part_of_what_is_proved():
    relaxed = ck.prove(TEXTBOOK.continuous())
    with pytest.raises(ck.InvalidCertificate, match="fraction"):
        ck.verify(TEXTBOOK, replace(relaxed, fingerprint=ck.prove(TEXTBOOK).fingerprint))
    with pytest.raises(ck.InvalidCertificate, match="not an integer"):
        ck.verify(TEXTBOOK.continuous(), replace(ck.prove(TEXTBOOK), fingerprint=relaxed.fingerprint))


def test_a_curved_problem_proves_nothing_and_says_why():
    assert "linear" in ck.prove(ck.minimize(x**2 - x)).reasons["lower"]


@pytest.mark.slow
def test_a_published_optimum(data):
    problem = ck.read(data / "miplib3" / "gt2.mps.gz")
    found, proof = ck.solve(problem), ck.verify(problem, ck.prove(problem))
    assert found.status == "optimal" and found.value == proof.lower == proof.upper == 21166


def test_a_saved_tree_still_opens():
    assert ck.verify(TEXTBOOK, Path(__file__).with_name("tree.json")).upper == 40
