#!/bin/sh
# `test-arm-wheel.sh PYTHON WHEEL ARM_PYTHON` installs an aarch64 wheel outside the checkout, and
# holds it to the dev build's answers under QEMU. QEMU_LD_PREFIX names the C library's root.
set -eu

python=$1 wheel=$2 arm_python=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m pip install --quiet --no-compile --target "$scratch/packages" --only-binary :all: \
  --python-version "${arm_python##*python}" --platform linux_aarch64 \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 "$wheel"
PYTHONPATH=build/dev/python "$python" tests/arm/answers.py record "$scratch/answers"

export PYTHONPATH="$scratch/packages" OPENBLAS_NUM_THREADS=1
qemu-aarch64 -cpu cortex-a53 "$arm_python" tests/arm/answers.py neon "$scratch/answers"
qemu-aarch64 -cpu cortex-a76 "$arm_python" tests/arm/answers.py neondot "$scratch/answers"
unset PYTHONPATH
[ ! -d "${DWELL_CORPUS:-../shared/corpus}" ] || "$python" scripts/same_bits.py build/dev/cli/dwell \
  qemu-aarch64 -cpu cortex-a76 "$scratch/packages/dwell/bin/dwell"
