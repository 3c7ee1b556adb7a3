#!/bin/sh
# `wheels.sh BIN [MACHINE...]` builds the source archive and the manylinux wheels into dist/, on
# x86-64. BIN is the folder of a Python with pyproject.toml's group `wheels`.
set -eu

bin=$1
shift
machines=${*:-x86_64 aarch64}
work=$PWD/build/manylinux
# The last one's wheel keeps to the stable ABI, and so serves every later Python.
pythons="3.10 3.11 3.12"

export DWELL_TOOLCHAIN="$work/toolchain" DWELL_MACHINE _PYTHON_HOST_PLATFORM SETUPTOOLS_EXT_SUFFIX
export PATH="$bin:$PATH"
scripts/conda-env.sh "$DWELL_TOOLCHAIN" x86_64 nasm gxx_impl_linux-64=15.2 sysroot_linux-64=2.28 \
  gxx_impl_linux-aarch64=15.2 sysroot_linux-aarch64=2.28

# conda-forge has its compiler write its own folder into each binary's search path.
sed -i -E 's/-rpath +[^ }]+//g' "$DWELL_TOOLCHAIN"/lib/gcc/*/*/specs

rm -rf "$work/unchecked"
python -m build --sdist >/dev/null
for DWELL_MACHINE in $machines; do
  for python in $pythons; do
    # This machine's Python runs the build, against the headers of the target's.
    for machine in x86_64 "$DWELL_MACHINE"; do
      scripts/conda-env.sh "$work/python-$python-$machine" "$machine" "python=$python"
    done
    _PYTHON_HOST_PLATFORM=linux-$DWELL_MACHINE
    SETUPTOOLS_EXT_SUFFIX=.cpython-$(echo "$python" | tr -d .)-$DWELL_MACHINE-linux-gnu.so
    echo "Building for Python $python on $DWELL_MACHINE"
    pip --python "$work/python-$python-x86_64/bin/python" wheel --quiet --no-deps \
      --wheel-dir "$work/unchecked" -Cbuild-dir="$work/$DWELL_MACHINE" \
      -Ccmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/cmake/toolchains/manylinux.cmake" \
      -Ccmake.define.Python_INCLUDE_DIR="$work/python-$python-$DWELL_MACHINE/include/python$python" \
      -Ccmake.define.DWELL_SYSTEM_LIBRARIES=OFF -Ccmake.define.DWELL_DOWNLOADS="$PWD/build/downloads" .
  done
  # For another processor, auditwheel can only name the oldest tag that a wheel deserves.
  rm -rf "$work/checked"
  auditwheel repair --plat auto --wheel-dir "$work/checked" "$work"/unchecked/*_"$DWELL_MACHINE".whl
  for file in "$work"/checked/*.whl; do
    if ! echo "$file" | grep -qE "manylinux_2_(1.|2[0-8])_$DWELL_MACHINE.whl$"; then
      echo "$file needs more of the system than manylinux_2_28 allows." >&2
      exit 1
    fi
    wheel tags --remove --platform-tag "manylinux_2_28_$DWELL_MACHINE" "$file"
  done
  mv "$work"/checked/*.whl dist
done
ls -l dist
