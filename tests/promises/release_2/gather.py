import numpy as np


def inputs(file, rng):
    picks = np.loadtxt(file, np.int32, ndmin=1)
    return {"values": rng.random(10, np.float32), "picks": picks, "count": 10, "n": len(picks)}


def reference(values, picks):
    return values[picks]
