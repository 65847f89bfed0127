"""Quicker ways to the same answer. The search can be read, and run, without any of them.

Each returns None when it cannot help, and the plain search then goes on.

rows          which rows to start from, when there are many
stand_in      a start from some of the rows, or from a function that takes many points in a call
quasi_newton  steps that need only the gradient, for many entries or for a refit
single_index  the curvature without its cross terms, when each row depends on one sum

A shortcut that rests on a model's own formulas stays beside them, and returns None in the same way.
tests/test_shortcuts.py lists them all, and checks that fits are the same with none.
"""
