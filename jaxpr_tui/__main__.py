import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working directory first, where a user's `token.py` or `queue.py` would
    # replace a module that we import. Only the tracing child needs that directory.
    if sys.path[0] == os.getcwd():
        del sys.path[0]

    from jaxpr_tui.cli import main

    sys.exit(main())
