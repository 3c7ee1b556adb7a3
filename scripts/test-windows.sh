#!/bin/bash
# test-windows.sh PYTHON [PYTEST_ARGUMENT...] tests build/windows under Wine, beside build/dev.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build/windows
# Wine takes the encoding of file names from the locale.
export LC_ALL=C.UTF-8 WINEPREFIX=$build/wine WINEDEBUG=-all
# Without these it would offer to download .NET and a browser, and add to the user's menus.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
unset DISPLAY WAYLAND_DISPLAY

# A server that stays saves each program the start of Wine's services.
mkdir -p "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill' EXIT
wineboot --init

status=0
for suite in platform cpu; do
  WINEPATH=Z:$build/installed/bin wine "$build/tests/$suite/test_$suite.exe" --gtest_brief=1 ||
    status=1
done
"$1" scripts/same_bits.py build/dev/cli/dwell wine "$build/installed/bin/dwell.exe" || status=1
"$1" -m pytest tests/windows "${@:2}" || status=1
exit $status
