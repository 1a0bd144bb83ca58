"""Cached kernels follow every source that they depend on, and survive a damaged cache."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from treediff.jit.decorators import nonallocating_kernel
FACTOR = {factor}

@nonallocating_kernel
def scale_value(value):
    return value * FACTOR
"""
CALLER = """
import sys
from callee import scale_value
from treediff.jit.decorators import kernel

@kernel
def compute_total(value):
    return scale_value(value) + 1

assert "numba" not in sys.modules
print(compute_total(10), sum(compute_total.dispatcher.stats.cache_hits.values()))
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Runs a kernel whose callee is in another file. Returns its value and its cache hits."""
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONSAFEPATH": ""}

    def run(factor):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor=factor))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return tuple(map(int, subprocess.check_output(command, env=environment).split()))

    return run


def test_change_in_another_file_recompiles_caller(run_kernel):
    assert run_kernel(2) == (21, 0)
    assert run_kernel(2) == (21, 1)
    assert run_kernel(3) == (31, 0)


def test_damaged_entries_are_recompiled_and_replaced(run_kernel, tmp_path):
    run_kernel(2)
    (index_path,) = tmp_path.glob("kernels/compute_total-*.nbi")
    (data_path,) = tmp_path.glob("kernels/scale_value-*.nbc")
    index_path.write_bytes(index_path.read_bytes()[:10])
    content = data_path.read_bytes()
    data_path.write_bytes(content[:500].ljust(len(content), b"\0"))
    assert run_kernel(2) == (21, 0)
    assert run_kernel(2) == (21, 1)


def test_compiler_imports_scipy_package_before_its_submodule(tmp_path):
    """The opposite order deadlocks with a thread that imports the package."""
    script = """
import sys
requests = []
def record_import(event, args):
    if event == "import" and args[0].startswith("scipy.linalg"):
        requests.append("scipy.linalg" in sys.modules or args[0] == "scipy.linalg")
sys.addaudithook(record_import)
from treediff.jit.random import create_rng, sample_uniform
sample_uniform(create_rng(0))
assert requests and all(requests)
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
