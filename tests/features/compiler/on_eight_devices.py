"""Prints, for each sharded case, our reports beside what XLA says of the user's own jit."""

import json

import jax

from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.output import as_json
from tests.cases import compiled as cases
from tests.helpers import JAX, ran


def findings(function, args):
    lens = ran(function, *args, kind="hlo")
    own = jax.jit(function) if not hasattr(function, "lower") else function
    executable, flat = own.lower(*args).compile(), lens.flat
    figures = executable.memory_analysis()
    sizes = [getattr(figures, f"{it}_size_in_bytes") for it in ("argument", "output", "temp")]
    return {
        "text": executable.as_text(),
        "total": sum(sizes) - figures.alias_size_in_bytes,
        "shardings": [
            (flat.operation(equation).primitive, sharding.spec_text)
            for equation, sharding in compiled(lens).shardings.items()
        ],
        **{kind: json.loads(as_json.report(kind, lens)) for kind in ("collectives", "buffers")},
    }


if __name__ == "__main__":
    programs = {"gathered": cases.gathered(), "written": cases.written()}
    for name, options in cases.PARALLELISMS.items():
        programs[name] = cases.training(**options)
        programs[f"{name} in a scan"] = cases.training(scanned=True, **options)
    found = {name: findings(*program) for name, program in programs.items()}
    function, args = cases.donated_on_a_mesh()
    found["gathered"]["donation"] = json.loads(
        as_json.report("donation", ran(function, *args, kind="hlo"))
    )
    if JAX >= (0, 8):
        function, args = cases.gathered()
        found["gathered"]["time"] = json.loads(
            as_json.report("time", ran(function, *args, kind="time"))
        )
    print(json.dumps(found))
