#!/bin/bash
# The manual keeps in step with the code.
# shellcheck source=test/integration/docs-common.sh
source "$(dirname "$0")/docs-common.sh"

render() {
	groff -t -man -Tascii -P-cbu -ww "$ROOT/man/$1" 2>&1
}

# usage: mentions TEXT <WORDS
mentions() {
	local word count=0

	while read -r word; do
		grep -qwF -- "$word" <<<"$1" || fail "the manual lacks $word"
		count=$((count + 1))
	done
	((count)) || fail "there was nothing to look for"
}

# Both print a line for each setting: NAME, or NAME (default: VALUE).
settings_of_code() {
	"$HOSTS_SCRIPTS/with-stack" fi_info -e | awk '
		/^# FI_LINKX_/ {
			name = substr($2, 1, length($2) - 1)
			getline
			print name (match($0, / \(default: .*\)/) ? substr($0, RSTART, RLENGTH) : "")
		}' | sort
}

settings_of_page() {
	sed -n '/^\.SH RUNTIME/,/^\.SH/s/^\.BR\? \(FI_LINKX_[A-Z_]*\) \?/\1/p' \
		"$ROOT/man/fi_linkx.7" | tr -d '"' | sort
}

tool=$(render fi_linkx.1)
reference=$(render fi_linkx.7)
! grep -E '^(troff|tbl):|warning:' <<<"$tool$reference" || fail "a page is malformed"

[[ $(settings_of_code) ]] || fail "fi_info lists no settings"
diff <(settings_of_code) <(settings_of_page) || fail "the settings differ"

grep -oE '\bFI_OPT_LINKX_\w+|\(\*\w+\)' "$ROOT/include/rdma/fi_ext_linkx.h" |
	tr -d '(*)' | mentions "$reference"
sed -n '/LX_BROKEN/q; p' "$ROOT/prov/linkx/core/cause.c" | grep -oE 'FI_E[A-Z]+' |
	mentions "$reference"
fi_linkx --help | grep -oE -- '--[a-z]+|^  [a-z]+' | mentions "$tool"
sed -n 's/.*report(route, "\([a-z-]*\)".*/\1/p' "$ROOT/util/diagnose.c" | mentions "$tool"
sed -n '/^enum lx_record_type/,/LX_RECORD_TYPES/s/^\tLX_\(\w*\),/\1/p' \
	"$ROOT/prov/linkx/core/wire.h" | sed '$d' |
	awk '{ print "| " NR - 1 " | `" $0 "` |" }' | mentions "$(<"$ROOT/docs/wire.md")"
