"""Draw the pictures of the docs from the running app: python -m scripts.pictures

With a directory, draw every slide of the tour there instead, to look them over.
It needs the DejaVu Sans Mono font.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from jaxpr_tui.loading import last_trace
from tests.terminal import COMMAND, Terminal

os.environ[last_trace.SWITCH] = "1"
ROOT = Path(__file__).resolve().parent.parent
CELL_WIDTH, CELL_HEIGHT = 9, 18
FONTS = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", 15) for face in ("", "-Bold")]


def picture(terminal):
    screen = terminal.screen
    image = Image.new("RGB", (screen.columns * CELL_WIDTH, screen.lines * CELL_HEIGHT))
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            colours = colour(cell.fg, "white"), colour(cell.bg, "black")
            ink, paper = reversed(colours) if cell.reverse else colours
            x, y = column * CELL_WIDTH, row * CELL_HEIGHT
            draw.rectangle((x, y, x + CELL_WIDTH, y + CELL_HEIGHT), paper)
            draw.text((x, y), cell.data, ink, FONTS[cell.bold])
            for drop in [16] * cell.underscore + [9] * cell.strikethrough:
                draw.line((x, y + drop, x + CELL_WIDTH, y + drop), ink)
    return image


def colour(name, default):
    return f"#{name}" if re.fullmatch("[0-9a-f]{6}", name) else default


def screenshot():
    command = [*COMMAND, "demos/transformer.py:train_step"]
    with Terminal(command, 132, 34, ROOT) as terminal:
        terminal.wait_for(" · JAX ")
        terminal.press("l", "2", "j", "l", "2", "j", "l", "3", "j", "l", "w")
        picture(terminal).save(ROOT / "docs" / "screenshot.png", optimize=True)


def nan():
    command = [*COMMAND, "demos/nan.py:entropy", "-t", "grad", "--keys", "!"]
    with Terminal(command, 132, 22, ROOT) as terminal:
        terminal.wait_for("starts here")
        terminal.settle(0.5)
        picture(terminal).save(ROOT / "docs" / "nan.png", optimize=True)


def first_bug():
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(ROOT / "demos" / "stuck.py", Path(directory, "train.py"))
        command = [*COMMAND, "run", "--stop-at-nan", "train.py"]
        with Terminal(command, 132, 26, directory) as terminal:
            terminal.wait_for("starts here")
            terminal.settle(1.0)
            picture(terminal).save(ROOT / "docs" / "first-bug.png", optimize=True)


def animation():
    frames = []
    scenes = {
        "scan": ["u", "d", "o", "j", "enter"],
        "dce": ["D", "D"],
        "tracers": ["t", "t", "x", "jit,grad,sum,vmap", "enter", "t"],
    }
    for demo, keys in scenes.items():
        with Terminal([*COMMAND, "demo", demo, "--show-keys"], 100, 28, ROOT) as terminal:
            terminal.wait_for("equation")
            terminal.settle(3.0)
            frames.append(picture(terminal))
            for key in keys:
                terminal.press(key, quiet=0.8)
                frames.append(picture(terminal))
    first, *rest = (frame.quantize(64) for frame in frames)
    path = ROOT / "docs" / "demo.gif"
    first.save(path, save_all=True, append_images=rest, duration=1500, loop=0, optimize=True)


def slides(directory):
    directory.mkdir(parents=True, exist_ok=True)
    for theme in ("dark", "light"):
        with Terminal([*COMMAND, "demo", "tour", "--theme", theme]) as terminal:
            terminal.wait_for("1 / ")
            for number in range(1, int(re.search(r"1 / (\d+)", terminal.text)[1]) + 1):
                for size in ((80, 24), (120, 36)):
                    terminal.resize(*size)
                    terminal.settle(0.5)
                    while re.search(r" \d+ s *$| \d+ s ·|Lowering…", terminal.text, re.MULTILINE):
                        terminal.settle(0.5)
                    picture(terminal).save(directory / f"{theme}-{size[0]}-{number:02}.png")
                terminal.press("]")


if __name__ == "__main__":
    if sys.argv[1:]:
        slides(Path(sys.argv[1]))
    else:
        screenshot()
        nan()
        first_bug()
        animation()
