"""Run sections of the benchmarks: python -m benchmarks [SECTION...] [--publish]"""

import argparse

from benchmarks import commands, files, gpu, guard, hosts, latency, merging, scale, spaces, transforms, workers
from benchmarks.publish import publish

# Each section yields its results, and has a table of the same name in docs/benchmarks.md.
SECTIONS = {
    "workers": workers.run,
    "start": workers.start,
    "monai": files.in_monai,
    "formats": files.in_every_format,
    "transforms": transforms.run,
    "encoding": spaces.encoding,
    "targets": spaces.targets,
    "hosts": hosts.run,
    "overhead": hosts.overhead,
    "latency": latency.run,
    "guard": guard.run,
    "commands": commands.run,
    "merging": merging.run,
    "merging-memory": merging.memory,
    "scale": scale.run,
    "gpu": gpu.run,
}
DEFAULT_SECTIONS = [section for section in SECTIONS if section != "gpu"]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument(
        "sections", nargs="*", default=DEFAULT_SECTIONS, help=f"of {', '.join(SECTIONS)} (default: all but gpu)"
    )
    parser.add_argument("--publish", action="store_true", help="rewrite their tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    for section in arguments.sections:
        results = []
        for result in SECTIONS[section]():
            print(result, flush=True)
            results.append(result)
        print(f"{section}: {sum(result.holds for result in results)} of {len(results)} hold\n")
        if arguments.publish:
            publish(section, results)


if __name__ == "__main__":
    main()
