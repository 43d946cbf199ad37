"""A `while` that cannot be stepped through, since shards or devices run it together."""

import pytest

from tests.features.checks.test_command import check, code_at, script
from tests.helpers import recent_jax

pytestmark = recent_jax
START = """
    from jax import P, lax
    jax.config.update("jax_num_cpu_devices", 4)
    Auto, Explicit = jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit
    def mapped(f, **options):
        mesh = jax.make_mesh((2, 2), ("a", "b"), axis_types=(Auto, Auto))
        spec = P(tuple(sorted(options.get("axis_names", "ab"))))
        return jax.jit(jax.shard_map(f, mesh=mesh, in_specs=spec, out_specs=spec, **options))
    def alone(x):
        return lax.while_loop(lambda x: x[0] < 1e3, lambda x: x * 1.01, x)
    def together(x):
        return lax.while_loop(lambda x: lax.pmax(x[0], "a") < 1e3, lambda x: x * 1.01, x)
    def passed_round(x):
        def body(x): return lax.ppermute(x, "a", [(0, 1), (1, 0)]) * 1.01
        return lax.while_loop(lambda x: lax.psum(x[0], ("a", "b")) < 1e3, body, x)
    def compiled(x):
        def doubled(x, scale):
            return x, lax.while_loop(lambda x: x.sum() < 1e3, lambda x: x * 1.05, x * scale)
        return lax.scan(doubled, x, jnp.arange(2999.0, -1, -1) + x.min())[1]
    def on(kind, f, x):
        with jax.set_mesh(jax.make_mesh((4,), ("a",), axis_types=(kind,))):
            return jax.jit(f)(jax.device_put(x, P("a")))
    ONE_STUCK, TWO_STUCK = jnp.array([0.0, 1, 2, 300]), jnp.array([0.0, 1, 0, 300])
"""


@pytest.mark.parametrize(
    ("call", "line"),
    [
        ("mapped(alone)(ONE_STUCK)", "x[0] < 1e3"),
        ("mapped(together)(TWO_STUCK)", "pmax"),
        ("mapped(passed_round, check_vma=False)(ONE_STUCK * 0)", "psum"),
        ("on(Explicit, compiled, ONE_STUCK)", "x.sum()"),
    ],
)
def test_one_that_never_ends_is_found(tmp_path, call, line):
    found = check("s.py", script(tmp_path, f"{START}    {call}"), 3)["findings"]
    assert [it["check"] for it in found] == ["endless-loop"]
    assert line in code_at(found[0]["source"], tmp_path)


def test_a_shard_may_stand_still_while_it_waits_for_another(tmp_path):
    text = """
    for check_vma in (True, False):
        mapped(alone, check_vma=check_vma)(ONE_STUCK + 1)
        mapped(together, check_vma=check_vma)(ONE_STUCK)
        mapped(passed_round, check_vma=check_vma)(ONE_STUCK)
    mapped(alone, axis_names={"a"})(ONE_STUCK + 1)
    on(Auto, compiled, ONE_STUCK + 1), on(Explicit, compiled, ONE_STUCK + 1)
    """
    answer = check("s.py", script(tmp_path, START + text), 0)
    assert [it for it in answer["skipped"] if it["check"] == "endless-loop"] == []
