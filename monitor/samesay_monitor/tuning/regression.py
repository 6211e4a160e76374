"""A logistic regression that leans on a prior, since flips are few."""

from collections.abc import Sequence

import numpy as np

from samesay.policy.gate import Signals
from samesay.tuned import Weights

_PULL, _PULL_ON_BIAS = 1.0, 0.1
_ROUNDS, _LONGEST_STEP = 100, 2.0


def fit_weights(rows: Sequence[tuple[Signals, bool]], prior: Weights) -> Weights:
    """Newton's method. `prior` names the signals, and has the weights for when there is no data."""
    signals = np.array([[row.get(name, 0) for name in prior] for row, _ in rows], dtype=float)
    signals = signals.reshape(len(rows), len(prior))
    flipped = np.array([flip for _, flip in rows], dtype=float)
    start = np.array(list(prior.values()), dtype=float)
    pull = np.array([_PULL_ON_BIAS if name == "bias" else _PULL for name in prior])
    weights = start
    for _ in range(_ROUNDS):
        chances = (1 + np.tanh(signals @ weights / 2)) / 2
        slope = signals.T @ (flipped - chances) - pull * (weights - start)
        curvature = (signals.T * chances * (1 - chances)) @ signals + np.diag(pull)
        step = np.linalg.solve(curvature, slope)
        # Far from the optimum a whole step overshoots, so the change in log-odds is capped.
        change = np.abs(signals @ step).max(initial=0)
        weights = weights + step / max(1, change / _LONGEST_STEP)
        if change < 1e-4:
            break
    return {name: round(float(weight), 3) for name, weight in zip(prior, weights, strict=True)}
