"""The programs of a profile: all that ran, and then each module, with the busiest first."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from jaxpr_tui.loading.files.hlo.building import program_of
from jaxpr_tui.loading.files.hlo.texts import name_of
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.table import Table
from jaxpr_tui.xla import assignments, hlo_proto, hlo_text, profile
from jaxpr_tui.xla.profile import Activity, Operation
from jaxpr_tui.xla.read_modules import ReadModule

WHOLE = "all modules"
_PLANE = re.compile(rb"/host:|/device:|Task Env")
_WRITTEN_OUT = re.compile(r"%?[\w.$-]+ = (\(.{0,2000}?\)|\S+) ([a-z][\w-]*)\(")
_PLACE = re.compile(r"^(.+?):(\d{1,9})(?::-?\d+)?$", re.MULTILINE)


def is_one(data: bytes) -> bool:
    """It begins with a plane, and that with its name."""
    return data.startswith(b"\n") and bool(_PLANE.search(data[:64]))


def programs_in(spaces: Sequence[bytes], path: str) -> Iterator[Program]:
    """Several spaces are those of the hosts of one job."""
    found, near = profile.read(spaces), os.path.dirname(path)
    if not (found.activities or found.modules):
        raise user_error(
            "No kernel ran while this profile was taken.",
            "Call the function inside jax.profiler.trace, and wait for its result there.",
        )
    ran, others = _by_module(found)

    def read(title: str, activities: Sequence[Activity] = ()) -> ReadModule:
        proto = found.modules[title]
        assignment = assignments.from_proto(proto, found.backend)
        return ReadModule(
            hlo_text.read(hlo_proto.text_of(proto)), found.backend, assignment, activities
        )

    titles = sorted(ran, key=lambda title: -sum(it.end - it.start for it in ran[title]))
    if len(titles) == 1 and not any(it.operation.instruction for it in others):
        ran[titles[0]], others = sorted([*ran[titles[0]], *others], key=lambda it: it[:2]), []
    modules = [read(title, ran[title]) for title in titles]
    events = [_of_events(others, found.backend)] if others else []
    if events or modules[1:]:
        yield program_of([*modules, *events], WHOLE if modules else "events", "profile", near)
    idle = sorted(found.modules.keys() - ran.keys(), key=lambda it: (-len(found.modules[it]), it))
    for module in chain(modules, map(read, idle)):
        yield program_of([module], name_of(module.module), "profile", near)


def _by_module(found: profile.Profile) -> tuple[dict[str, list[Activity]], list[Activity]]:
    """By the title of each module that the profile holds, and then all the others."""
    exact = {profile.module_and_program(title): title for title in found.modules}
    by_name = defaultdict(list)
    for (name, _), title in exact.items():
        by_name[name].append(title)
    ran: dict[str, list[Activity]] = defaultdict(list)
    for activity in found.activities:
        name, number = activity.operation.module, activity.operation.program
        only = by_name[name][0] if number is None and len(by_name[name]) == 1 else ""
        ran[exact.get((name, number), only)].append(activity)
    return ran, ran.pop("", [])


def _of_events(activities: list[Activity], backend: str) -> ReadModule:
    """A module with one instruction for each that these events name, and what they say of it."""
    operations = {profile.event_name(it.operation): it.operation for it in activities}
    files: Table[str] = Table()
    frames: Table[tuple[int, int, int]] = Table()
    lines = [_instruction(name, it, files, frames) for name, it in operations.items() if name]
    tables = ["FileNames", *(f"{k} {_quoted(path)}" for k, path in enumerate(files, 1))]
    numbered = list(enumerate(frames, 1))
    tables += ["FileLocations"]
    tables += [f"{k} {{file_name_id={file} line={line}}}" for k, (file, line, _) in numbered]
    tables += ["StackFrames"]
    tables += [f"{k} {{file_location_id={k} parent_frame_id={it[2] + 1}}}" for k, it in numbered]
    text = "\n".join(["HloModule events", *tables, "ENTRY %events {", *lines, "}"])
    return ReadModule(hlo_text.read(text), backend, None, activities, is_of_events=True)


def _instruction(
    name: str, operation: Operation, files: Table[str], frames: Table[tuple[int, int, int]]
) -> str:
    frame = 0
    for path, line in reversed(_PLACE.findall(operation.source[:20_000])):
        frame = frames[files[path] + 1, int(line), frame] + 1
    written = _WRITTEN_OUT.match(operation.label)
    opcode = re.match(r"[a-z][a-z-]*[a-z](?=[.\d]|$)", operation.instruction)
    shape, kind = written.groups() if written else ("()", opcode[0] if opcode else "kernel")
    metadata = f"op_name={_quoted(operation.op_name)} stack_frame_id={frame}"
    return f"  %{name} = {shape} {kind}(), metadata={{{metadata}}}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
