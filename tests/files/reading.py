"""Ways to read a text, and what of a program its text must give back."""

import tempfile
from pathlib import Path

from jaxpr_tui.loading.files import opening


def recording_of(data, name="model.txt"):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data if isinstance(data, bytes) else data.encode())
        return opening.read(str(path))


def read(data):
    recording = recording_of(data)
    assert recording.failure is None
    (program,) = recording.programs
    return program


def structure(program, number=-1):
    """Equations, avals and wiring, without the bodies that JAX does not print."""
    body = program.bodies[number]

    def atoms(numbers):
        return [it if it >= 0 else "literal" for it in numbers]

    def equation(position):
        operation = program.operations[body.operations[position]]
        calls = [
            (it.kind, *it[3:7], it.trips, it.shards, structure(program, it.body))
            for it in operation.calls
            if not it.label.startswith("index map")
        ]
        operands, results = body.operands_of(position), body.results_of(position)
        return operation.primitive, atoms(operands), list(results), operation.writes, calls

    avals = [program.avals[it] for it in body.avals]
    return {
        "binders": body.binder_count,
        "avals": [(it.text, it.dtype, it.shape, it.nbytes, it.is_ref) for it in avals],
        "equations": list(map(equation, range(len(body.operations)))),
        "outputs": atoms(body.outputs),
    }
