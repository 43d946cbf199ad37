"""A JAX that has changed is noticed, and all that we rely on in it stands in one table."""

import ast
import json
import os
import re
import shutil
from pathlib import Path

import jax
import pytest

from jaxpr_tui import features
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.tracing.jax_compat import private_names as table
from jaxpr_tui.tracing.jax_compat import self_checks
from tests.helpers import JAX, ROOT, cli, newest_jax, write

PYTHONS_OWN = {
    *("_replace", "_fields", "_asdict", "_name_", "_getframe", "_current_frames", "_exit"),
    *("_run_exitfuncs", "_shutdown", "_SHUTTING_DOWN", "_run_module_as_main", "BdbQuit", "Group"),
    *("_handle_tasks", "_worker", "_wait_for_updates", "_execute_child"),
    *("BZ2File", "GzipFile", "LZMAFile", "ZipFile", "TarFile"),
}
OUR_OWN = {"_avals", "_paths", "_host", "_jaxpr", "_src", "_abstract_arrays", "_target_", "_args"}
PUBLIC = {
    "ClosedJaxpr",
    "PartitionSpec",
    "ProfileData",
    "AbstractToken",
    "jax.interpreters.ad",
    "jax.interpreters.mlir",
}


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) is not None


def private_names(source):
    """Private modules and attributes, and strings that name one or stand for a class."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                path = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".")
                if path.startswith(("jaxlib", "jax.interpreters")):
                    yield path
                elif not path.startswith("jaxpr_tui"):
                    yield from filter(is_private, path.split(".")[1:])
        elif isinstance(node, ast.Attribute):
            if is_private(node.attr) and ast.unparse(node.value) != "self":
                yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_class_name = re.fullmatch(r"[A-Z]\w*[A-Z][a-z]{2}\w*", node.value)
            if is_class_name or is_private(node.value) or "._src" in node.value:
                yield node.value
        elif isinstance(node, ast.Compare) and "type(" in ast.unparse(node):
            yield from re.findall(r"\.__name__ (?:==|!=|in) \(?'(\w+)'", ast.unparse(node))


@pytest.mark.parametrize(
    "source",
    [
        "from jax._src import core",
        "from flax.nnx import _private",
        "sys.modules['jax._src.pjit']",
        "tracer._trace",
        "getattr(key, '_base_array')",
        "ARRAYS = ('ArrayImpl',)",
        "type(value).__name__ == 'Exported'",
    ],
)
def test_each_kind_of_private_name_is_recognised(source):
    assert list(private_names(source))


def test_private_names_of_jax_are_only_in_the_table():
    """An attribute is read where it is needed, in the two rooms that touch JAX's insides."""
    package, found = ROOT / "jaxpr_tui", {}
    attributes = {name for names in table.ATTRIBUTES.values() for name in names}
    for path in (*package.glob("tracing/**/*.py"), *package.glob("features/*/child/*.py")):
        names = set(private_names(path.read_text(encoding="utf-8")))
        names -= PYTHONS_OWN | OUR_OWN | PUBLIC
        if path.parent.name in ("jax_compat", "recording"):
            names -= attributes
        if names and path.stem != "private_names" and path.parent.name != "libraries":
            found[str(path.relative_to(package))] = names
    assert found == {}


@pytest.mark.parametrize("subject", [self_checks.RECORDING, *QUESTIONS])
def test_the_self_checks_hold_on_this_jax(subject):
    if subject == "time" and JAX < (0, 8):
        pytest.skip("the profiler gives no events")
    assert self_checks._probed(subject) == {}


MODULE = """
import jax, jax.numpy as jnp

@jax.jit
def step(params):
    hidden = jnp.log(params["used"])
    return (hidden * jnp.floor(params["cut"])).sum()

step_args = ({"used": -jnp.ones(2), "cut": jnp.ones(2)},)
if __name__ == "__main__":
    print(step(*step_args))
"""


@pytest.fixture
def with_renamed(tmp_path):
    """Gives the command, under a copy of JAX in which these words have other names."""

    def with_renamed(*patterns):
        copy = tmp_path / "site" / "jax"
        shutil.copytree(Path(jax.__file__).parent, copy)
        for path in copy.rglob("*.py"):
            text = path.read_text(encoding="utf-8")
            if (new := re.sub(rf"\b(?:{'|'.join(patterns)})", r"\g<0>Now", text)) != text:
                path.write_text(new, encoding="utf-8")
        write(tmp_path, "m.py", MODULE)
        changes = {"PYTHONPATH": str(copy.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return lambda line, code=0: cli(
            *line.split(), cwd=tmp_path, env=os.environ | changes, code=code
        )

    return with_renamed


@newest_jax
def test_a_change_that_we_do_not_rest_on_costs_nothing_and_is_checked_once(with_renamed, tmp_path):
    command = with_renamed(r"pp_kv_pairs\b")
    assert "changed" not in command("m.py:step -t grad --report gradients --max 1").stderr
    assert len(list((tmp_path / "cache" / "jaxpr-tui").iterdir())) == 1


@newest_jax
def test_calls_that_can_no_longer_be_watched_are_no_pass(with_renamed):
    done = with_renamed(r"cache_miss\b")("run --stop-at-nan --max 0 m.py", code=1)
    assert "could not be watched" in done.stderr
    assert "No NaN came" not in done.stdout + done.stderr


@newest_jax
def test_names_that_are_lost_are_said_to_be(with_renamed):
    command = with_renamed("trace_to_jaxpr")
    assert re.search("does not work for: .*names", command("m.py:step --json").stderr)
    assert "recording names" in command("m.py:step --filter name:hidden --max 0", code=1).stderr
    command("m.py:step --filter prim:log --max 1")


@newest_jax
def test_gradients_that_are_lost_are_no_pass(with_renamed):
    command = with_renamed("LinearizeTrace")
    told = command("m.py:step -t grad --report gradients --max 9", code=1).stderr
    assert "recording gradients does not work" in told


@newest_jax
@pytest.mark.skipif("compiler" not in features.NAMES, reason="needs the compiler")
def test_a_feature_whose_self_check_fails_gives_no_answer(with_renamed, tmp_path):
    command = with_renamed(r"pp_kv_pairs\b")
    source = tmp_path / "site" / "jax" / "_src" / "source_info_util.py"
    source.write_text(f"{source.read_text()}\nNameStack.extend = lambda stack, name: stack\n")
    told = command("m.py:step --report buffers --max 1GiB", code=1).stderr
    assert "the compiled program cannot be trusted" in told
    assert json.loads(command("m.py:step --report lines --json").stdout)["total"] > 0
