"""Inputs, verification, measurement, the worker and the sweep. This part yields events and never prints."""
