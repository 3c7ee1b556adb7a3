#!/bin/bash
# Runs the cross-compiled tests as two processors at once. Arguments go to GoogleTest.
set -euo pipefail
cd "$(dirname "$0")/.."

build=build/arm-tests
export DWELL_TEST_ANSWERS=$build/answers
export DWELL_TEST_PERCENT=${DWELL_TEST_PERCENT:-5}
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
unset DWELL_MAX_ISA

# emulate CPU ISA EXCLUDED_TESTS [ARGUMENT...]
emulate() {
  DWELL_TEST_ISA=$2 qemu-aarch64 -cpu "$1" $build/tests/arm/test_arm --gtest_brief=1 \
    --gtest_filter="-$3" "${@:4}" 2>&1 | sed "s/^/$1: /"
}

# Only 8-bit convolutions have other code for dot products, so these slow tests run once.
same_on_both='Chains.*:Batches.*:Copy.*:Elementwise.*:*/Float:*/float32'

emulate cortex-a53 neon '' "$@" &
without_dot=$!
status=0
emulate cortex-a76 neondot "$same_on_both" "$@" || status=1
wait $without_dot || status=1
exit $status
