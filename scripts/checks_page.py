"""Write docs/checks.md from the checks' own files: python -m scripts.checks_page"""

import re
from pathlib import Path

from jaxpr_tui import features
from jaxpr_tui.analysis.checks.checking import all_checks
from jaxpr_tui.render import finding_text

PAGE = Path(__file__).resolve().parent.parent / "docs" / "checks.md"
HEAD = """\
# The checks

[Finding silent bugs](finding-bugs.md) says how to run them, and `check --explain NAME` prints one.
This page is written by `python -m scripts.checks_page`.

| Check | Kind | From | Finds |
|---|---|---|---|"""


def plain(text):
    return re.sub(r"([*\[\]<])", r"\\\1", text)


def page():
    features.install()
    checks, lines = all_checks().items(), [HEAD]
    for name, check in checks:
        needs = finding_text.needs_text(check)
        lines.append(f"| [{name}](#{name}) | {check.kind} | {needs} | {plain(check.finds)} |")
    for name, check in checks:
        lines += ["", f"## {name}", "", plain(f"{check.finds} {check.explanation}"), ""]
        lines += ["```py", finding_text.example(check.wrong), "```", "", plain(check.remedy), ""]
        lines += ["```py", finding_text.example(check.right), "```"]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
