"""Running a job in a new interpreter, and measuring its time and memory."""

import subprocess
import sys

from benchmarks.results import Footprint
from benchmarks.timing import timed

# This reads Linux's high-water mark, in KiB. getrusage would give that of the process which started the job.
PRINT_PEAK_MEMORY = r"""
import re
print(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""


def run_python(*arguments):
    """Run a new interpreter with these arguments, and return what it printed."""
    process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def time_python(*arguments):
    """The seconds that a new interpreter takes from start to end."""
    _, seconds = timed(run_python, *arguments)
    return seconds


def measure_script(work, script, *arguments, memory_limit=None):
    """The time and the peak memory of a script, which finds the arguments in ``sys.argv``."""
    printed, seconds = timed(run_python, "-c", script + PRINT_PEAK_MEMORY, *arguments)
    peak_kib = int(printed.split()[-1])
    return Footprint(work=work, seconds=seconds, peak_memory=peak_kib * 1024, memory_limit=memory_limit)
