import numpy as np


def weights(rng):
    return 1 + rng.random(2) / 2


def reference(u, weights, rounds, extra, gain, half):
    positive, flat = (u > 0).sum(), u.ravel().astype(np.float64)
    for _ in range(rounds + extra):
        flat = gain * (weights[0] * flat + weights[1] * np.roll(flat, -1))
    return {"u": flat, "head": flat[:half], "positive": positive}
