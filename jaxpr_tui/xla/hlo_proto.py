"""An `HloProto` as the text that XLA would print, with the attributes that we read.

A profile holds its modules in this form. As text they take the same way as a dump.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterable, Iterator

from jaxpr_tui.xla.wire import Damaged, Message

_DTYPES = dict(
    enumerate(
        """invalid pred s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 tuple opaque c64 bf16 token c128
        f8e5m2 f8e4m3fn s4 u4 f8e4m3b11fnuz f8e5m2fnuz f8e4m3fnuz s2 u2 f8e4m3 f8e3m4 s1 u1
        f4e2m1fn f8e8m0fnu buffer f6e3m2fn f6e2m3fn""".split()  # noqa: SIM905
    )
)
_TUPLE = 13
_DEEPEST_TUPLE = 30
_KEYS_OF_CALLEES = {
    "while": ("body", "condition"),
    "select-and-scatter": ("select", "scatter"),
    "fusion": ("calls",),
    **dict.fromkeys(("async-start", "async-update", "async-done"), ("calls",)),
}
_TEXTS = {"kind": 11, "direction": 63}  # Of an instruction, like the numbers of the next two.
_FLAGS = {"is_host_transfer": 47, "custom_call_has_side_effect": 65}
_DOT = ("lhs_contracting_dims", "rhs_contracting_dims", "lhs_batch_dims", "rhs_batch_dims")


def text_of(proto: bytes) -> str:
    module = Message(proto).message(1)
    computations = module.messages(3)
    if not computations:
        raise Damaged("a module has no computation")
    names = {it.number(5): it.text(1) for it in computations}
    orders = {it.number(1): it.message(2).numbers(1) for it in module.message(7).messages(1)}
    payloads = module.all_data(22)
    lines = [_header(module), *_tables(module.message(17))]
    for computation in computations:
        number = computation.number(5)
        entry = "ENTRY " if number == module.number(6) else ""
        lines.append(f"{entry}%{names[number]} {{")
        lines += _instructions(computation, orders.get(number), names, payloads)
        lines.append("}")
    return "\n".join(line.replace("\n", " ") for line in lines)


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _header(module: Message) -> str:
    parts = [f"HloModule {module.text(1)}", *(["is_scheduled=true"] if module.has(7) else [])]
    aliases = [
        f"{{{_listed(it.numbers(1))}}}: ({it.number(2)}, {{{_listed(it.numbers(3))}}})"
        for it in module.message(8).messages(1)
    ]
    donors = [f"({it.number(1)}, {{}})" for it in module.message(18).messages(1)]
    for key, entries in (("input_output_alias", aliases), ("buffer_donor", donors)):
        parts += [f"{key}={{ {', '.join(entries)} }}"] if entries else []
    return ", ".join(parts)


def _tables(index: Message) -> Iterator[str]:
    for title, field in (("FileNames", 1), ("FunctionNames", 2)):
        yield title
        for number, name in enumerate(index.all_data(field), 1):
            yield f"{number} {_quoted(name.decode(errors='replace'))}"
    yield "FileLocations"
    keys = ("file_name_id", "function_name_id", "line", "column", "end_line", "end_column")
    for number, it in enumerate(index.messages(3), 1):
        yield f"{number} {{{' '.join(f'{key}={it.number(k)}' for k, key in enumerate(keys, 1))}}}"
    yield "StackFrames"
    for number, it in enumerate(index.messages(4), 1):
        yield f"{number} {{file_location_id={it.number(1)} parent_frame_id={it.number(2) + 1}}}"


def _instructions(
    computation: Message, order: list[int] | None, callees: dict[int, str], payloads: list[bytes]
) -> Iterator[str]:
    # An id may have that of its computation in its upper half, and a reference to it need not.
    local = (1 << 32) - 1
    by_id = {it.number(35) & local: it for it in computation.messages(2)}
    known_shapes: dict[bytes, str] = {}
    try:
        for number in order or by_id:
            it = by_id[number & local]
            if (shape := it.data(3)) not in known_shapes:
                known_shapes[shape] = _shape(Message(shape))
            operands = ", ".join(f"%{by_id[other & local].text(1)}" for other in it.numbers(36))
            if (opcode := it.text(2)) == "parameter":
                operands = str(it.number(9))
            elif opcode == "constant":
                operands = _literal(it.message(8)) if "[]" in known_shapes[shape] else "{...}"
            root = "ROOT " if number & local == computation.number(6) & local else ""
            attributes = [
                *_attributes(it, opcode),
                *_callees(opcode, [f"%{callees[other]}" for other in it.numbers(38)]),
                *_metadata(it.message(7)),
                *_backend_config(it, payloads),
            ]
            start = f"  {root}%{it.text(1)} = {known_shapes[shape]} {opcode}({operands})"
            yield ", ".join([start, *attributes])
    except KeyError:
        raise Damaged("an instruction refers to what its module does not have") from None


def _shape(shape: Message, depth: int = 0) -> str:
    if depth > _DEEPEST_TUPLE:
        raise Damaged("tuples nest too deeply")
    if shape.number(2) == _TUPLE:
        return f"({', '.join(_shape(it, depth + 1) for it in shape.messages(4))})"
    layout = shape.message(5)
    tiles = "".join(f"({_listed(tile.numbers(1))})" for tile in layout.messages(6))
    settings = (tiles and f"T{tiles}") + "".join(
        f"{letter}({layout.number(field)})"
        for letter, field in (("E", 7), ("S", 8))
        if layout.number(field)
    )
    order = _listed(layout.numbers(1)) + (settings and f":{settings}")
    array = f"{_DTYPES.get(shape.number(2), 'unknown')}[{_listed(shape.numbers(3))}]"
    return f"{array}{{{order}}}" if order else array


def _literal(literal: Message) -> str:
    """Of a scalar, for the dtypes that count loops and for f32."""
    for field in (4, 5, 6, 7):
        for number in literal.numbers(field)[:1]:
            return str(number - (1 << 64) if number >> 63 and field < 6 else number)
    if len(literal.data(8)) == 4:
        return f"{struct.unpack('<f', literal.data(8))[0]:.9g}"
    return "{...}"


def _attributes(it: Message, opcode: str) -> Iterator[str]:
    yield from (f"{key}={it.text(field)}" for key, field in _TEXTS.items() if it.has(field))
    yield from (f"{key}=true" for key, field in _FLAGS.items() if it.number(field))
    if opcode == "get-tuple-element":
        yield f"index={it.number(13)}"
    if it.has(14):
        yield f"dimensions={{{_listed(it.numbers(14))}}}"
    if it.number(26):
        yield f"channel_id={it.number(26)}"
    if it.has(28):
        yield f"custom_call_target={_quoted(it.text(28))}"
    if opcode == "dot":
        axes = ((key, it.message(30).numbers(field)) for field, key in enumerate(_DOT, 1))
        yield from (f"{key}={{{_listed(numbers)}}}" for key, numbers in axes if numbers)
    if groups := [*it.messages(49), *it.message(87).messages(1)]:
        listed = (f"{{{_listed(group.numbers(1))}}}" for group in groups)
        yield f"replica_groups={{{','.join(listed)}}}"
    elif it.has(92):
        count, size = it.message(92).number(1), it.message(92).number(2)
        yield f"replica_groups=[{count},{size}]<=[{_listed(it.message(92).numbers(3))}]"
    elif it.has(93):
        mesh = [(axis.text(1), axis.number(2)) for axis in it.message(93).message(1).messages(1)]
        used = {axis.number(1) for axis in it.message(93).messages(2)}
        sizes = ",".join(f"'{name}'={size}" for name, size in mesh)
        names = ",".join(f"'{name}'" for k, (name, _) in enumerate(mesh) if k in used)
        yield f"replica_groups=mesh[{sizes}] {{{names}}}"
    entries = (entry for entry in it.message(68).messages(1) if entry.text(1) == "chain_id")
    yield from (f"frontend_attributes={{chain_id={_quoted(entry.text(2))}}}" for entry in entries)


def _callees(opcode: str, names: list[str]) -> list[str]:
    keys = _KEYS_OF_CALLEES.get(opcode, ("to_apply",))
    if opcode == "conditional" or len(names) > len(keys):
        key = "branch_computations" if opcode == "conditional" else "called_computations"
        return [f"{key}={{{', '.join(names)}}}"]
    return [f"{key}={name}" for key, name in zip(keys, names, strict=False)]


def _metadata(metadata: Message) -> list[str]:
    parts = [f"op_name={_quoted(metadata.text(2))}"] if metadata.has(2) else []
    if metadata.has(3):
        parts.append(f"source_file={_quoted(metadata.text(3))} source_line={metadata.number(4)}")
    if metadata.has(15):
        parts.append(f"stack_frame_id={metadata.number(15)}")
    return [f"metadata={{{' '.join(parts)}}}"] if parts else []


def _backend_config(it: Message, payloads: list[bytes]) -> list[str]:
    data, payload = it.data(43), it.message(99)
    if payload.has(2):
        data = b"".join(payloads[payload.number(2) :][:1])
    text = (data or payload.data(1)).decode(errors="replace")
    return [f"backend_config={text}"] if text.startswith("{") and text.endswith("}") else []
