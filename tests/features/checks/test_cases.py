"""Each case has the findings that its comments name, and no other."""

import importlib
import inspect
import pkgutil
import re

import pytest

import jaxpr_tui
from jaxpr_tui.extension.installed import CHECKS
from tests.features.checks import cases

for module in pkgutil.iter_modules(cases.__path__):
    importlib.import_module(f"{cases.__name__}.{module.name}")


def marked(function):
    """In the function, and in the helpers of its module that it names."""
    helpers = (function.__globals__.get(name) for name in function.__code__.co_names)
    own = [it for it in helpers if inspect.isfunction(it) and it.__module__ == function.__module__]
    for each in (function, *own):
        lines, first = inspect.getsourcelines(each)
        for number, line in enumerate(lines, first):
            if (mark := re.search(r"# ([a-z-]+)$", line)) and mark[1] in CHECKS:
                yield mark[1], number


@pytest.mark.parametrize(
    ("function", "args"),
    cases.CASES,
    ids=[f"{it.__module__.rpartition('.')[2]}.{it.__name__}" for it, _ in cases.CASES],
)
def test_it_has_its_findings_and_no_other(function, args):
    findings = jaxpr_tui.trace(function, *args).check()
    found = {(it.check, int(it.source.rpartition(":")[2])) for it in findings}
    assert found == set(marked(function)), str(findings)
    whys = [it["why"] for it in findings.skipped if "callback" not in it["why"]]
    assert not [why for why in whys if "error" in why or "cannot" in why]
