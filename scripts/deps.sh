# shellcheck shell=bash
# Gets what linkx depends on: Debian's packages and, in $DEPS, what Debian
# lacks. Each step does nothing when its result is already there.

DEPS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")/.deps
readonly DEPS
readonly LIBFABRIC_OLDEST=2.1
# The Debian release whose source package has that version.
readonly LIBFABRIC_SUITE=trixie
readonly NEWEST_STACK=$DEPS/newest
readonly MPICH_STACK=$DEPS/mpich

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

# apt gets a source list and a state of its own, and the system's stay as
# they are.
fetch_libfabric_source() {
	local work=$DEPS/apt mirror
	local apt=(apt-get -o "Dir::Etc::SourceList=$work/sources.list"
		-o "Dir::Etc::SourceParts=$work/empty" -o "Dir::Cache=$work"
		-o "Dir::State::Lists=$work/lists" -o "APT::Sandbox::User=$(id -un)")

	[[ $(debian_mirror) ]] || as_root apt-get update
	mirror=$(debian_mirror)
	[[ $mirror ]] || die "apt knows no Debian mirror"
	rm -rf "$work" "$DEPS/libfabric-source"
	mkdir -p "$work"/{empty,lists/partial}
	cd "$work" || return
	echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"$mirror $LIBFABRIC_SUITE main" >sources.list
	"${apt[@]}" update --error-on=any
	"${apt[@]}" source libfabric
	mv libfabric-*/ "$DEPS/libfabric-source"
	rm -rf "$work"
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
