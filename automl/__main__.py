"""The process behind `automl` and `python -m automl`."""

import gc
import signal

from automl.cli.main import main


def run() -> None:
    # MLflow and the learning libraries load a million objects that live until the exit. Left to
    # its defaults, the collector walks them again and again during start-up and once more after.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    try:
        main(prog_name="automl")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
