"""The benchmarks. Each gives our speed as a ratio to a peer's in the same run, with both on one thread."""

import os

os.environ.update(OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")
