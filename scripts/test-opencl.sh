#!/bin/sh
# Runs GPU tests on two more OpenCL drivers, neither of which becomes one of the system's:
#   Oclgrind    with small limits, and its checks for races and stray accesses
#   PoCL 7.1    from conda-forge, for its sub-groups
# `test-opencl.sh PYTHON all` also runs the kernel tests on each, which takes minutes.
set -eu

python=$1
extent=${2:-}
tests=build/dev/tests/gpu/test_gpu
pocl=$PWD/build/pocl
log=$PWD/build/oclgrind.log

# expect_passes FILTER fails if a test is skipped too.
expect_passes() {
  output=$("$tests" --gtest_brief=1 --gtest_filter="$1" 2>&1) && status=0 || status=$?
  echo "$output"
  [ "$status" = 0 ] && ! echo "$output" | grep -q 'SKIPPED\| 0 tests'
}

# on_oclgrind WORK_GROUP_SIZE FILTER
on_oclgrind() (
  export OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_LOG="$log" \
    OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_MAX_ERRORS=10 \
    OCLGRIND_NUM_THREADS=1 OCLGRIND_MAX_WGSIZE="$1" OCLGRIND_LOCAL_MEM_SIZE=16384
  expect_passes "$2"
  ! grep . "$log"
)

# These build no kernel on the device, or expect what only the usual limits allow.
not_kernels='GpuSource.*:GpuDriver.*:GpuFitting.*:GpuExtensions.*:GpuSubGroups.*:GpuBlocks.Fuse*'
not_kernels="$not_kernels:GpuPipeline.*:GpuBytes.Blocks*"

on_oclgrind 128 'GpuFitting.*'
[ "$extent" != all ] || on_oclgrind 64 "-$not_kernels"

if [ ! -f "$pocl/packages" ] && ! command -v micromamba >/dev/null; then
  echo "SKIPPED the sub-groups: PoCL 7.1 needs micromamba"
  exit 0
fi
scripts/conda-env.sh "$pocl" "$(uname -m)" pocl-cpu=7.1

export OCL_ICD_VENDORS="$pocl/etc/OpenCL/vendors" LD_LIBRARY_PATH="$pocl/lib"
export PYTHONPATH=build/dev/python:tests/python
expect_passes 'GpuSubGroups.*'
# This seed has a loop that PoCL 7.1 miscompiles, but for the prelude's EACH.
"$python" -m random_graphs --engines opencl --first 20 --count 1
if [ "$extent" = all ]; then
  "$python" -m random_graphs --engines opencl --count 200
  DWELL_TEST_GPU=opencl expect_passes '-GpuSource.*'
fi
