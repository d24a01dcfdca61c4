import os

# Tests run in parallel, and their matrices are too small to gain from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"
os.environ.setdefault("PYTENSOR_FLAGS", "traceback__limit=0")
