"""The CPU kernel, as Python that runs once and writes LLVM's IR.

A Python ``if`` or ``for`` here is decided while the kernel is written, and costs nothing when it runs. What the
kernel itself decides is spelt ``with code.when(...)``, ``code.count(...)`` or ``code.repeat()``.
"""
