import os

# Read when the libraries load, here and in every child process. Threads that spin while they wait
# take the cores of the tests that run beside them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("PYTHONFAULTHANDLER", "1")  # a child that crashes says where
