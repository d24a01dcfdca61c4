import gc


def _run() -> None:
    # Importing the numerical libraries makes a great many lasting objects. Looking through them
    # for garbage, during the imports and again at exit, would take a sixth of a short run.
    gc.set_threshold(200_000)
    from bayeslin._cli.main import main

    try:
        main(prog_name="bayeslin")
    finally:
        gc.freeze()


if __name__ == "__main__":
    _run()
