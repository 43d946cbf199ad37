"""The records that make up a traced program.

Records refer to each other by position in the tables of their `Program`. What exists once per
equation or value is stored in columns, which keeps a million equations small and quick to load.
These fields are the snapshot format. A new field needs a default, which older files then get;
any other change needs a new version (see docs/formats.md).
"""

from __future__ import annotations

import math
import typing
from array import array
from collections.abc import Iterable
from typing import NamedTuple

if typing.TYPE_CHECKING:
    Column = array[int]
else:
    Column = array  # Not subscriptable before Python 3.12.


def column(items: Iterable[int] = ()) -> Column:
    return array("i", items)


_NONE = column()
UNKNOWN = "‹unknown"  # How the text of anything that could not be described begins.
WITHHELD = "‹withheld›"  # In a saved or shared file, in place of what must not be passed on.


class Mesh(NamedTuple):
    """The named axes of a grid of devices."""

    axes: tuple[tuple[str, int], ...]  # Each name with its size, in the mesh's order.
    explicit: tuple[str, ...] = ()  # The axes along which an aval tells how it is split.
    manual: tuple[str, ...] = ()  # The axes along which an aval is that of one shard.

    def size_along(self, names: Iterable[str]) -> int:
        sizes = dict(self.axes)
        return math.prod(sizes.get(name, 1) for name in names)

    @property
    def size(self) -> int:
        return math.prod(size for _, size in self.axes)

    @property
    def text(self) -> str:
        sizes = ", ".join(f"{name}={size}" for name, size in self.axes)
        return f"mesh({sizes})"


class Sharding(NamedTuple):
    """Where an array lies: how it is split over a mesh, and in which kind of memory."""

    mesh: Mesh | None = None  # None if only the memory is out of the ordinary.
    # For each leading dimension, the mesh axes that split it. None leaves the choice to XLA.
    spec: tuple[tuple[str, ...] | None, ...] = ()
    unreduced: tuple[str, ...] = ()  # Mesh axes, sorted.
    reduced: tuple[str, ...] = ()  # Likewise.
    unreduced_kind: str = ""  # The reduction that is still to come, if this JAX names one.
    memory_kind: str = ""  # Empty for the device's usual memory.
    # JAX's text for the spec, where the fields cannot give it: any object can name an axis.
    verbatim_spec: str = ""
    unknown: str = ""  # Set if it could not be described, to what is shown in its place.

    @property
    def on_host(self) -> bool:
        return self.memory_kind.endswith("_host")

    @property
    def has_stray_axis(self) -> bool:
        """Whether the spec names an axis that the mesh lacks, which no valid record does."""
        used = {axis for axes in self.spec for axis in axes or ()}
        used.update(self.unreduced, self.reduced)
        return not used <= dict(self.mesh.axes if self.mesh else ()).keys()

    @property
    def text(self) -> str:
        if self.unknown:
            return self.unknown
        parts = []
        if self.mesh is not None:
            parts.append(f"{self.spec_text} on {self.mesh.text}")
        if self.memory_kind:
            parts.append(f"in {self.memory_kind}")
        return " ".join(parts)

    @property
    def parts(self) -> int:
        """Into how many its spec splits an array."""
        used = (axis for axes in self.spec for axis in axes or ())
        return self.mesh.size_along(used) if self.mesh else 1

    @property
    def description(self) -> str:
        """Inside a `shard_map`, the spec of a shard would read as that of a replicated array."""
        if self.mesh is None or not self.mesh.manual or self.unknown:
            return self.text
        shard = f"one shard of {self.mesh.size_along(self.mesh.manual)}"
        if len(self.mesh.manual) == len(self.mesh.axes) and not self.memory_kind:
            return f"{shard} on {self.mesh.text}"
        return f"{shard} along {', '.join(self.mesh.manual)}, and {self.text}"

    @property
    def spec_text(self) -> str:
        if self.verbatim_spec:
            return self.verbatim_spec
        parts = [_partition_text(axes) for axes in self.spec]
        for keyword, axes in (("unreduced", self.unreduced), ("reduced", self.reduced)):
            if axes:
                parts.append(f"{keyword}={{{', '.join(map(repr, axes))}}}")
        if self.unreduced_kind:
            parts.append(f"unreduced_kind={self.unreduced_kind}")
        return f"P({', '.join(parts)})"


def _partition_text(axes: tuple[str, ...] | None) -> str:
    if axes is None:
        return "UNCONSTRAINED"
    if not axes:
        return "None"
    return repr(axes[0]) if len(axes) == 1 else repr(axes)


class Aval(NamedTuple):
    """An abstract value. Whatever its type does not define is None."""

    text: str
    weak: bool = False
    dtype: str | None = None
    shape: tuple[int | str, ...] | None = None
    nbytes: int | None = None
    sharding: str = ""  # Only in an old file. Reading makes a `placement` of it.
    is_ref: bool = False
    on_host: bool = False
    placement: Sharding | None = None  # None without a mesh, in the device's usual memory.

    @property
    def placement_text(self) -> str:
        return self.placement.text if self.placement else ""

    @property
    def marked(self) -> str:
        return f"~{self.text}" if self.weak else self.text


class Literal(NamedTuple):
    """A constant that stands in an equation in place of a variable."""

    text: str
    aval: int
    contents: str | None = ""  # Every digit, where `text` has not. None for a large array.
    digest: str = ""  # Of its elements, where they are known and neither of the two has them.


class Param(NamedTuple):
    """`note` explains `text` or locates it in the source, and is no part of a comparison."""

    name: str
    text: str
    note: str = ""
    digest: str = ""  # Of the whole value. Empty when `text` says all that there is to it.
    unread: tuple[str, ...] = ()  # The parts of the value that neither of the two covers.
    strings: tuple[str, ...] = ()  # The free text in `text`, which may be anyone's. Never saved.


CallKind = typing.Literal[
    "call",  # Runs once.
    "branch",  # Runs if operand 0 selects it.
    "loop",  # Runs `trips` times, or while the sibling predicate holds.
    "predicate",
    "combiner",  # Works on single elements, so the results depend on every operand.
    "aside",  # Recorded, but computes no result: an index map, a transposed solve.
    "unlinked",  # How it relates to the operands and results is unknown.
]


class Call(NamedTuple):
    """A body as one equation holds it. A binder is a position among its consts and inputs."""

    label: str
    body: int
    kind: CallKind
    feeds: tuple[tuple[int, int], ...] = ()  # (operand, binder)
    yields: tuple[tuple[int, int], ...] = ()  # (output, result)
    carries: tuple[tuple[int, int, int], ...] = ()  # (sibling call, its output, binder)
    ref_results: tuple[tuple[int, int], ...] = ()  # (binder of a Ref, result it ends up as)
    roles: tuple[str, ...] = ()  # One per binder, or none at all.
    trips: int | None = 1
    shards: int | None = 1  # Copies of the body that run side by side, each on its own part.


class Operation(NamedTuple):
    """A primitive with its params, shared by all the equations that apply it."""

    primitive: str
    summary: str = ""  # The params that matter most, short enough for a row.
    params: tuple[Param, ...] = ()
    effects: tuple[str, ...] = ()
    writes: tuple[int, ...] = ()  # Operands that are Refs and are written.
    calls: tuple[Call, ...] = ()
    # For a product or a convolution: an operand, and its axes that each result element sums over.
    contraction: tuple[int, tuple[int, ...]] | None = None
    # For any other product, `flops` is its cost on the shapes that this operation was applied to.
    # An "uncounted" operation does arithmetic that its shapes do not tell.
    arithmetic: typing.Literal["", "product", "uncounted"] = ""
    flops: int | None = None
    context: tuple[Param, ...] = ()  # The settings of JAX that were in force, such as a mesh.


class SourceFile(NamedTuple):
    """A file that frames point into. Only the user's own files keep their `text`."""

    path: str
    library: bool
    digest: str  # Of the text that was traced. Empty if that text is not known.
    text: str | None = None
    is_excerpt: bool = False  # Whether all lines but those of the traced functions are blank.


class Frame(NamedTuple):
    """Lines count from 1. Columns count UTF-8 bytes from 0, as Python's do."""

    file: int
    function: str
    line: int
    column: int
    end_line: int
    end_column: int


class Stack(NamedTuple):
    """The frames outside JAX, innermost first, up to the enclosing body."""

    frames: tuple[int, ...] = ()
    api: str = ""  # The JAX function that the innermost frame called.
    names_dtype: bool = False  # Whether that call asks for a dtype. Known for conversions only.
    is_whole: bool = False  # Whether it goes on beyond the enclosing body, as those of HLO do.


class Scope(NamedTuple):
    """A name stack, relative to the enclosing body."""

    text: str = ""
    names: tuple[str, ...] = ()
    backward: bool = False
    jvp: bool = False  # Until JAX 0.7, the text tells this only if there are names.
    is_whole: bool = False  # Whether it begins at the top level, as those of HLO do.

    @property
    def is_forward(self) -> bool:
        """Whether it is differentiated, and no part of the backward pass."""
        return (self.jvp or "jvp(" in self.text) and not self.backward


class Layer(NamedTuple):
    """One tracer of a stack. `attribute` leads to it from the tracer around it."""

    type: str
    attribute: str
    aval: str
    transform: str
    detail: str


class Body(NamedTuple):
    """A jaxpr. Its values are numbered from 0: consts, then inputs, then results.

    An operand or output is a value's number, or `~n` for the program's literal `n`.
    Equation `e` reads `operands[operand_starts[e]:operand_starts[e + 1]]`; results likewise.
    """

    const_previews: tuple[str | None, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    names: tuple[str, ...]
    avals: Column
    tracers: Column
    operations: Column
    stacks: Column
    scopes: Column
    operand_starts: Column
    operands: Column
    result_starts: Column
    results: Column
    outputs: Column
    const_contents: tuple[str | None, ...] = ()  # Every digit of each small const.
    const_digests: tuple[str | None, ...] = ()  # Of the elements of each const that is known.
    # Each of the next three is empty if it would say nothing.
    const_names: tuple[str, ...] = ()  # The path by which the function reaches each.
    python_names: Column = _NONE  # For each value, an entry of the program's `python_names`.
    turns: Column = _NONE  # For each equation, the turn of the Python code that made it.
    differentiated: tuple[int, ...] = ()  # The values whose gradient was asked for.
    without_gradient: tuple[int, ...] = ()  # Those of them whose gradient is zero by structure.
    cuts: tuple[int, ...] = ()  # Results that have no tangent, though an operand has one.
    gradients: tuple[tuple[int, int], ...] = ()  # A differentiated value, and its gradient.

    @property
    def binder_count(self) -> int:
        return len(self.const_previews) + len(self.input_names)

    def operands_of(self, position: int) -> Column:
        return self.operands[self.operand_starts[position] : self.operand_starts[position + 1]]

    def results_of(self, position: int) -> Column:
        return self.results[self.result_starts[position] : self.result_starts[position + 1]]


class Edit(NamedTuple):
    """What DCE did to an equation that it kept."""

    equation: int
    operation: int
    dropped_operands: tuple[int, ...]
    dropped_results: tuple[int, ...]
    prunings: tuple[int | None, ...]  # One per call; None leaves that body as it is.


class Pruning(NamedTuple):
    """One result of DCE on one body."""

    body: int
    dead: Column
    dropped_binders: tuple[int, ...]
    dropped_outputs: tuple[int, ...]
    edits: tuple[Edit, ...]


class FailureFrame(NamedTuple):
    """A line of the user's code that has a part in a failure."""

    path: str
    line: int
    function: str
    code: str


class Modules(NamedTuple):
    """The source files of all that a process has imported. Never saved: see vocabulary.py."""

    own: tuple[str, ...]
    libraries: tuple[str, ...]


class Failure(NamedTuple):
    """Something that went wrong on the user's side. Frames run from outermost to innermost."""

    message: str
    hint: str = ""
    frames: tuple[FailureFrame, ...] = ()
    usage: bool = False
    private: tuple[str, ...] = ()  # Strings in its words that came from the user's variables.
    modules: Modules | None = None  # Set if it quotes an exception.

    @property
    def exit_code(self) -> int:
        return 2 if self.usage else 1


class Suspect(NamedTuple):
    """A row that has a part in a failure, and what to say beside it."""

    body: int
    kind: typing.Literal["equation", "binder", "output"]
    position: int
    remark: str


class Rounding(NamedTuple):
    """A Python float that became 0 or 1 on its way into the jaxpr."""

    frame: int
    written: str
    dtype: str
    result: int


class Lowering(NamedTuple):
    """StableHLO as release 0.1 saved it, with the body and equation of each line (-1 for none)."""

    text: str
    bodies: Column
    equations: Column
    error: str = ""


class Attachment(NamedTuple):
    """An answer about a program, still encoded, or why there is none. See attachments.py."""

    kind: str
    document: str
    columns: Column
    error: str = ""
    needs_consent: bool = False  # Whether the error is that a run would have effects.


class Compile(NamedTuple):
    seconds: float
    reason: str | None  # Why the same jaxpr was compiled again. None for the first time.


class Usage(NamedTuple):
    """What a script has done with one of its programs."""

    calls: int
    trace_seconds: float
    compiles: tuple[Compile, ...]


class Described(NamedTuple):
    """The GPUs that a program was traced for, though none was there."""

    name: str  # As `--gpu` takes it.
    title: str
    devices: int
    asked_at: tuple[str, ...] = ()  # The lines that asked about the device, and were told of it.

    @property
    def text(self) -> str:
        return f"{self.devices} × {self.title}" if self.devices > 1 else self.title


ReadFrom = typing.Literal["", "jaxpr text", "hlo", "profile"]


class Program(NamedTuple):
    """One traced function: its bodies, and the tables that they refer to."""

    name: str
    jax_version: str
    bodies: tuple[Body, ...]  # A body comes after those it holds, so the last is the top level.
    operations: tuple[Operation, ...]
    avals: tuple[Aval, ...]
    literals: tuple[Literal, ...]
    files: tuple[SourceFile, ...]
    frames: tuple[Frame, ...]
    stacks: tuple[Stack, ...]
    scopes: tuple[Scope, ...]
    tracer_stacks: tuple[tuple[Layer, ...], ...]  # Outermost layer first.
    prunings: tuple[Pruning, ...]
    pruning: int | None  # Of the top level. None when JAX gave no verdict.
    input_notes: tuple[str, ...] = ()  # Only in an old file. Reading makes placements of them.
    donated: tuple[int, ...] = ()
    assumed: tuple[str, ...] = ()  # Parameters that were given f32[3] for want of an ARG.
    notices: tuple[str, ...] = ()
    failure: Failure | None = None  # Set on a partial program.
    title: str = ""  # The command-line words that traced it.
    call_site: str = ""
    remark: str = ""
    retrace: str | None = None
    first_trace: int | None = None  # The program of the same run that this one traces again.
    lowering: Lowering | None = None  # Only in an old file. Reading makes an attachment of it.
    attachments: tuple[Attachment, ...] = ()
    python_version: str = ""  # Empty in a file of release 0.1, which recorded no digests.
    settings: tuple[Param, ...] = ()  # What the jit was told: shardings, layouts, XLA's options.
    structures: tuple[Param, ...] = ()  # The pytree of each argument, and of the result.
    shards: int = 1  # Of the top level, which is more than one for the body of an older JAX's pmap.
    suspects: tuple[Suspect, ...] = ()  # The first is where a partial program opens.
    # What the jit asks for, or else where the argument lies: one per input, or none at all.
    input_placements: tuple[Sharding | None, ...] = ()
    call: int | None = None  # The call of it at which a script was stopped, counting from 1.
    returned_nan: bool = False  # Whether that was because the call returned a NaN.
    usage: Usage | None = None
    python_names: tuple[tuple[str, ...], ...] = ()  # Each in the order of binding.
    # A turn is one call of a function of the user's, or one trip of a loop in it. Turn 0 is none.
    turn_parents: Column = _NONE
    turn_lines: Column = _NONE  # Of the loop, or 0 for a call.
    test: str = ""  # The test of pytest that was running.
    # None of the next three is saved. See sharing.py.
    shareable_retrace: str | None = None  # `retrace` without the values of static arguments.
    private: tuple[str, ...] = ()  # Strings in its names that came from outside its code.
    modules: Modules | None = None  # None for a program that was read from a file.
    failed_abilities: tuple[str, ...] = ()  # What does not work with the JAX that traced it.
    roundings: tuple[Rounding, ...] = ()
    has_bare_types: bool = False  # Whether it was traced without the data of some input.
    trace_number: int = 1  # Among a script's traces of its function.
    described: Described | None = None
    # Empty for a trace. For a file, `failed_abilities` has all that it does not hold.
    read_from: ReadFrom = ""


class Coverage(NamedTuple):
    """How much of a script was seen. Each reason is a sentence."""

    missed: tuple[str, ...] = ()  # Why some of its programs may not have been caught.
    # The calls that were checked for a NaN. None unless they were, up to the script's end.
    checked_calls: int | None = None
    unchecked: tuple[str, ...] = ()  # Why a NaN may have come all the same.
    eager_gradients: tuple[str, ...] = ()  # Lines that were differentiated outside any jit.
    is_called_off: bool = False  # Whether it was ended since another rank of its job had stopped.


class Recording(NamedTuple):
    """Everything that one target, run or snapshot yields."""

    programs: tuple[Program, ...] = ()
    hidden: int = 0  # Eager operations and libraries' set-up programs.
    omitted: int = 0  # Traces beyond the limits of a run.
    failure: Failure | None = None
    notices: tuple[str, ...] = ()  # About the run as a whole, such as a program that was skipped.
    coverage: Coverage = Coverage()
    rank_for_file: int | None = None  # In a job, if another rank has been given the same -o.


def emptied(program: Program) -> Program:
    """A program without anything in it, to compare with one that has no counterpart."""
    none, zero = column(), column([0])
    body = Body((), (), (), (), none, none, none, none, none, zero, none, zero, none, none)
    return program._replace(
        bodies=(body,),
        pruning=None,
        input_placements=(),
        donated=(),
        settings=(),
        structures=(),
        suspects=(),
    )
