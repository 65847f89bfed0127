"""A notebook saves nothing from old settings, and its errors name the settings."""

import json
import subprocess
import sys

import pytest

from mlelib import churn


def run(step, *numbers):
    for number in numbers:
        with step(number):
            pass


def test_a_step_needs_the_earlier_ones_and_unchanged_settings():
    variables = {"KEEP": {}}
    step = churn.Steps(variables)
    run(step, 1, 2, 3, 1)
    with pytest.raises(ValueError, match="Run all cells again"):
        run(step, 3)
    run(step, 2, 3)
    variables["KEEP"]["Status"] = ["paid"]
    with pytest.raises(ValueError, match="Run all cells again"):
        run(step, 3)


def test_later_steps_repeat_the_cause_without_a_traceback():
    step = churn.Steps({"HORIZON_DAYS": 91, "VALUE_DAYS": 0})
    with pytest.raises(ValueError), step(1, horizon_days="VALUE_DAYS"):
        raise TypeError("horizon_days must be above 0.")
    with pytest.raises(ValueError) as later:
        run(step, 2)
    assert later.value._render_traceback_() == ["VALUE_DAYS must be above 0."]


SHELL = """
import json, sys
from IPython import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
errors = [shell.run_cell(cell).error_in_exec for cell in json.load(sys.stdin)]
print(json.dumps([shell.user_ns["saved"], str(errors[-1])]))
"""


def test_a_broken_settings_cell_does_not_leave_the_old_settings_in_force():
    start = "import mlelib as ml\nstep = ml.churn.Steps(globals())\nwith step(1): source = FILE"
    save = "with step(2): saved.append(source)"
    cells = ["saved = []", "FILE = 'demo'", start, save]
    cells += [r'FILE = "C:\Users\me\orders.csv"', save, start, save]
    cells += ["FILE = 'mine'", start, save, "FILE = orders.csv", start, save]
    command = [sys.executable, "-c", SHELL]
    done = subprocess.run(command, input=json.dumps(cells), capture_output=True, text=True)
    saved, message = json.loads(done.stdout.splitlines()[-1])
    assert saved == ["demo", "mine"]
    assert message.startswith("The settings cell has not run")


def test_a_failed_step_must_be_run_again_and_only_settings_are_called_unset():
    step = churn.Steps({"FILE": "a.csv"})
    run(step, 1, 2)
    for name, message in ("HORIZON", "settings cell has not run"), ("orders", "is not defined"):
        with pytest.raises(ValueError, match=message), step(1):
            eval(name)
        with pytest.raises(ValueError, match=message):
            run(step, 2)
