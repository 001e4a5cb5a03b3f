"""The CPU kernel, as Python that runs once and writes LLVM's IR. Start reading at ``loop``.

A Python ``if`` or ``for`` here is decided while the kernel is written, and costs nothing when it runs. What the
kernel itself decides is spelt ``with code.when(...)``, ``with code.for_range(...)`` or ``with code.repeat()``.

- ``read``, ``look_up`` and ``write`` are the three stages of a pass, and ``frame`` is what they share.
- ``vectors``, ``memory`` and ``code`` are the small language in which those are written.
- ``machine`` has what differs among processors, and ``jit`` turns the IR into a function that Python can call.
"""
