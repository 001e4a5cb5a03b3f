"""The compiler in the places where it has to work: new processes, threads, forks, other processors.

Where it cannot work, NumPy takes over.
"""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest
from random_chains import assert_runs_as_reference, random_case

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


def run_in_new_process(code, *, folder=None, variables=()):
    """Run the prelude and then the code, with these environment variables added. It must succeed."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    environment = dict(os.environ)
    environment.update(variables)
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)
    assert process.returncode == 0, process.stderr
    return process


def test_a_tiny_label_loads_no_compiler():
    process = run_in_new_process("""
        chain = rl.get_convention("brats2021").to_train()
        print(chain([0, 4]).tolist(), "llvmlite" in sys.modules)
    """)
    assert process.stdout == "[0, 3] False\n"


def test_the_first_larger_label_compiles_one_kernel_and_loads_no_framework():
    process = run_in_new_process("""
        chain = rl.get_convention("brats2021").to_train()
        chain([0, 4])
        print(chain(label)[:4].tolist(), len(compiler._kernels), {"torch", "monai", "numba"} & set(sys.modules))
    """)
    assert process.stdout == "[0, 1, 2, 3] 1 set()\n"


@pytest.mark.skipif(os.name != "posix", reason="needs setrlimit")
def test_nothing_is_kept_on_disk_and_a_full_one_does_no_harm(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        print(rl.RemapLabels({4: 3})(label)[:4].tolist(), len(compiler._kernels))
    """
    variables = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(tmp_path))
    variables["PYTHONDONTWRITEBYTECODE"] = "1"

    process = run_in_new_process(code, folder=tmp_path, variables=variables)

    assert process.stdout == "[0, 1, 2, 3] 1\n"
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
    process = run_in_new_process(f"""
        {breakage}
        print(rl.RemapLabels({{4: 3}})(label)[:4].tolist(), rl.OneHotLabels(5)(label).sum(axis=1).tolist())
        try:
            rl.AssertLabelRange(4)(label)
        except rl.LabelRangeError as error:
            print(str(error).splitlines()[0])
    """)
    assert process.stdout.splitlines() == [
        "[0, 1, 2, 3] [100, 100, 100, 0, 100]",
        "label 4 is outside 0..3 (100 elements, first at (3,))",
    ]
    assert process.stderr.count("cannot compile here") == 1


def test_a_compiler_can_be_collected_as_part_of_a_cycle():
    code = """
        import gc
        from remaplabels.engine.cpu.kernel.jit import Jit
        for _ in range(30):
            jit = Jit()
            jit.itself = jit
            del jit
            gc.collect()
        print("alive")
    """
    spoil_freed_memory = {"MALLOC_PERTURB_": "165"}
    assert run_in_new_process(code, variables=spoil_freed_memory).stdout == "alive\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_can_compile_if_it_was_forked_while_another_thread_compiled():
    """The first fork comes while the compiler is still being imported."""
    process = run_in_new_process("""
        import itertools, signal
        dtypes = ["uint8", "int16", "uint16", "int32", "int64", "float32", "float64"]

        def compile_many():
            for source_dtype, output_dtype in itertools.product(dtypes, dtypes):
                rl.Compose([rl.RemapLabels({4: 3}), rl.CastLabelDtype(output_dtype)])(label.astype(source_dtype))

        # These names load on first use. Load them now, so that the thread imports only the compiler.
        rl.Compose, rl.RemapLabels, rl.CastLabelDtype, rl.OneHotLabels
        thread = threading.Thread(target=compile_many)
        thread.start()
        statuses = []
        while thread.is_alive():
            child = os.fork()
            if child == 0:
                signal.alarm(60)  # which ends a child that waits for ever
                if rl.OneHotLabels(5)(label).sum(axis=1).tolist() != [100, 100, 100, 0, 100]:
                    os._exit(1)
                os._exit(0)
            _, status = os.waitpid(child, 0)
            statuses.append(status)
        print(len(statuses) > 3, set(statuses))
    """)
    assert process.stdout == "True {0}\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_inherits_the_loaded_compiler():
    process = run_in_new_process("""
        if os.fork() == 0:
            print(compiler._jit is not None, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert process.stdout == "True\n"


@pytest.mark.parametrize("engine", ["compiled"], indirect=True)
def test_many_threads_share_chains_while_they_compile(engine, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    shared_chain = rl.get_convention("cityscapes").to_train()
    stored = np.repeat([7, 23, 33, 0], 5000)
    dtypes = ["uint8", "int32", "float32"]

    def work(seed):
        assert_runs_as_reference(random_case(seed))
        label = stored.astype(dtypes[seed % 3])
        if label.dtype == "float32" and seed % 2 == 0:  # it then needs a wider reading than other threads are using
            label[0] += 0.0001
        return shared_chain(label)[::5000].tolist()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(work, range(60))) == [[0, 10, 18, 255]] * 60


@pytest.mark.parametrize("engine", ["compiled", "baseline"], indirect=True)
def test_hundreds_of_mappings_share_a_few_kernels(engine, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    rng = np.random.default_rng(0)
    for _ in range(500):
        shuffled_keys = rng.permutation(rng.integers(2, 256))
        keys = shuffled_keys[: rng.integers(1, 40)]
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
    ("machine", "shuffle_instruction"),
    [
        pytest.param(Machine("aarch64-unknown-linux-gnu", cpu="generic", features="+neon"), "tbl", id="Linux on ARM"),
        pytest.param(Machine("arm64-apple-darwin", cpu="apple-m1", features=""), "tbl", id="macOS on ARM"),
        pytest.param(Machine("x86_64-pc-windows-msvc", cpu="skylake-avx512", features="+avx2"), "pshufb", id="Windows"),
    ],
)
def test_kernels_compile_for_other_processors(engine, machine, shuffle_instruction, monkeypatch):
    monkeypatch.setattr(compiler, "_kernels", {})
    # Gather many kinds of kernel by running them here. The last two calls add forms that the random cases may lack.
    for seed in range(60):
        assert_runs_as_reference(random_case(seed))
    rl.get_convention("cityscapes").to_train()(np.zeros(100, np.uint8))
    rl.RemapLabels({3**power: power for power in range(39)})(np.zeros(100, np.int64))
    assert {kind.form for kind in compiler._kernels} >= {"spans", "ranges", "dense", "hashed"}

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target_machine = llvm.Target.from_triple(machine.triple).create_target_machine(machine.cpu, machine.features)
    for kind in compiler._kernels:
        code = Code("kernel", machine)
        write_kernel(code, kind)
        assembly = target_machine.emit_assembly(llvm.parse_assembly(str(code.module)))
        assert "ret" in assembly
        if kind.form == "shuffle":
            assert shuffle_instruction in assembly
