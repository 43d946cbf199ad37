"""The peer for scrolling: Textual's own Tree with a side pane that follows the cursor."""

import sys

from rich.text import Text
from textual.app import App
from textual.containers import Horizontal
from textual.widgets import Static, Tree


def row(index):
    return Text.assemble(
        (f"v{index}", "white"), (":f32[128]", "cyan"), " = ", ("mul", "blue"), f" v{index - 1} 2.0"
    )


class StockTree(App):
    CSS = "Tree { width: 2fr; } Static { width: 1fr; }"

    def compose(self):
        tree = Tree("ready")
        tree.root.expand()
        for index in range(int(sys.argv[1])):
            tree.root.add_leaf(row(index))
        yield Horizontal(tree, Static())

    def on_tree_node_highlighted(self, event):
        self.query_one(Static).update(event.node.label)


if __name__ == "__main__":
    StockTree().run()
