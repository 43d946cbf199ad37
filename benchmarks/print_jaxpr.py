"""The peer for start-up and memory: a process that traces a model and prints its jaxpr."""

import json
import resource
import sys
import time

import jax

from tests.programs import models

if __name__ == "__main__":
    function, args = getattr(models, sys.argv[1])(int(sys.argv[2]))
    jaxpr = jax.make_jaxpr(function)(*args)
    start = time.perf_counter()
    text = str(jaxpr)
    seconds = time.perf_counter() - start
    print(text)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"str": seconds, "peak": peak}), file=sys.stderr)
