#!/usr/bin/env bash
# On a GPU: diff must raise no alarm on unchanged runs, and must catch a kernel that is 10% slower.
# Usage: diff_pairs.sh GPU_TIMED_COMMAND WARMUP_EXAMPLE [MICROSECONDS] [PAIRS]
set -euo pipefail
command=$1 example=$2 micros=${3:-100} pairs=${4:-20}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

run() { GPU_TIMED_QUIET=1 GPU_TIMED_OUTPUT=$work/$1.json "$example" "$2" >/dev/null; }
status() { "$command" diff --fail-above 5% "$work/old.json" "$work/$1.json" >/dev/null && echo 0 || echo $?; }

quiet=0 caught=0
for _ in $(seq "$pairs"); do
    run old "$micros"
    run same "$micros"
    run slower $((micros * 11 / 10))
    [[ $(status same) != 0 ]] || quiet=$((quiet + 1))
    [[ $(status slower) != 1 ]] || caught=$((caught + 1))
done
echo "$micros µs kernel: no alarm on $quiet of $pairs unchanged pairs; caught $caught of $pairs slower ones"
((quiet == pairs && caught == pairs))
