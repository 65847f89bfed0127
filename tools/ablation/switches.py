"""Load mlelib with a switch on each branch, each part of a condition and each optional step."""

import ast
import builtins
import mmap
import re
from collections import Counter
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import numpy as np

MOST_SWITCHES = 10_000


class Switches:
    """What the rewritten code calls. Switch i is described by ``names[i]``."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.off: set[int] = set()
        self._seen: set[int] = set()
        self._repeats: Counter[str] = Counter()
        # A count and then the switches, in memory that outlives a forked process which is killed.
        self._felt = memoryview(mmap.mmap(-1, 4 * MOST_SWITCHES)).cast("i")

    def add(self, name: str) -> int:
        self._repeats[name] += 1
        self.names.append(name + f" ({self._repeats[name]})" * (self._repeats[name] > 1))
        return len(self.names) - 1

    def felt(self) -> list[int]:
        """The switches that have made a difference since the last call, earliest first."""
        count, self._felt[0] = self._felt[0], 0
        return self._felt[1 : 1 + count].tolist()

    def is_off(self, i: int) -> bool:
        if i in self.off and i not in self._seen:
            self._seen.add(i)
            self._felt[0] += 1
            self._felt[self._felt[0]] = i
        return i in self.off

    def condition(self, i: int, value: Any, forced: bool) -> Any:
        return forced if i in self.off and bool(value) != forced and self.is_off(i) else value

    def mask(self, i: int, left: Any, right: Any, both: bool) -> Any:
        """``left & right``, or ``left | right``, less the side whose switch is off."""
        whole = left & right if both else left | right
        for j, rest in (i, right), (i + 1, left):
            if j in self.off and not np.array_equal(rest, whole) and self.is_off(j):
                return rest
        return whole


def call(method: str, *arguments: Any) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name("_switches", ast.Load()), method, ast.Load()), nodes, [])


class Rewriter(ast.NodeTransformer):
    """Put switches into the functions of one module."""

    def __init__(self, switches: Switches, module: str) -> None:
        self.switches, self.module = switches, module
        self.function, self.assigned = "", set[str]()

    def add(self, what: str, node: ast.AST) -> int:
        text = ast.unparse(node)[:100]
        return self.switches.add(f"{self.module}.{self.function}: {what} {text}")

    def visit(self, node: ast.AST) -> Any:
        outside = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        return super().visit(node) if outside or self.function else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        outer = self.function, self.assigned
        self.function = node.name
        self.assigned = {each.arg for each in node.args.args + node.args.kwonlyargs}
        node.body = [self.visit(statement) for statement in node.body]
        self.function, self.assigned = outer
        return node

    def visit_If(self, node: ast.If | ast.IfExp) -> Any:
        refusal = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
        ways = [False] if refusal else [True, False]
        numbers = [self.add("always" if way else "never", node.test) for way in ways]
        self.generic_visit(node)
        for i, way in zip(numbers, ways):
            node.test = call("condition", i, node.test, way)
        return node

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        numbers, neutral = [self.add("drop", v) for v in node.values], isinstance(node.op, ast.And)
        self.generic_visit(node)
        node.values = [call("condition", i, v, neutral) for i, v in zip(numbers, node.values)]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        if not isinstance(node.op, ast.BitAnd | ast.BitOr):
            return self.generic_visit(node)
        first, _ = self.add("unmask", node.left), self.add("unmask", node.right)
        self.generic_visit(node)
        return call("mask", first, node.left, node.right, isinstance(node.op, ast.BitAnd))

    def skip(self, node: ast.stmt) -> Any:
        is_off = call("is_off", self.add("skip", node))
        self.generic_visit(node)
        return ast.If(is_off, [ast.Pass()], [node])

    visit_AugAssign = skip

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.value = node.value and self.visit(node.value)  # a | in a type is no mask
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        return self.skip(node) if isinstance(node.value, ast.Call | ast.Yield) else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        """An assignment is optional if it only changes what is there already."""
        names = [each for each in ast.walk(node.targets[0]) if isinstance(each, ast.Name)]
        new = {name.id for name in names if isinstance(name.ctx, ast.Store)} - self.assigned
        self.assigned |= new
        if new or isinstance(node.targets[0], ast.Attribute):
            return self.generic_visit(node)
        return self.skip(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        is_off = call("is_off", self.add("do not catch", node.type or node))
        self.generic_visit(node)
        node.body.insert(0, ast.If(is_off, [ast.Raise()], []))
        return node


def install(pattern: str) -> Switches:
    """From now on, import with switches the modules of mlelib whose names match ``pattern``."""
    switches, plain = Switches(), SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if not (name.startswith("mlelib.") and re.search(pattern, name)):
            return plain(loader, name)
        tree = ast.parse(Path(loader.path).read_text("utf-8"))
        tree = Rewriter(switches, name.removeprefix("mlelib.")).visit(tree)
        return compile(ast.unparse(ast.fix_missing_locations(tree)), loader.path, "exec")

    vars(builtins)["_switches"] = switches
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    return switches
