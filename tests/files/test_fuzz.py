"""A damaged file opens as a valid program, or gets our own refusal."""

import contextlib
import os
import random
import re

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.program import attachments, validation
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Recording
from jaxpr_tui.program.sharing import shareable
from tests.files import profiles
from tests.files.reading import recording_of
from tests.helpers import ROOT, Driver, f32, report_text
from tests.programs import zoo

ROUNDS = int(os.environ.get("JAXPR_TUI_FUZZ_ROUNDS", 250))
ODD = [
    "",
    "\n",
    "-1",
    "9" * 30,
    "9" * 5000,
    "()",
    "[",
    "]",
    "}",
    "_",
    "\x1b[2J",
    "\0",
    "٣",
    "²",
    "%",
]


def loop(x):
    def body(carry, row):
        return jax.lax.cond(row[0] > 0, jnp.sin, jnp.sort, carry @ x), None

    return jax.lax.scan(body, x, x)[0].sum()


def printed():
    for case in zoo.CASES.values():
        with contextlib.suppress(Exception):  # An older JAX lacks a part of the zoo.
            function, args = case()
            jaxpr = jax.make_jaxpr(function)(*args)
            texts = str(jaxpr), jaxpr.pretty_print(source_info=True, name_stack=True)
            yield from (re.sub(" +#", " #", it) for it in texts if len(texts[0]) < 4000)


def hlo():
    lowered = jax.jit(loop).lower(f32(4, 4))
    like_a_tpu = ROOT / "tests" / "features" / "compiler" / "like_a_tpu.hlo"
    return lowered.as_text("hlo"), lowered.compile().as_text(), like_a_tpu.read_text()


def profile():
    (module,) = jax.jit(loop).lower(f32(4, 4)).compile().runtime_executable().hlo_modules()
    names = re.findall(r"%(\S+) = ", module.to_string())[-9:]
    stats = ({"hlo_op": it, "hlo_module": "jit_loop", "program_id": 1} for it in names)
    events = [profiles.Event("kernel", k, 2, it) for k, it in enumerate(stats)]
    tpu = [profiles.Event("%a = f32[] add(%b)", 0, 1, {}, {"source": "a.py:1"})]
    modules = profiles.modules_plane({"jit_loop(1)": module.as_serialized_hlo_module_proto()})
    yield profiles.space(profiles.plane("/device:GPU:0", {"Stream": events}), modules)
    yield profiles.space(profiles.plane("/device:TPU:0", {"XLA Ops": tpu}))


def damaged(sample, choose):
    if isinstance(sample, bytes):
        data = bytearray(sample)
        for _ in range(choose.randint(1, 3)):
            data[choose.randrange(len(data))] = choose.choice([0, 1, 2, 127, choose.randrange(256)])
        return bytes(data)
    parts = re.split(r"(\n)" if choose.random() < 0.3 else r"(\w+|\W)", sample)
    parts = list(filter(None, parts))
    for _ in range(choose.randint(1, 3)):
        place = choose.randrange(len(parts))
        numbers = [k for k, it in enumerate(parts) if it.isdigit()]
        if numbers and choose.random() < 0.3:
            parts[choose.choice(numbers)] = choose.choice(["0", "1", "7", *ODD[2:5]])
        else:
            parts[place] = choose.choice([choose.choice(ODD), choose.choice(parts)])
    return "".join(parts[: choose.choice([None, None, None, place])])


@pytest.mark.parametrize("samples", [printed, hlo, profile])
def test_whatever_opens_can_be_shown_and_saved(samples):
    samples, opened = list(samples()), 0
    for seed in range(ROUNDS):
        choose = random.Random(seed)
        try:
            programs = recording_of(damaged(choose.choice(samples), choose)).programs
        except UserError:
            continue
        opened += 1
        for program in programs[:2]:
            for each in (program, *shareable(Recording((program,)), False).programs):
                validation.validate(each)
                attachments.validate(each)
            lens = Lens.of(program, attachments=attachments.records(program))
            for kind, report in REPORTS.items():
                if not report.needs or report.needs in lens.attachments:
                    with contextlib.suppress(UserError):
                        assert "\x1b" not in report_text(kind, lens), seed
            assert "\x1b" not in Driver.of(program, size=(80, 24)).press("j w s D G").text, seed
    assert ROUNDS / 10 < opened < ROUNDS
