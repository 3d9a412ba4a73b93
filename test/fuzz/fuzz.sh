#!/bin/bash
# Runs every fuzzer briefly, from a fixed seed. FUZZ_RUNS makes it longer.
set -euo pipefail
: "${top_srcdir:?}" "${top_builddir:?}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! clang -x c -fsanitize=fuzzer,address,undefined -o "$scratch/probe" - \
	<<<'int LLVMFuzzerTestOneInput(void) { return 0; }'; then
	echo "SKIP: fuzzing needs clang and its libFuzzer" >&2
	exit 77
fi
make -s -C "$top_builddir" fuzzers

for source in "$top_srcdir"/test/fuzz/fuzz_*.c; do
	fuzzer=$top_builddir/test/fuzz/$(basename "$source" .c)
	options=(-seed=1 -runs="${FUZZ_RUNS:-50000}" -max_len=1024 -len_control=20
		-close_fd_mask=2 -verbosity=0 -print_funcs=0 -artifact_prefix="$fuzzer-")
	[[ ! -f ${source%.c}.dict ]] || options+=(-dict="${source%.c}.dict")
	echo "$fuzzer"
	"$fuzzer" "${options[@]}"
done
