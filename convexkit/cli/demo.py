"""The main job from end to end, on the breast cancer data that scikit-learn ships."""

from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import convexkit as ck
from convexkit.cli.running import Note, Outcome, working
from convexkit.cli.verbs import derivation, section


def demo(note: Note) -> Outcome:
    X, y = load_breast_cancer(return_X_y=True)
    with working("Deriving the dual, and solving it"):
        primal = ck.problems.get("svm.soft_margin")
        dual = ck.dual(primal)
        bound = ck.dual(primal.bind(X=scale(X), y=y, C=1.0))
        solution = bound.recover(ck.solve(bound))
    derived = derivation(primal, dual)
    data = (
        f"Breast cancer data: {X.shape[0]} rows × {X.shape[1]} features, standardised, with C = 1.\n"
        "The derived dual is solved, and w, b and ξ are recovered from it."
    )
    parts = [
        derived.text,
        section("Solution", f"{data}\n\n{solution}"),
        section("Check against the primal", solution.report),
        "Next: `convexkit list`, `convexkit explain svm.hard_margin`, or `convexkit svm YOUR_DATA.csv`.",
    ]
    facts = solution.to_dict() | {"derivation": derived.facts}
    return Outcome("\n\n".join(parts), facts, solution.status == "optimal")
