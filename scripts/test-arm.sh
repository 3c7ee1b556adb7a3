#!/bin/bash
# `test-arm.sh PYTHON [ARGUMENT...]` cross-builds all of Dwell as a wheel, and runs it and the C++
# tests as two processors at once. The arguments go to GoogleTest.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$1
shift
root=$PWD/build/arm-root
build=build/arm
suites=(cpu passes platform)

# A wheel's tag and its module's name follow the Python that builds it.
version=$(basename "$(readlink "$root/usr/bin/python3")")
rm -f $build/*.whl
_PYTHON_HOST_PLATFORM=linux-aarch64 \
  SETUPTOOLS_EXT_SUFFIX=.cpython-$(tr -dc 0-9 <<<"$version")-aarch64-linux-gnu.so \
  "$python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir $build \
  -Cbuild-dir=$build -Ccmake.args=--preset=arm -Ccmake.build-type=Dev \
  -Cwheel.tags="cp$(tr -dc 0-9 <<<"$version")-none-linux_aarch64" \
  -Ccmake.define.Python_INCLUDE_DIR="$root/usr/include/$version" \
  -Cbuild.targets="dwell_cli;dwell_python;dwell_c$(printf ';test_%s' "${suites[@]}")" .

export DWELL_TEST_PERCENT=${DWELL_TEST_PERCENT:-5} QEMU_LD_PREFIX=$root
unset DWELL_MAX_ISA

# emulate CPU EXCLUDED_TESTS [ARGUMENT...]
emulate() {
  for suite in "${suites[@]}"; do
    qemu-aarch64 -cpu "$1" "$build/tests/$suite/test_$suite" --gtest_brief=1 --gtest_filter="-$2" \
      "${@:3}" 2>&1 | sed "s/^/$1: /" || return 1
  done
}

# Only 8-bit convolutions have other code for dot products, so these slow tests run once.
same_on_both='Chains.*:Batches.*:Copy.*:Elementwise.*:*/Float:*/float32'

emulate cortex-a53 '' "$@" &
without_dot=$!
status=0
emulate cortex-a76 "$same_on_both" "$@" || status=1
scripts/test-arm-wheel.sh "$python" $build/*.whl "$root/usr/bin/$version" || status=1
wait $without_dot || status=1
exit $status
