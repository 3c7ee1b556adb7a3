#!/bin/bash
# Fuzzes each reader for SECONDS, one to a core, from the seeds under build/fuzz/seeds. What a
# search learns stays in build/fuzz/corpus, and what it finds goes to build/fuzz/findings.
#
#   scripts/fuzz.sh SECONDS FORMAT...
set -euo pipefail
cd "$(dirname "$0")/../build/fuzz"
seconds=$1
shift

# Deep records of each allocation, and a second stack, would slow the search.
export ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=32:detect_stack_use_after_return=0

fuzz() {
  mkdir -p "corpus/$2" findings
  status=0
  "tests/fuzz/fuzz_$2" "corpus/$2" "seeds/$2" -max_total_time="$1" -max_len=16384 -timeout=10 \
    -malloc_limit_mb=256 -artifact_prefix="findings/$2-" >"$2.log" 2>&1 || status=$?
  echo "$2: $(grep -E '^(Done|SUMMARY)' "$2.log")"
  return $status
}
export -f fuzz
printf '%s\n' "$@" | xargs --max-procs="$(nproc)" --max-args=1 bash -c 'fuzz "$@"' - "$seconds"
