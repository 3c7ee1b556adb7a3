#!/bin/sh
# Unpacks Debian's arm64 builds of the given packages, with all that they need, into build/arm-root.
# It installs nothing, so this machine's own packages stay as they are.
set -eu

root=$PWD/build/arm-root
[ "$(cat "$root/packages" 2>/dev/null)" != "$*" ] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
apt="apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oAPT::Sandbox::User=$(id -un)
  -oDir::State=$state -oDir::State::status=$state/status -oDir::Cache=$state"
$apt update
$apt install --download-only --no-install-recommends "$@"

rm -rf "$root"
mkdir -p "$root"
for package in "$state"/archives/*.deb; do dpkg --extract "$package" "$root"; done
# An absolute link would lead to this machine's files.
find "$root" -type l -lname '/*' -exec sh -c \
  'for link; do ln -sfnr "$0$(readlink "$link")" "$link"; done' "$root" {} +
echo "$*" >"$root/packages"
