"""The guard checks the target of a loss before the loss runs.

Without it, a bad label ends in a CUDA assert, or gives a wrong loss in silence.
"""

from remaplabels.loss_guard.mode import guard

__all__ = ["guard"]
