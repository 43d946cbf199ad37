"""Write docs/keys.md from the command table: python -m scripts.keys_page"""

from pathlib import Path

from jaxpr_tui import features
from jaxpr_tui.render.legend import marks
from jaxpr_tui.view.input.commands import sections

PAGE = Path(__file__).resolve().parent.parent / "docs" / "keys.md"
START = """\
# Keys

<!-- Written by scripts/keys_page.py. -->

`?` shows this list, and `:` finds a command by name. A command about a variable takes the selected
one, or else the first on the cursor's row. The mouse selects a row or a variable, folds and
scrolls.

A prompt opens with its old text selected: typing replaces it, and an arrow key or Backspace starts
editing it. `ctrl+u` and `ctrl+w` erase, Tab completes a transform, and Esc cancels.
"""


def page():
    features.install()
    lines = [START]
    for section, commands in sections().items():
        lines += [f"## {section}", "", "| Keys | Action |", "|---|---|"]
        for command in commands:
            keys = " ".join(f"`{key}`" for key in command.key_labels)
            lines.append(f"| {keys} | {command.help} |")
        lines.append("")
    lines += ["## Marks", "", "| Mark | Meaning |", "|---|---|"]
    lines += [f"| `{mark.text}` | {meaning} |" for mark, meaning in marks()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
