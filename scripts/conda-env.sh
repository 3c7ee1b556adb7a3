#!/bin/sh
# `conda-env.sh FOLDER MACHINE PACKAGE...` installs packages of conda-forge for x86_64 or aarch64,
# unless the folder has them already.
set -eu

folder=$1 machine=$2
shift 2
[ "$(cat "$folder/packages" 2>/dev/null)" != "$*" ] || exit 0

if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba: https://mamba.readthedocs.io" >&2
  exit 1
fi
platform=linux-$(echo "$machine" | sed s/x86_64/64/)
rm -rf "$folder"
CONDA_OVERRIDE_GLIBC=2.28 micromamba create --yes --quiet --no-pyc --prefix "$(realpath -m "$folder")" \
  --platform "$platform" --override-channels --channel conda-forge "$@"
echo "$*" >"$folder/packages"
