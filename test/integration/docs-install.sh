#!/bin/bash
# An installed linkx runs, and programs compile against it.
# shellcheck source=test/integration/docs-common.sh
source "$(dirname "$0")/docs-common.sh"

hosts_enter "$@"
cd "$TMPDIR"
prefix=$TMPDIR/prefix
MAKEFLAGS='' make -s -C "$top_builddir" install prefix="$prefix" \
	libdir="$prefix/lib" >/dev/null
# The file was made when configure ran, for the prefix of that time.
sed -i "s|^prefix=.*|prefix=$prefix|; s|^libdir=.*|libdir=$prefix/lib|" \
	"$prefix/lib/pkgconfig/linkx.pc"
PKG_CONFIG_PATH=$(sed -n 's/^LIBFABRIC_LIBDIR = //p' "$top_builddir/Makefile")
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig:$PKG_CONFIG_PATH/pkgconfig
read -ra flags <<<"$(pkg-config --cflags --libs linkx) -Wall -Werror"

FI_PROVIDER_PATH=$(pkg-config --variable=providerdir linkx) \
	expect 0 "$prefix/bin/fi_linkx" rails
says '^link shm\+tcp'
expect 0 "$prefix/bin/fi_linkx" --version
says "^fi_linkx $(pkg-config --modversion linkx),"
[[ -f $prefix/share/man/man1/fi_linkx.1 ]] || fail "fi_linkx(1) is not installed"

cat >header.c <<-END
	#include <rdma/fi_ext_linkx.h>
	int main(void) { return !fi_version() || !sizeof(struct fi_linkx_ops); }
END
expect 0 cc -std=c11 -o header header.c "${flags[@]}"
expect 0 c++ -x c++ -o header header.c "${flags[@]}"

groff -t -man -Tascii -P-cbu "$prefix/share/man/man7/fi_linkx.7" |
	sed -n '/#include <stdio.h>/,/^SEE ALSO/p' | sed '$d' >example.c
grep -q FI_LINKX_TIMED example.c || fail "fi_linkx(7) has no example"
expect 0 cc -shared -fPIC -Wl,--no-undefined -o example.so example.c "${flags[@]}"
