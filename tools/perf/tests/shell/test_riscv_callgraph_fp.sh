#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Check RISC-V callgraphs are complete in fp mode

set -e

# shellcheck source=/dev/null
. "$(dirname "$0")"/lib/perf_has_symbol.sh

[[ $(uname -m) == riscv* ]] || exit 2
skip_test_missing_symbol leafloop

data=$(mktemp /tmp/__perf_test.perf.data.XXXXX)
trap 'rm -f "$data" "$data.old"' EXIT

# Not every machine can sample cycles.
perf record -o "$data" --call-graph fp -e cpu-clock:u -F 100 -- perf test -w leafloop

# One line for each sample in leaf(), with its first three functions.
chains=$(perf script -i "$data" -F ip,sym |
	awk -v RS= '$2 == "leaf" { print $2, $4, $6 }' | sort -u)
echo "$chains"
[ "$chains" = "leaf parent leafloop" ]
