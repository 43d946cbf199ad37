"""TARGETs, ARGs and transforms as people type them, and the errors that they get."""

import pytest

from jaxpr_tui.program.errors import UserError
from tests.helpers import Driver, as_data, cli, cli_json, primitives, write

MODULE = """
    from functools import partial

    import jax
    import jax.numpy as jnp
    from jaxtyping import Array, Float

    WIDTH = 7

    def f(x):
        return jnp.sin(x)

    def two(x, y, scale=2.0):
        return x * y * scale

    def repeat(x, n, act=jnp.sin):
        for _ in range(n):
            x = act(x)
        return x

    def product(a, b):
        return a @ b.T[:, 0]

    def annotated(x: Float[Array, "batch 4"]):
        return x.sum()

    def supplied(x):
        return x

    def supplied_args():
        return (jnp.zeros((10**6, 10**6)),)

    def init(seed):
        return {"w": jax.random.normal(jax.random.key(seed), (10**6, 10**6))}

    @partial(jax.jit, static_argnums=1, donate_argnums=0)
    def jitted(x, k):
        return x * k if k > 1 else x

    def collective(x):
        return jax.lax.psum(x, "i")

    def same(x):
        return x

    def chained():
        try:
            1 / 0
        except ZeroDivisionError as error:
            raise RuntimeError("layer 3") from error

    def unprintable():
        raise type("Odd", (Exception,), {"__str__": None})

    class Model:
        def apply(self, x):
            return jnp.sin(x)
"""


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    directory = tmp_path_factory.mktemp("targets")
    for name in ("mymod.py", "dir/mymod2.py", "my dir é/módulo.py", "cli.py", "program.py"):
        write(directory, name, MODULE)
    write(directory, "pkg/__init__.py", "")
    write(directory, "pkg/base.py", MODULE)
    write(directory, "pkg/user.py", "from .base import f")
    write(directory, "dir/sibling_user.py", "from mymod2 import f")
    write(directory, "broken.py", "import os\nos.nothing")
    write(directory, "unparsable.py", "def f(:")
    return directory


@pytest.fixture
def body(load, place):
    return lambda *words: as_data(load(*words, cwd=place))


def inputs(body):
    return ["~" * value["weak_type"] + value["aval"] for value in body["inputs"]]


@pytest.mark.parametrize(
    "target",
    [
        *("mymod:f", "mymod.py:f", "./dir/mymod2.py::f", "mymod.f", "mymod:Model.apply"),
        *(
            "mymod:Model().apply",
            "my dir é/módulo.py:f",
            "pkg/user.py:f",
            "pkg.user:f",
            "pkg.user.f",
        ),
        *("dir/sibling_user.py:f", "cli:f", "program.py:f", "mymod:(f, (np.ones(3),))"),
        *("mymod:jax.make_jaxpr(f)(1.0)", "mymod:jax.jit(f).trace(1.0)", "mymod:jax.jit(f)"),
    ],
)
def test_targets(body, target):
    assert primitives(body(target)) == ["sin"]


@pytest.mark.parametrize(
    ("words", "aval"),
    [
        *(([text], "f32[2,3]") for text in ("f32[2,3]", "f32[2, 3]", "float32[2,3]", "F32[2,3]")),
        (["f32[2,3,]"], "f32[2,3]"),
        (["f32[2,", "3]"], "f32[2,3]"),
        (["x=f32[2,3]"], "f32[2,3]"),
        (["bfloat16[8]"], "bf16[8]"),
        (["bool[4]"], "bool[4]"),
        (["int32[]"], "i32[]"),
        (["ShapedArray(float32[3])"], "f32[3]"),
        (["~f32[]"], "~f32[]"),
        (["2.0"], "~f32[]"),
        (["-1e-3"], "~f32[]"),
        (["key<fry>[]"], "key<fry>[]"),
        (["key"], "key<fry>[]"),
        (["f32[WIDTH,batch]"], "f32[7,batch]"),
        (['{"w": f32[3,4]}'], "f32[3,4]"),
        (["init(0)"], "f32[1000000,1000000]"),
        (["f64[2]", "--x64"], "f64[2]"),
    ],
)
def test_arguments(body, words, aval):
    assert inputs(body("mymod:same", *words)) == [aval]


def test_statics_defaults_and_supplied_arguments(body):
    assert primitives(body("mymod:repeat", "f32[2]", "n=3", "act=jnp.tanh")) == ["tanh"] * 3
    assert inputs(body("mymod:two", "f32[2]", "static(0.1)")) == ["f32[2]"]
    assert inputs(body("mymod:annotated")) == ["f32[batch,4]"]
    assert inputs(body("mymod:supplied")) == ["f32[1000000,1000000]"]
    assert "psum" in primitives(body("mymod:collective", "f32[2]", "--axis", "i=8"))[0]


def test_a_jitted_target_has_no_wrapper_and_shows_its_donation(load, place):
    program = load("mymod:jitted", "f32[2]", "2.5", cwd=place)
    assert (primitives(as_data(program)), inputs(as_data(program))) == (["mul"], ["f32[2]"])
    assert "donated" in Driver.of(program).text
    beneath = as_data(load("mymod:jitted", "f32[4,2]", "2.5", "-t", "vmap", cwd=place))
    assert beneath["inputs"][0]["tracers"][0] == {"type": "BatchTracer", "aval": "f32[2]"}


@pytest.mark.parametrize(
    "text",
    [
        "jit, vmap, grad",
        "JIT,Vmap,GRAD",
        "jit(vmap(grad))",
        "jax.jit,jax.vmap,jax.grad",
        "vmap grad",
    ],
)
def test_transform_spellings(body, text):
    assert body("mymod:f", "f32[2]", "-t", text) == body("mymod:f", "f32[2]", "-t", "vmap,grad")


@pytest.mark.parametrize(
    ("transforms", "outputs"),
    [
        ("vmap(in_axes=(None,0))", 1),
        ("value_and_grad,sum", 2),
        ("grad(argnums=(0,1)),sum", 2),
        ("jvp", 2),
        ("vjp", 3),
        *((name, 1) for name in ("jacfwd", "jacrev", "hessian", "remat")),
    ],
)
def test_each_transform(body, transforms, outputs):
    assert len(body("mymod:two", "f32[2]", "y=f32[2]", "-t", transforms)["outputs"]) == outputs


@pytest.mark.parametrize(
    ("words", "code", "texts"),
    [
        (["mymd:f"], 1, ["There is no module mymd", "Did you mean mymod"]),
        (["mymd.py:f"], 1, ["There is no file mymd.py", "Did you mean mymod.py"]),
        (["mymod:repeet"], 1, ["Did you mean repeat"]),
        (["mymod:WIDTH"], 1, ["cannot be traced"]),
        (["mymod"], 2, ["jaxpr-tui mymod:two", "jaxpr-tui run -m mymod"]),
        (["mymod.py"], 2, ["jaxpr-tui mymod.py:two", "jaxpr-tui run mymod.py"]),
        (["broken:f"], 1, ["AttributeError", "broken.py:2", "os.nothing"]),
        (["unparsable:f"], 1, ["SyntaxError", "unparsable.py:1"]),
        (["mymod:f", "f32[2"], 2, ["Cannot read"]),
        (["mymod:f", "f33[2]"], 2, ["Did you mean f32"]),
        (["mymod:f", "f64[2]"], 2, ["--x64"]),
        (["mymod:f", "f32[2]", "f32[2]"], 2, ["f(x)"]),
        (["mymod:two", "f32[2]"], 2, ["two(x, y, scale=2.0)", "no ARG for y"]),
        (["mymod:product"], 1, ["IndexError", "in product", "jaxpr-tui mymod:product 'a=f32["]),
        (["mymod:f", "f32[2]", "-t", "grad"], 1, ["-t grad,sum"]),
        (["mymod:f", "f32[2]", "-t", "jit,grad,vmap"], 1, ["-t jit,grad,sum,vmap"]),
        (["mymod:f", "Ref{f32[2]}"], 2, ["cannot be written as an ARG"]),
        (["mymod:chained"], 1, ["layer 3", "Caused by ZeroDivisionError"]),
        (["mymod:unprintable"], 1, ["failed: Odd", "in unprintable"]),
        (["rnu", "mymod.py"], 2, ["Did you mean run"]),
        (["mymod:f", "-t", "vmpa"], 2, ["Did you mean vmap"]),
        (["mymod:f", "-t", "vmap(axes=0)"], 2, ["in_axes"]),
        (["mymod:collective"], 1, ["--axis i=8"]),
        (["mymod:f", "--keys", "j entr"], 2, ["Did you mean enter"]),
        (["mymod:f", "--filter", "bytes>much"], 2, ["bytes>1MB"]),
        (["mymod:f", "--report", "memry"], 2, ["Did you mean memory"]),
        (["mymod:f", "--jsn"], 2, ["Did you mean --json"]),
        (["mymod:f", "--json", "--print"], 2, ["exclude each other"]),
        (["mymod:f", "-o", "mymod.py"], 2, ["over mymod.py"]),
        (["run", "--watch", "mymod.py"], 2, ["--stop-at"]),
    ],
)
def test_errors(load, place, words, code, texts):
    with pytest.raises(UserError) as caught:
        load(*words, cwd=place)
    assert caught.value.failure.exit_code == code
    for text in texts:
        assert text in str(caught.value)


def test_the_command_says_what_it_assumed_and_exits_by_the_kind_of_error(place):
    done = cli("mymod:two", cwd=place)
    assert "f32[3] is assumed for x, y" in done.stderr
    assert "assumed" in done.stdout
    assert "jaxpr-tui demo" in cli(code=2).stderr
    assert cli("mymod:nothing", "--json", cwd=place, code=1).stdout == ""
    assert cli("mymod:f", "f32[", "--json", cwd=place, code=2).stdout == ""


def test_json_has_its_keys_and_follows_dce_and_the_filter():
    document = cli_json("demos/dce.py:wasteful", "--dce", "--filter", "-prim:add")
    (program,) = document["programs"]
    assert document["format"] == 1
    assert (program["name"], program["partial"], program["retrace"]) == ("wasteful", False, None)
    (equation,) = program["equations"]
    assert equation.keys() >= {"inputs", "outputs", "params", "bodies"}
    assert [equation[key] for key in ("primitive", "dead", "source")] == [
        "tanh",
        False,
        "demos/dce.py:9",
    ]


def test_fake_devices_show_shardings_and_collectives(tmp_path):
    write(
        tmp_path,
        "sharded.py",
        """
        import jax, numpy as np
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        mesh = Mesh(np.array(jax.devices()).reshape(4), ("data",))
        psum = lambda x: jax.lax.psum(x, "data")
        total = jax.shard_map(psum, mesh=mesh, in_specs=P("data"), out_specs=P())
        f = jax.jit(lambda x: total(x), in_shardings=NamedSharding(mesh, P("data")))
        """,
    )
    text = cli("sharded:f", "f32[8]", "--devices", 4, cwd=tmp_path).stdout
    assert "P('data') on mesh(data=4)" in text
    assert "psum" in text


@pytest.mark.parametrize("target", ["builtins:lambda x: -x", "jaxpr_tui:lambda x: -x"])
def test_no_module_makes_our_own_frames_the_users(target):
    (program,) = cli_json(target, "f32[3]")["programs"]
    sources = [equation["source"] for equation in program["equations"]]
    assert sources
    assert [it for it in sources if it and "jaxpr_tui/tracing" in it] == []
