"""The one table of all that we rely on in JAX and that JAX does not promise.

Names of several versions stand side by side. `self_checks` notices when one has changed.
"""

from __future__ import annotations

from typing import NamedTuple


class Hook(NamedTuple):
    """A private name in one of JAX's modules, and what the user loses without it."""

    module: str
    attribute: str
    loss: str
    other_name: str = ""  # What it is called in a version that lacks `attribute`.


_NAMES = "variables are numbered, not named as print(jaxpr) names them"
_PARTIAL = "a failed trace shows no equations"
_NO_LINES = "there are no source lines"
_EACH_ALONE = "the ranks of a job do not work together"
_NO_GPU = "nothing can be compiled for a described GPU"
_TOLD_OF_A_CPU = "code that asks for its backend is not told of the described GPU"
_NO_CUDNN = "cuDNN's attention does not work for a described GPU"
_CUDNN = "jax._src.cudnn.fused_attention_stablehlo"
BRIDGE = "jax._src.xla_bridge"
HOOKS = {
    "print": Hook("jax._src.core", "pp_toplevel_jaxpr", _NAMES),
    "print_equations": Hook("jax._src.core", "pp_eqns", _NAMES),
    "bind": Hook("jax._src.core", "Primitive.bind", "tracer stacks are not recorded"),
    "new_trace": Hook("jax._src.core", "Trace.__init__", "tracers name no exact transform"),
    "end_of_trace": Hook(
        "jax._src.interpreters.partial_eval",
        "JaxprStackFrame.to_jaxpr",
        "values have no Python names, and the calls in a loop are one group",
    ),
    "linearize": Hook("jax._src.interpreters.ad", "linearize", "zero gradients are not found"),
    "backward": Hook(
        "jax._src.interpreters.ad",
        "backward_pass3",
        "the outline shows no sizes of gradients",
        "backward_pass",
    ),
    "jit": Hook(
        "jax._src.pjit",
        "_infer_params",
        "calls of jitted functions are not caught",
        "_trace_for_jit",
    ),
    "pytrees": Hook("jax._src.tree_util", "dispatch_registry", "calls are not counted"),
    "shortcut": Hook("jax._src.pjit", "_get_fastpath_data", "calls and compiles are not counted"),
    "callback": Hook(
        "jax._src.callback", "io_callback_impl", "what an io_callback returned is not kept"
    ),
    "mesh": Hook("jax._src.mesh", "get_concrete_mesh", "a run may lack the mesh that was set"),
    "frames": Hook("jax._src.source_info_util", "Traceback.raw_frames", _NO_LINES),
    # Only for Python 3.10, whose code objects do not tell their positions.
    "position": Hook("jax._src.source_info_util", "raw_frame_to_frame", _NO_LINES),
    "dce": Hook("jax.interpreters.partial_eval", "dce_jaxpr", "dead code is not known"),
    "staging": Hook("jax._src.interpreters.partial_eval", "DynamicJaxprTrace", _PARTIAL),
    "filter": Hook(
        "jax._src.traceback_util", "filter_traceback", "a failed trace shows fewer of its bodies"
    ),
    "source_context": Hook(
        "jax._src.source_info_util",
        "_source_info_context",
        "the equations of a custom rule show the line of the forward call",
    ),
    "cache": Hook(
        "jax._src.compilation_cache",
        "is_cache_used",
        "a compile may use the persistent compilation cache",
    ),
    "backends": Hook("jax._src.xla_bridge", "backends", "no process is kept warm"),
    "clean_up": Hook("jax._src.api", "clean_up", "a script that has ended may not be lowered"),
    "lowering_backend": Hook("jax._src.interpreters.mlir", "ModuleContext.get_backend", _NO_GPU),
    "compile_options": Hook("jax._src.compiler", "get_compile_options", _NO_GPU),
    "propagation": Hook("jax._src.interpreters.pxla", "get_prop_to_input_output", _NO_GPU),
    "device_list": Hook("jax._src.lib", "xla_client.DeviceList", _NO_GPU),
    "client": Hook("jax._src.lib", "xla_client.Client", _TOLD_OF_A_CPU),
    "backend_by_name": Hook(BRIDGE, "get_backend", _TOLD_OF_A_CPU),
    "cudnn_version": Hook(_CUDNN, "check_cudnn_version", _NO_CUDNN),
    "cudnn_calls": Hook(_CUDNN, "_custom_name_maps", _NO_CUDNN),
    "cudnn_forward": Hook(_CUDNN, "_dot_product_attention_fwd_p", _NO_CUDNN),
    "cudnn_backward": Hook(_CUDNN, "_dot_product_attention_bwd_p", _NO_CUDNN),
    "job": Hook("jax._src.distributed", "global_state", _EACH_ALONE),
    "joining": Hook("jax._src.distributed", "State.initialize", _EACH_ALONE),
    "leaving": Hook("jax._src.distributed", "State.shutdown", _EACH_ALONE),
    "settings": Hook(
        "jax._src.config", "config._value_holders", "a program is lowered under JAX's defaults"
    ),
}

# Classes, which are told by their names.
ARRAY = "ArrayImpl"
KEY_ARRAY = "PRNGKeyArray"
NUMPY_CONST = "TypedNdArray"
ARGUMENT_TYPE = "MetaTy"
JIT = "PjitFunction"
OLD_REFS = ("ArrayRef", "MutableArray")  # Before `jax.Ref`.
STAGING_TRACE = "DynamicJaxprTrace"
EVAL_TRACE = "EvalTrace"
JVP_TRACE = "JVPTrace"
LINEARIZE_TRACE = "LinearizeTrace"
BATCH_TRACE = "BatchTrace"
STAGED_TRACER = "DynamicJaxprTracer"
LINEARIZE_TRACER = "LinearizeTracer"
BATCH_TRACER = "BatchTracer"
SHARD_MAP_TRACER = "ShardMapTracer"
REMAT_TRACER = "RematTracer"
PARTIAL_EVAL_TRACER = "JaxprTracer"
BACKWARD_NODE = "VJPNode"
HIJAX_CALLS = ("CustomVJPTraced", "CustomJVPTraced", "RematTraced")
HIJAX_RULES = ("CustomVJPTraced", "CustomJVPTraced")
HIJAX_EINSUM = "Einsum"
READ_EFFECT = "ReadEffect"
INNER_EFFECTS = ("NamedAxisEffect", "InternalMutableArrayEffect")
SCOPE = "Scope"
SCOPE_TRANSFORM = "Transform"
SQUEEZED_BLOCKS = ("Squeezed", "Mapped")
FORWARD_STACK = "JaxStackTraceBeforeTransformation"
WRAPPED_FUNCTION = "WrappedFun"
EXPORTED = "Exported"
FLAT_CALLBACK = "_FlatCallback"
FROZEN_DICT = "FrozenDict"
HASHABLE_FUNCTIONS = ("HashableFunction", "HashablePartial")
HASHABLE_VALUES = (
    "Unhashable",
    "WrapHashably",
    "HashableArray",
    "HashableDict",
    "_HashableByValue",
)
BOOKKEEPING = ("Store", "EqualStore", "DebugInfo", "Traceback", "SourceInfo", "NameStack")

# Functions, which are told by their frames.
STAGING_FUNCTIONS = (
    "trace_to_jaxpr",
    "trace_to_jaxpr_nocache",
    "trace_to_jaxpr_dynamic",
    "trace_to_jaxpr_dynamic2",
)
OPERATOR_SHIMS = ("meth", "op", "deferring_binary_op", "reraise_with_filtered_traceback")
JIT_IN_PYTHON = "cache_miss"
BIND_WITH_TRACE = "bind_with_trace"
EVAL_JAXPR = "eval_jaxpr"
BACKWARD_PASSES = ("backward_pass", "backward_pass3")
RULE_CALLERS = ("_flatten_bwd", "_flatten_fwd", "_flatten_jvp")
HIJAX_RULE_CALLERS = ("vjp_fwd", "vjp_bwd", "vjp_bwd_retval", "jvp")
RULE_THUNKS = ("process_custom_", "defjvps")
TRANSFORMED_FUNCTIONS = (
    "grad_f",
    "grad_f_aux",
    "value_and_grad_f",
    "vmap_f",
    "jacfun",
    "fun_remat",
)
CARRY_CHECK = "_check_carry_type"
BRANCH_CHECK = "_check_branch_outputs"
PMAP_WRAPPERS = ("wrapped", "lower")
OLD_PMAP_STAGING = "stage_parallel_callable"
OLD_BIND = "_true_bind"

# Local variables of those functions, and what their closures hold.
EVALUATED_EQUATION = "eqn"
SCAN_BODY, SCANNED_AVALS = "jaxpr", "x_avals"
WHILE_BODY, WHILE_PREDICATE = "body_jaxpr", "cond_jaxpr"
CHECKED_CARRY, ONCE_STRUCTURES_AGREE = "in_carry", "pvary_msg"
FALSE_BRANCH, TRUE_BRANCH, BRANCHES = "false_jaxpr", "true_jaxpr", "jaxprs"
RULE, RULE_PRIMALS, RULE_TANGENTS, RULE_COTANGENT = "f", "primals_out", "tangents_out", "ct"
PMAP_INFERENCE, PMAP_STATICS = "infer_params", "static_broadcasted_tuple"
PMAP_WRAPPED, PMAP_FUNCTIONS = "wrapped_fun", ("fun", "f")
UNRELATED_CELLS, PRIMAL_CELLS = ("cells", "sentinel", "debug_info", "dbg"), ("self", "fun")

# Modules and files.
CORE, CONFIG, PMAP = "jax._src.core", "jax._src.config", "jax._src.pmap"
PXLA = "jax._src.interpreters.pxla"
CORE_FILE, API_FILE = "jax/_src/core.py", "jax/_src/api.py"
API_WRAPPERS_FILE = "jax/_src/traceback_util.py"
API_CALLING_BACK = "flat_fun"  # From 0.12.2 on, `vmap` calls its function through this.
RULES_FILE, HIJAX_FILE = "custom_derivatives.py", "hijax.py"
CONTROL_FLOW = "control_flow"
# These ask about a device only to make a kernel for it. A mesh passes the answer on to them.
GPU_ONLY_FILES = ("/cudnn/", "/gpu_info.py", "/mosaic/gpu/", "/mosaic_gpu/", "/triton/", "/mesh.py")
CUDNN_ATTENTION = "dot_product_attention_"  # How the names of its primitives begin.
# What `BRIDGE` keeps of each plugin.
TOPOLOGY_MAKERS, BACKEND_MAKERS = "_topology_factories", "_backend_factories"
PLUGIN_CALLBACKS = "_plugin_callbacks"

RULE_PARAMS = ("bwd", "fwd_jaxpr_thunk", "fwd", "jvp_jaxpr_fun", "jvp_fun")

# The private attributes and params that are read where they are needed, by whose they are.
ATTRIBUTES = {
    "a tracer": ("_trace", "_line_info"),
    "a key": ("_base_array", "_impl"),
    "a jit": ("_jit_info",),
    "a Traced": (
        *("_params", "_consts", "_meta_tys_flat"),
        *("_args_flat", "_num_consts", "_lower_callable"),
    ),
    "a Lowered": ("_lowering",),
    "a sharding": ("_device_assignment",),
    "a topology": ("_make_compile_only_devices",),
    "a hijax equation": ("_prim",),
    "the sum of a gradient": ("val",),
}
# Before `jax.make_user_context`, every cache is keyed by this setting, and little else reads it.
OLD_CACHE_KEY = "jax_pgle_profiling_runs"
