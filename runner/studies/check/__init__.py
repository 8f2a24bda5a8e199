"""Searches for the points at which a kernel fails, and shrinks them.

Hypothesis does not fit. It draws and shrinks one example at a time, whatever each costs, while here most of a budget
goes to compiles, which must be known early to run side by side, and a point's cost spans six orders of magnitude.
"""
