import gc
import os


def _run() -> None:
    # Importing the numerical libraries makes a great many lasting objects. Looking through them
    # for garbage, during the imports and again at exit, would take a sixth of a short run.
    gc.set_threshold(200_000)
    # PyTensor records a stack for each variable that it makes, to help debug a user's own graph.
    os.environ["PYTENSOR_FLAGS"] = "traceback__limit=0," + os.environ.get("PYTENSOR_FLAGS", "")
    from bayeslin._cli.main import main

    try:
        main(prog_name="bayeslin")
    finally:
        gc.freeze()


if __name__ == "__main__":
    _run()
