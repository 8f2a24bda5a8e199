"""Questions that take many sweeps to answer, such as which point is the fastest."""
