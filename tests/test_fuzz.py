"""Any input gives a result or our own error. For a long run: --hypothesis-profile thorough"""

import contextlib
import json
import types

from hypothesis import given
from hypothesis import strategies as st

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli import parse
from jaxpr_tui.cli.reading.parser import HelpOrVersion
from jaxpr_tui.cli.talks import read_slide
from jaxpr_tui.control.talk import Talk
from jaxpr_tui.loading import deck
from jaxpr_tui.program import snapshot, transforms
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.tracing.target.expressions import Evaluator
from jaxpr_tui.view.input import keys
from tests.helpers import Driver, as_data
from tests.test_snapshots import FIXTURE, members, repacked

our_error = contextlib.suppress(UserError)
PROGRAM = snapshot.read(str(FIXTURE)).programs[0]
MEMBERS = members(FIXTURE)


def soup(words):
    """Pieces of the grammar, with punctuation and any characters between them."""
    pieces = st.sampled_from([*words.split(), *" ,:=()[]{}<>*-'\"\\.0\n"]) | st.characters()
    return st.lists(pieces, max_size=12).map("".join)


@given(
    soup("f32[ bf16 key key<fry> ~ 3 n= batch ShapedArray( static( i4 -1 99999999999999999999 ] ]")
)
def test_arguments(text):
    with our_error:
        name, _ = Evaluator(types.ModuleType("empty")).argument(text)
        assert name is None or name in text


@given(soup("jit vmap grad jax. in_axes= None f sum"))
def test_transforms(text):
    with our_error:
        assert all(step.name in transforms.NAMES for step in transforms.parse(text))


@given(soup("prim: dtype: shape: file: scope: bytes dead f32 MB 12 a.py sin ²"))
def test_queries(text):
    lens = Lens.of(PROGRAM)
    with our_error:
        assert filtered(lens, text).count() <= lens.count()


@given(soup("j text: enter ctrl+ 42G slash f space"))
def test_keys(text):
    with our_error:
        pressed = keys.parse(text)
        assert all(key.isprintable() and key != " " for key in pressed)


@given(
    st.lists(
        soup("run diff demo m:f -t -m -o --keys --filter --axis --stop-at --devices -h --"),
        max_size=5,
    )
)
def test_command_lines(words):
    with our_error, contextlib.suppress(HelpOrVersion):
        assert parse(words).job or words[0] in ("demo", "present")


@given(st.lists(soup("## ``` ~~~ jaxpr-tui m:f --keys --- > `x` ** run -h"), max_size=8))
def test_decks(lines):
    slides = deck.parse("\n".join(["## a", "```jaxpr-tui", *lines]))
    for controller in Talk(slides, ".", read_slide).controllers:
        assert Driver(controller.session, (40, 12)).lines
    assert slides


def opens_or_is_refused(path):
    with our_error:
        for program in snapshot.read(str(path)).programs:
            driver = Driver.of(program).press("c E G w o s escape D m t L tab j enter L")
            for kind in REPORTS:
                driver.show_report(kind)
                assert kind in driver.text
            assert as_data(program, dce=True)["name"] == program.name


@given(st.data())
def test_damaged_bytes(tmp_path_factory, data):
    contents, path = (
        bytearray(FIXTURE.read_bytes()),
        tmp_path_factory.getbasetemp() / "bytes.jaxprz",
    )
    contents[data.draw(st.integers(0, len(contents) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(contents)
    opens_or_is_refused(path)


@given(st.randoms(use_true_random=False), st.sampled_from([-2, -1, 0, 1, 2, 5, 2**31 - 1]))
def test_altered_columns(tmp_path_factory, choose, number):
    columns = bytearray(MEMBERS["columns.bin"])
    start = 4 * choose.randrange(len(columns) // 4)
    columns[start : start + 4] = number.to_bytes(4, "little", signed=True)
    path = tmp_path_factory.getbasetemp() / "columns.jaxprz"
    opens_or_is_refused(repacked(path, MEMBERS | {"columns.bin": bytes(columns)}))


def places(node):
    for key in (
        node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from places(node[key])


@given(
    st.integers(0, 10**6),
    st.sampled_from([-1, 0, 1, 2, 7, 10**40, None, "", "\0\n\ud800", [], True, "loop"]),
)
def test_altered_records(tmp_path_factory, position, value):
    document = json.loads(MEMBERS["recording.json"])
    candidates = list(places(document))
    node, key = candidates[position * 7919 % len(candidates)]
    node[key] = value
    path = tmp_path_factory.getbasetemp() / "records.jaxprz"
    opens_or_is_refused(repacked(path, MEMBERS | {"recording.json": json.dumps(document)}))
