"""Speed as ratios to peers in one run, on one thread each."""

import os

os.environ.update(OMP_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")
