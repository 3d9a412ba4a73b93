# shellcheck shell=bash
# Gets what linkx depends on: Debian's packages and, in $DEPS, what Debian
# lacks. Each step does nothing when its result is already there.

DEPS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")/.deps
readonly DEPS
readonly LIBFABRIC_OLDEST=2.1
# The Debian release that has that version, and the kernel for verbs guests.
readonly SUITE=trixie
readonly NEWEST_STACK=$DEPS/newest
readonly MPICH_STACK=$DEPS/mpich
readonly GUEST_KERNEL=$DEPS/guest-kernel

say() {
	echo "==> $*" >&2
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "there is no sudo; run this as root, then try again: $*"
	fi
}

# usage: logged LOG COMMAND...
# Keeps COMMAND's output in LOG, and shows the end of it on failure.
logged() {
	local log=$1

	shift
	mkdir -p "$(dirname "$log")"
	# In the background, because a condition would switch off set -e inside.
	("$@") >"$log" 2>&1 &
	wait $! && return
	tail -n 40 "$log" >&2
	die "$1 failed; the whole log is $log"
}

install_packages() {
	local package missing=()

	command -v apt-get >/dev/null ||
		die "this needs Debian; elsewhere, use autoreconf -i and configure"
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "Installing ${missing[*]}"
	as_root apt-get -qq update
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# usage: once NAME COMMAND...
# The stamp is written last, so an interrupted step is done again.
once() {
	mkdir -p "$DEPS"
	{
		flock 9
		if [[ ! -e $DEPS/$1.done ]]; then
			say "Preparing $1 in ${DEPS##*/}/, which takes a minute or two"
			logged "$DEPS/$1.log" "${@:2}"
			touch "$DEPS/$1.done"
		fi
	} 9>"$DEPS/$1.lock"
}

# Sets LIBFABRIC_PREFIX.
need_libfabric() {
	local packaged

	packaged=$(LC_ALL=C apt-cache policy libfabric-dev | awk '/Candidate:/ { print $2 }')
	if [[ $packaged == [0-9]* ]] &&
		dpkg --compare-versions "$packaged" ge "$LIBFABRIC_OLDEST"; then
		install_packages libfabric-dev libfabric-bin
		LIBFABRIC_PREFIX=/usr
	else
		LIBFABRIC_PREFIX=$DEPS/libfabric
		once libfabric-source fetch_libfabric_source
		once libfabric build_libfabric
	fi
}

need_fabtests() {
	once libfabric-source fetch_libfabric_source
	once fabtests build_fabtests
}

# Leaves $NEWEST_STACK absent on a machine without micromamba.
need_newest_stack() {
	if command -v micromamba >/dev/null; then
		once newest create_stack "$NEWEST_STACK" libfabric 'openmpi>=5' ucx
	fi
}

need_mpich() {
	if command -v micromamba >/dev/null; then
		once mpich create_stack "$MPICH_STACK" libfabric mpich
	fi
}

debian_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# usage: enter_suite deb|deb-src DIRECTORY
# Moves to a new directory, where apt sees $SUITE alone. The system's sources
# and state stay as they are.
enter_suite() {
	local work=$2 mirror

	[[ $(debian_mirror) ]] || as_root apt-get update
	mirror=$(debian_mirror)
	[[ $mirror ]] || die "apt knows no Debian mirror"
	rm -rf "$work"
	mkdir -p "$work"/{empty,lists/partial}
	cd "$work" || return
	echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"$mirror $SUITE main" >sources.list
	suite_apt get update --error-on=any
}

# usage: suite_apt get|cache ARGUMENT...
suite_apt() {
	"apt-$1" -o "Dir::Etc::SourceList=$PWD/sources.list" \
		-o "Dir::Etc::SourceParts=$PWD/empty" -o "Dir::Cache=$PWD" \
		-o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null \
		-o "APT::Sandbox::User=$(id -un)" "${@:2}"
}

fetch_libfabric_source() {
	enter_suite deb-src "$DEPS/apt"
	suite_apt get source libfabric
	rm -rf "$DEPS/libfabric-source"
	mv libfabric-*/ "$DEPS/libfabric-source"
	rm -rf "$DEPS/apt"
}

# Unpacks a kernel in $GUEST_KERNEL, without installing it.
unpack_guest_kernel() {
	local image

	rm -rf "$GUEST_KERNEL"
	enter_suite deb "$GUEST_KERNEL/apt"
	image=$(suite_apt cache depends linux-image-amd64 |
		awk '/Depends: linux-image/ { print $2 }')
	suite_apt get download "$image"
	dpkg -x ./*.deb "$GUEST_KERNEL"
	cd "$GUEST_KERNEL" || return
	mv usr/lib lib
	mv boot/vmlinuz-* vmlinuz
	rm -rf apt lib/modules/*/kernel/{sound,drivers/{gpu,media}}
	busybox depmod -b . "${image#linux-image-}"
}

# usage: build_and_install SOURCE_DIRECTORY CONFIGURE_OPTION...
build_and_install() {
	cd "$1" || return
	shift
	./autogen.sh
	./configure --disable-static --disable-dependency-tracking "$@"
	make -j"$(nproc)" install
	make clean
}

build_libfabric() {
	build_and_install "$DEPS/libfabric-source" --prefix="$LIBFABRIC_PREFIX" \
		--disable-{efa,psm2,psm3,opx,usnic,sockets,ucx,cxi,lpp} \
		--without-{cuda,ze,rocr}
	# libtool would put this libfabric ahead of LD_LIBRARY_PATH's.
	rm "$LIBFABRIC_PREFIX/lib/libfabric.la"
}

build_fabtests() {
	build_and_install "$DEPS/libfabric-source/fabtests" \
		--prefix="$DEPS/fabtests" --with-libfabric="$LIBFABRIC_PREFIX" \
		--disable-{efa,lpp}
}

create_stack() {
	rm -rf "$1"
	micromamba create --yes --prefix "$1" --override-channels \
		--channel conda-forge "${@:2}"
}
