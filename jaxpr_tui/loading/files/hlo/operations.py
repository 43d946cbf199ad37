"""An instruction of HLO as an operation, whose calls are the computations that it holds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from jaxpr_tui.program import summaries, wiring
from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import Aval, Body, Call, Operation, Param
from jaxpr_tui.program.source_text import digest
from jaxpr_tui.xla import shapes, trip_counts
from jaxpr_tui.xla.hlo_text import Computation, Instruction, Module

_LAYOUT = re.compile(r"(?<=\])\{[^{}]*\}|/\*index=\d+\*/")
_INLINE = ("custom_call_target", "index", "dimensions", "direction", "to_apply")
_SHORTER = {"dimensions": "dims"}
_UNCOUNTED = {"custom-call", "ragged-dot", "scaled-dot", "fft", "cholesky", "triangular-solve"}
_STRING = re.compile(r'"((?:\\.|[^"\\])*+)"')
_OF_XLA = ("custom_call_target", "sharding")
_LONGEST_TYPE, _MOST_AXES = 200, 64
LITERAL = "literal"


def aval_of(shape: str) -> Aval:
    arrays, text = shapes.arrays_in(shape), _LAYOUT.sub("", shape)
    nbytes = sum(array.size for array in arrays)
    if shape.startswith("(") or len(arrays) != 1 or len(arrays[0].shape) > _MOST_AXES:
        if len(text) > _LONGEST_TYPE:
            text = f"({len(shapes.elements_of(shape)):,} elements, {digest(text)[:6]})"
        return Aval(text, nbytes=nbytes)
    array = arrays[0]
    return Aval(text, False, array.dtype, array.shape, nbytes, on_host=array.space == shapes.HOST)


def operation_of(
    instruction: Instruction,
    around: Computation,
    module: Module,
    bodies: Mapping[str, tuple[int, Body]],
    operands: int,
) -> Operation:
    """`bodies` has each computation that it holds, with its number."""
    texts = dict(_attributes(instruction, module))
    params = tuple(_param(key, text) for key, text in texts.items())
    calls = _calls(instruction, around, module, bodies, operands) if instruction.held else ()
    operation = Operation(instruction.opcode, _summary(instruction, texts), params, calls=calls)
    if instruction.opcode == "dot" and operands:
        summed = shapes.numbers_in(texts.get("lhs_contracting_dims", ""))
        return operation._replace(contraction=(0, tuple(summed)))
    if instruction.opcode == "convolution":
        kernel = re.search(r"_(\w+)->", texts.get("dim_labels", ""))
        # A TPU also writes a batched product so, with a window that mostly meets padding.
        if kernel and operands > 1 and "lhs_dilate" not in texts.get("window", ""):
            summed = [axis for axis, letter in enumerate(kernel[1]) if letter != "o"]
            return operation._replace(contraction=(1, tuple(summed)))
    is_hidden = any(call.kind == "unlinked" for call in calls)
    if is_hidden or instruction.opcode in (*_UNCOUNTED, "convolution"):
        return operation._replace(arithmetic="uncounted")
    return operation


def _attributes(instruction: Instruction, module: Module) -> Iterator[tuple[str, str]]:
    """XLA numbers its computations and channels anew in each compile, so those are left out."""
    inside, rest = instruction.parts()
    if instruction.opcode == "constant":
        yield LITERAL, inside
    held = {key for key, _ in instruction.held}
    for attribute in shapes.split(rest) if rest else ():
        key, _, text = attribute.partition("=")
        if key in held or key in ("channel_id", "control-predecessors") or not text:
            continue
        combiner = module.computations.get(text.removeprefix("%"))
        if combiner and combiner.root and key in ("to_apply", "select", "scatter"):
            text = combiner.instructions[combiner.root].opcode
        yield key, text


def _param(key: str, text: str) -> Param:
    """XLA's own settings are plain words, and a user's string can be anything."""
    whole, text = digest(text) if len(text) > MAX_PARAM_TEXT else "", text[:MAX_PARAM_TEXT]
    strings = [] if key in _OF_XLA else _STRING.findall(text)
    free = [it for it in strings if not re.fullmatch(r"\w{0,40}", it)]
    return Param(key, text, digest=whole, strings=tuple([text] if key == LITERAL else free))


def _summary(instruction: Instruction, texts: Mapping[str, str]) -> str:
    words = [texts[LITERAL]] if LITERAL in texts else []
    if instruction.opcode == "fusion":
        made_of = instruction.op_name.rpartition("/")[2].partition("[")[0]
        words += filter(None, [texts.get("kind", "").removeprefix("k").lower(), made_of])
    for key in filter(texts.__contains__, _INLINE):
        text = texts[key].strip('"')
        is_bare = key in ("custom_call_target", "direction", "to_apply")
        words += [] if text == "{}" else [text if is_bare else f"{_SHORTER.get(key, key)}={text}"]
    return " ".join(words)[: summaries.LONGEST]


def _calls(
    instruction: Instruction,
    around: Computation,
    module: Module,
    bodies: Mapping[str, tuple[int, Body]],
    operands: int,
) -> tuple[Call, ...]:
    held, outer = list(instruction.held), wiring.Outer(operands, 1)
    if instruction.opcode == "while":
        held.sort(key=lambda it: it[0] != "condition")
    inners = [_inner(bodies[name][1]) for _, name in held]
    try:
        calls = _wired(instruction, [key for key, _ in held], outer, inners)
    except ValueError:  # Its operands are not as many as the parameters.
        calls = []
    pairs = zip(calls, inners, strict=False)
    if len(calls) != len(held) or not all(wiring.fits(it, outer, inner) for it, inner in pairs):
        calls = [Call("", -1, "unlinked")] * len(held)
    elif instruction.opcode == "while":
        calls[1] = calls[1]._replace(trips=trip_counts.trip_count(module, around, instruction))
    return tuple(
        call._replace(body=bodies[name][0], label=call.label or name)
        for call, (_, name) in zip(calls, held, strict=True)
    )


def _inner(body: Body) -> wiring.Inner:
    return wiring.Inner(0, len(body.input_names), len(body.outputs))


def _wired(
    instruction: Instruction, keys: list[str], outer: wiring.Outer, inners: list[wiring.Inner]
) -> list[Call]:
    if instruction.opcode == "while" and keys == ["condition", "body"]:
        return wiring.while_loop(outer, inners[0], inners[1], 0, 0)
    if instruction.opcode == "conditional" and outer.operands == len(inners) + 1:
        own = {"true_computation": 1, "false_computation": 2}
        return [
            Call(f"branch {k}", -1, "branch", inner.feeds([own.get(key, k + 1)]), outer.yields)
            for k, (key, inner) in enumerate(zip(keys, inners, strict=True))
        ]
    is_plain = instruction.base in ("fusion", "call", "async") and len(inners) == 1
    return [wiring.plain(outer, inners[0], "", 1)] if is_plain else []
