"""The switches of `make ablate` change nothing when on, and one path each when off."""

import ast

import numpy as np
from ablation.switches import Rewriter, Switches

SOURCE = """
def f(x, y):
    if x > 0 and y > 0:
        x += 10
    return x, (np.array([x, y]) > 0) & (np.array([x, y]) < 5)
"""


def test_each_switch_removes_its_own_path_and_is_felt_only_if_that_matters():
    switches = Switches()
    tree = ast.fix_missing_locations(Rewriter(switches, "m").visit(ast.parse(SOURCE)))
    exec(ast.unparse(tree), names := {"np": np, "_switches": switches})

    def run(name, *arguments):
        switches.off = {switches.names.index(f"m.f: {name}")} if name else set()
        x, mask = names["f"](*arguments)
        return x, mask.tolist(), len(switches.felt())

    assert run(None, 1, 1) == (11, [False, True], 0)
    assert run("skip x += 10", 1, 1) == (1, [True, True], 1)
    assert run("never x > 0 and y > 0", 1, 1) == (1, [True, True], 1)
    assert run("always x > 0 and y > 0", 1, 1) == (11, [False, True], 0)
    assert run("drop y > 0", 1, -1) == (11, [False, False], 1)
    assert run("unmask np.array([x, y]) < 5", 1, 1) == (11, [True, True], 1)
