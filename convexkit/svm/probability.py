"""Class probabilities: Platt's sigmoid for each pair, coupled by the second method of Wu, Lin and Weng."""

import numpy as np
from scipy.special import expit

from convexkit.svm.fitting import Fitting
from convexkit.svm.pairs import Pairs
from convexkit.svm.record import PairRecord

FOLDS = 5


def calibrate(
    fitting: Fitting, record: PairRecord, pairs: Pairs, weights: np.ndarray, beta: np.ndarray, seed: int
) -> np.ndarray:
    """Platt's A and B for each pair, from the decisions that each row gets from SVMs trained without it."""
    n, absent = fitting.n, record.weights == 0
    folds = np.lexsort((np.random.default_rng(seed).random(n), pairs.labels, absent)).argsort() % FOLDS
    decision = np.zeros(len(beta))
    for fold in range(min(FOLDS, n)):
        held_out = (folds == fold)[pairs.rows]
        programs = record.programs(pairs, np.where(folds == fold, 0.0, record.weights))
        found = fitting.solve(programs, np.where(held_out, 0.0, beta))
        (scale, b), pair = record.planes(found.levels), np.arange(len(pairs)).repeat(pairs.lengths)
        products = found.decision - found.levels[pair, programs.joined.group]
        decision[held_out] = (scale[pair] * products + b[pair])[held_out]
    return platt(pairs, decision, (weights * ~absent)[pairs.rows])


def platt(pairs: Pairs, decision: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each pair's A and B in P(y = 1) = 1/(1 + exp(A·decision + B)), of least cross-entropy, by Newton."""
    total, positive = pairs.sums, pairs.y > 0

    def each(values: np.ndarray) -> np.ndarray:
        return values.repeat(pairs.lengths, axis=-1)

    # Platt's targets allow for how few rows there are. So they count rows, and the weights' unit drops out.
    positives, negatives = (total(1.0 * ((weights > 0) & side)) for side in (positive, ~positive))
    weights = weights * each((positives + negatives) / np.maximum(total(weights), 1e-300))
    target = np.where(positive, each((positives + 1) / (positives + 2)), each(1 / (negatives + 2)))
    scale = np.maximum.reduceat(abs(decision), pairs.starts[:-1])
    scale[scale == 0] = 1
    x = decision / each(scale)

    def loss(v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = each(v[0]) * x + each(v[1])
        return total(weights * (np.log1p(np.exp(-abs(t))) + target * t - np.minimum(t, 0))), t

    v = np.array([0 * scale, np.log((negatives + 1) / (positives + 1))])
    value, t = loss(v)
    for _ in range(100):
        p = expit(-t)
        slope, curve = weights * (target - p), weights * p * (1 - p)
        ga, gb, aa, ab, bb = map(total, (slope * x, slope, curve * x * x, curve * x, curve))
        aa, bb = aa + 1e-12 * bb + 1e-100, bb + 1e-12 * bb + 1e-100  # singular if all decisions are equal
        step = np.array([ab * gb - bb * ga, ab * ga - aa * gb]) / (aa * bb - ab**2)
        step *= -(ga * step[0] + gb * step[1]) > 1e-12 * (positives + negatives)
        if not step.any():
            break
        while (worse := (trial := loss(v + step))[0] > value).any():
            step[:, worse] /= 2
        v, (value, t) = v + step, trial
    return np.array([v[0] / scale, v[1]])


def probabilities(decisions: np.ndarray, A: np.ndarray, B: np.ndarray, classes: int) -> np.ndarray:
    """With rᵢⱼ = P(i | i or j): minimize Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)² subject to Σp = 1, for each row."""
    n, (i, j), every = len(decisions), np.triu_indices(classes, 1), np.arange(classes)
    r = np.zeros((n, classes, classes))
    r[:, i, j] = expit(-(A * decisions + B)).clip(1e-7, 1 - 1e-7)
    r[:, j, i] = 1 - r[:, i, j]
    Q = -r * r.transpose(0, 2, 1)
    Q[:, every, every] = (r**2).sum(axis=1)
    # Qp is a multiple of 1 at the optimum, and so is (Q + 11ᵀ)p, whose matrix is never singular.
    p = np.linalg.solve(Q + 1, np.ones((n, classes, 1)))[..., 0].clip(1e-300)
    return p / p.sum(axis=1, keepdims=True)
