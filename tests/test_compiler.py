"""The compiler in the places where it has to work: new processes, threads, forks, other processors, and nowhere."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest
import reference

import remaplabels as rl
from remaplabels.engine.cpu import compiler, layouts
from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.loop import write_kernel
from remaplabels.engine.cpu.kernel.machine import Machine

PRELUDE = """
import os, sys, threading, numpy as np, remaplabels as rl
from remaplabels.engine.cpu import compiler
label = np.tile(np.uint8([0, 1, 2, 4]), 100)
"""


def python(code, folder=None, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_tiny_label_loads_no_compiler_and_the_first_real_one_is_compiled_for():
    done = python("""
        chain = rl.get_convention("brats2021").to_train()
        print(chain([0, 4]).tolist(), "llvmlite" in sys.modules)
        print(chain(label)[:4].tolist(), len(compiler._kernels), {"torch", "monai", "numba"} & set(sys.modules))
    """)
    assert done.stdout == "[0, 3] False\n[0, 1, 2, 3] 1 set()\n"


@pytest.mark.skipif(os.name != "posix", reason="needs setrlimit")
def test_nothing_is_kept_on_disk_and_a_full_one_does_no_harm(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        print(rl.RemapLabels({4: 3})(label)[:4].tolist(), len(compiler._kernels))
    """
    folders = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(tmp_path))
    assert python(code, tmp_path, PYTHONDONTWRITEBYTECODE="1", **folders).stdout == "[0, 1, 2, 3] 1\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "breakage",
    [
        "sys.modules['llvmlite'] = None",
        "import llvmlite.binding; llvmlite.binding.check_jit_execution = lambda: os.close(-1)",
    ],
    ids=["no LLVM", "no executable memory"],
)
def test_numpy_serves_where_no_kernel_can_be_built(breakage):
    done = python(f"""
        {breakage}
        print(rl.RemapLabels({{4: 3}})(label)[:4].tolist(), rl.OneHotLabels(5)(label).sum(axis=1).tolist())
        try:
            rl.AssertLabelRange(4)(label)
        except rl.LabelRangeError as error:
            print(str(error).splitlines()[0])
    """)
    assert done.stdout.splitlines() == [
        "[0, 1, 2, 3] [100, 100, 100, 0, 100]",
        "label 4 is outside 0..3 (100 elements, first at (3,))",
    ]
    assert done.stderr.count("cannot compile here") == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_compiles():
    """The first fork comes while the compiler is still being imported."""
    done = python("""
        import itertools, signal
        dtypes = ["uint8", "int16", "uint16", "int32", "int64", "float32", "float64"]

        def compile_many():
            for source, target in itertools.product(dtypes, dtypes):
                rl.Compose([rl.RemapLabels({4: 3}), rl.CastLabelDtype(target)])(label.astype(source))

        rl.Compose, rl.RemapLabels, rl.CastLabelDtype, rl.OneHotLabels
        thread = threading.Thread(target=compile_many)
        thread.start()
        statuses = []
        while thread.is_alive():
            child = os.fork()
            if child == 0:
                signal.alarm(60)
                os._exit(rl.OneHotLabels(5)(label).sum(axis=1).tolist() != [100, 100, 100, 0, 100])
            statuses.append(os.waitpid(child, 0)[1])
        print(len(statuses) > 3, set(statuses))
    """)
    assert done.stdout == "True {0}\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_inherits_the_loaded_compiler():
    done = python("""
        if os.fork() == 0:
            print(compiler._jit is not None, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout == "True\n"


@pytest.mark.parametrize("engine", ["compiled"], indirect=True)
def test_many_threads_share_chains_while_they_compile(engine, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    shared = rl.get_convention("cityscapes").to_train()
    stored = np.repeat([7, 23, 33, 0], 5000)

    def work(seed):
        steps, array = reference.random_case(seed)
        reference.check(steps, array, array, rl.Compose(steps))
        label = stored.astype(["uint8", "int32", "float32"][seed % 3])
        if seed % 6 == 2:  # which needs a wider reading than other threads are using
            label[0] += 0.0001
        return shared(label)[::5000].tolist()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(work, range(60))) == [[0, 10, 18, 255]] * 60


@pytest.mark.parametrize("engine", ["compiled", "baseline"], indirect=True)
def test_hundreds_of_mappings_share_a_few_kernels(engine, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    rng = np.random.default_rng(0)
    for _ in range(500):
        keys = rng.permutation(rng.integers(2, 256))[: rng.integers(1, 40)]
        table = rng.integers(0, 256, 256)
        label = rng.choice(keys, 200).astype(np.uint8)
        remap = rl.RemapLabels({int(key): int(table[key]) for key in keys}, unmapped=rng.choice(["keep", "error"]))
        np.testing.assert_array_equal(remap(label), table[label])
    assert len(compiler._kernels) <= 11


@pytest.mark.parametrize("engine", ["compiled"], indirect=True)
def test_a_failed_narrow_reading_leaves_nothing_in_an_output_of_zeros(engine, monkeypatch):
    monkeypatch.setattr(layouts, "ZEROED_FROM", 1)
    monkeypatch.setattr(layouts, "ALIGNED_FROM", 1)
    label = np.full(200, 257, np.int32)  # as a byte it would be 1
    assert not rl.RemapLabels({1: 5}, unmapped=0)(label).any()


@pytest.mark.parametrize("engine", ["compiled"], indirect=True)
@pytest.mark.parametrize(
    "machine",
    [
        Machine("aarch64-unknown-linux-gnu", "generic", "+neon"),
        Machine("arm64-apple-darwin", "apple-m1", ""),
        Machine("x86_64-pc-windows-msvc", "skylake-avx512", "+avx2"),
    ],
    ids=lambda machine: machine.triple,
)
def test_kernels_compile_for_other_processors(engine, machine, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    for seed in range(60):
        steps, array = reference.random_case(seed)
        reference.check(steps, array, array, rl.Compose(steps))
    rl.get_convention("cityscapes").to_train()(np.zeros(100, np.uint8))
    rl.RemapLabels({3**power: power for power in range(39)})(np.zeros(100, np.int64))
    assert {kind.form for kind in compiler._kernels} >= {"spans", "ranges", "dense", "hashed"}

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(machine.triple).create_target_machine(machine.cpu, machine.features)
    for kind in compiler._kernels:
        code = Code("kernel", machine)
        write_kernel(code, kind)
        assembly = target.emit_assembly(llvm.parse_assembly(str(code.module)))
        assert "ret" in assembly
        if kind.form == "shuffle":
            assert "tbl" in assembly or "pshufb" in assembly
