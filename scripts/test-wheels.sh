#!/bin/sh
# `test-wheels.sh PYTHON [PART...]` installs what `make wheels` left in dist/, and the sources, as
# users would: each into a new environment outside the checkout. The parts are x86_64, aarch64,
# clang and git.
set -eu

python=$1
shift
checkout=$PWD
work=$checkout/build/manylinux
corpus=$(realpath -m "${DWELL_CORPUS:-../shared/corpus}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
# The oldest and the newest, and each that a wheel is built for.
pythons="3.10 3.11 3.12 3.15"

# install_and_check NAME VERSION ARGUMENT... gives the arguments to `pip install`.
install_and_check() {
  environment=$scratch/$1 base=$work/python-$2-x86_64
  scripts/conda-env.sh "$base" x86_64 "python=$2"
  shift 2
  "$base/bin/python" -m venv --without-pip "$environment"
  "$python" -m pip --python "$environment" install --quiet --no-compile "$@"
  (cd "$scratch" && "$environment/bin/python" -I "$checkout/scripts/check_installation.py" "$corpus")
}

for part in ${*:-x86_64 aarch64 clang git}; do
  case $part in
  x86_64)
    for version in $pythons; do
      "$python" -m pip download --quiet --no-deps --no-index --find-links dist --only-binary :all: \
        --python-version "$version" --dest "$scratch/chosen-$version" dwell-nn
      install_and_check "wheel-$version" "$version" "$scratch/chosen-$version"/*.whl
    done ;;
  aarch64)
    # On the oldest glibc that the tag admits.
    export QEMU_LD_PREFIX="$work/toolchain/aarch64-conda-linux-gnu/sysroot"
    for version in 3.10 3.11 3.12; do
      base=$work/python-$version-aarch64
      QEMU_SET_ENV="LD_LIBRARY_PATH=$base/lib" scripts/test-arm-wheel.sh "$python" \
        dist/*-cp"$(echo "$version" | tr -d .)"-*aarch64.whl "$base/bin/python$version"
    done ;;
  clang)
    CC=clang-22 CXX=clang++-22 install_and_check clang 3.10 dist/*.tar.gz ;;
  git)
    install_and_check git 3.15 "git+file://$checkout" ;;
  *)
    echo "There is no part '$part'." >&2
    exit 1 ;;
  esac
done
