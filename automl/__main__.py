"""The process behind `automl` and `python -m automl`."""

import gc
import signal
import sys
from pathlib import Path


def run() -> None:
    from automl.cli.main import main

    # MLflow and the learning libraries load a million objects that live until the exit. Left to
    # its defaults, the collector walks them again and again during start-up and once more after.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    try:
        main(prog_name="automl")
    finally:
        gc.freeze()


if __name__ == "__main__":
    # `python -m` looks in the current folder first, where any file could stand in for a library.
    if Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
        del sys.path[0]
    run()
