"""List the paths through mlelib that can all be switched off without failing a test.

Run ``python -m ablation MODULES TESTS...``, where MODULES is a pattern such as ``search.newton``.
Each test runs with every doubtful switch off at once. If it fails, bisection finds one switch to
blame, which is then needed. A test that takes three times as long counts as failing.
"""

import argparse
import gc
import importlib
import json
import os
import pkgutil
import resource
import signal
from collections.abc import Iterable
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from tqdm import tqdm

from ablation.switches import install

# The processor time that a test may take: as a multiple of its usual time, and in seconds more.
SLOWER, SPARE = 3, 0.3
# A switch may remove a limit that guards the memory.
MOST_BYTES = 8 * 2**30
# Loading these takes longer than most tests do, so it is done once, before any fork.
SLOW_IMPORTS = ["scipy.stats", "scipy.cluster.vq", "pyarrow.dataset", "python_calamine"]


class Ablation:
    """A pytest plugin that runs each test in a forked process, with some switches off."""

    def __init__(self, modules: str, notes: Path, trust: bool) -> None:
        self.switches, self.notes, self.trust = install(modules), notes, trust
        known = json.loads(notes.read_text()) if notes.exists() else {}
        #: Each test's usual time, and the test that each switch failed, which is tried first.
        self.seconds, self.needed_by = known.get("seconds", {}), known.get("needed_by", {})

    def run(self, test: pytest.Item, off: Iterable[int]) -> tuple[bool, list[int]]:
        """Whether the test passes, and the switches that it felt."""
        limit = SLOWER * self.seconds.get(test.nodeid, 60) + SPARE
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
                for stream in 1, 2:
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                signal.setitimer(signal.ITIMER_PROF, limit)
                signal.setitimer(signal.ITIMER_REAL, 10 * limit)
                self.switches.off = set(off)
                runtestprotocol(test, log=False)
            finally:
                os._exit(1)
        _, status, usage = os.wait4(child, 0)
        if not status:
            self.seconds.setdefault(test.nodeid, usage.ru_utime + usage.ru_stime)
        return not status, self.switches.felt()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo) -> None:
        if call.excinfo or call.when == "call":
            os._exit(bool(call.excinfo))

    def blame(self, test: pytest.Item, felt: list[int]) -> int:
        """The last of the fewest switches that fail the test. It is usually one of the latest."""
        passing, failing, stride = 0, len(felt), 1
        while failing - passing > 1:
            count, stride = max(failing - stride, (passing + failing) // 2), 4 * stride
            passing, failing = (
                (count, failing) if self.run(test, felt[:count])[0] else (passing, count)
            )
        return felt[failing - 1]

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        package = importlib.import_module("mlelib")
        modules = [each.name for each in pkgutil.walk_packages(package.__path__, "mlelib.")]
        for name in modules + SLOW_IMPORTS:
            importlib.import_module(name)
        gc.freeze()  # or each forked process would copy the whole heap
        tests, names = {test.nodeid: test for test in session.items}, self.switches.names
        for name in tqdm([name for name in tests if name not in self.seconds], "Timing"):
            if not self.run(tests[name], [])[0]:
                print(f"Left out, since it fails with no switch off: {tests.pop(name).nodeid}")

        def is_needed(i: int) -> bool:
            test = tests.get(self.needed_by.get(names[i]))
            return test is not None and (self.trust or not self.run(test, [i])[0])

        doubtful = {i for i in tqdm(range(len(names)), "Confirming") if not is_needed(i)}
        # One switch can hide another, so a test is run again if one that it felt proves needed.
        passed_with: dict[str, set[int]] = {}
        while due := [n for n in tests if not passed_with.get(n, {-1}) <= doubtful]:
            for name in tqdm(sorted(due, key=self.seconds.get), "Switching off"):
                passed, felt = self.run(tests[name], doubtful)
                while felt and not passed:
                    doubtful.remove(needed := self.blame(tests[name], felt))
                    self.needed_by[names[needed]] = name
                    passed, felt = self.run(tests[name], doubtful)
                passed_with[name] = set(felt)
        reached = set().union(*passed_with.values())
        for i in sorted(doubtful):
            print(names[i], "" if i in reached else "(not reached)")
        print(f"The tests need {len(names) - len(doubtful):,} of {len(names):,} paths.")
        return True

    def pytest_sessionfinish(self) -> None:
        self.notes.parent.mkdir(parents=True, exist_ok=True)
        self.notes.write_text(json.dumps({"seconds": self.seconds, "needed_by": self.needed_by}))


def main() -> int:
    parser = argparse.ArgumentParser(description="List the paths that no test needs.")
    parser.add_argument("modules", help="a pattern for the names of mlelib's modules")
    parser.add_argument("tests", nargs="+", help="files or folders of tests")
    parser.add_argument("--notes", type=Path, default=Path("_build/ablation.json"))
    parser.add_argument("--trust", action="store_true", help="do not confirm what the notes say")
    given = parser.parse_args()
    plugin = Ablation(given.modules, given.notes, given.trust)
    return pytest.main(["-qs", "-pno:cacheprovider", "-pno:xdist", *given.tests], [plugin])


if __name__ == "__main__":
    raise SystemExit(main())
