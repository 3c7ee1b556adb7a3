#!/bin/sh
# Installs Dwell as a user would, from a built wheel and from a git URL, each into a new
# environment outside the checkout, and runs a model on a photograph there.
# It compiles with the flags of `make dev`, so that the objects come from the cache.
set -eu

python=$1
checkout=$PWD
corpus=$(realpath -m "${DWELL_CORPUS:-../shared/corpus}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Left alone, scikit-build-core picks g++ where CMake picks c++, and the cache tells them apart.
export CXX="${CXX:-c++}"
unset PYTHONPATH
like_dev="-Cbuild-dir=build/wheel -Ccmake.args=--preset=dev -Ccmake.build-type=Dev
  -Ccmake.define.DWELL_BUILD_TESTS=OFF"

# install_and_check NAME ARGUMENT... gives the arguments to `pip install`.
install_and_check() {
  environment=$scratch/$1
  shift
  "$python" -m venv --without-pip "$environment"
  "$python" -m pip --python "$environment" install --quiet --no-compile "$@"
  "$environment/bin/python" -I "$checkout/scripts/check_installation.py" "$corpus"
}

"$python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$scratch" $like_dev .
if [ "$(stat --format=%s "$scratch"/dwell_nn-*.whl)" -ge 15000000 ]; then
  echo "The wheel has grown to 15 MB." >&2
  exit 1
fi

# The repository holds the files as they are now, less those that git ignores.
git init --quiet --bare --initial-branch=main "$scratch/dwell.git"
git --git-dir="$scratch/dwell.git" --work-tree=. add --all
git --git-dir="$scratch/dwell.git" --work-tree=. -c user.name=test -c user.email=test@localhost \
  commit --quiet --no-gpg-sign --message=Snapshot

cd "$scratch"
install_and_check from-wheel dwell_nn-*.whl
# pip clones into TMPDIR, and the cache must see the same relative paths as in the checkout.
export TMPDIR="$scratch" CCACHE_BASEDIR="$scratch"
install_and_check from-git $like_dev "git+file://$scratch/dwell.git"
