# One Makefile for the whole tree. Each folder's Makefile.include adds to the
# lists below with +=, and names its headers among its sources.
#
# Every library's headers are already on the include path. To link:
#
#	$(PROVIDER_LIBS)	all that the provider needs
#	$(LIBFABRIC_LIBS), $(HWLOC_LIBS), $(SODIUM_LIBS), $(VERBS_LIBS)
#	$(CMOCKA_LIBS)		under "if HAVE_CMOCKA"
#	$(MPI_LIBS)		under "if HAVE_MPI", with x_CFLAGS = $(MPI_PROGRAM_CFLAGS)
#
# A target's own x_CFLAGS, x_CPPFLAGS or x_LDFLAGS replaces the AM_ variable,
# so it should start with it.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h \
	-I$(srcdir)/include -I$(srcdir)/prov -I$(srcdir)/test \
	$(LIBFABRIC_CFLAGS) $(HWLOC_CFLAGS) $(SODIUM_CFLAGS) $(VERBS_CFLAGS) \
	$(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARNING_CFLAGS) \
	$(SANITIZER_CFLAGS) $(LTO_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed

PROVIDER_LIBS = $(LIBFABRIC_LIBS) $(HWLOC_LIBS) $(SODIUM_LIBS) $(VERBS_LIBS)

# MPI programs stand for users' programs, so they are never instrumented.
MPI_PROGRAM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(MPI_CFLAGS)

providerdir = $(libdir)/libfabric
rdmaincludedir = $(includedir)/rdma

provider_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
rdmainclude_HEADERS =
noinst_HEADERS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
TESTS =
CLEANFILES =
PHONY_TARGETS =
pkgconfig_DATA = linkx.pc
EXTRA_DIST = bootstrap scripts/deps.sh \
	test/hosts.sh test/rails.sh test/mpi.sh test/hostctl test/host-ssh \
	test/with-stack

# TEST_STACK names a prefix with another libfabric and Open MPI to run on.
TEST_STACK ?=
# TEST_MPICH names a prefix with MPICH.
TEST_MPICH ?= $(wildcard $(abs_top_srcdir)/.deps/mpich)

# What tests, benchmarks and the demo run under. A recipe of your own can say:
#	$(RUN_ENVIRONMENT) $(srcdir)/test/SCRIPT
RUN_ENVIRONMENT = export \
	top_srcdir='$(abs_top_srcdir)' \
	top_builddir='$(abs_top_builddir)' \
	FI_PROVIDER_PATH='$(abs_top_builddir)/.libs' \
	PATH='$(FABTESTS_BINDIR):$(LIBFABRIC_BINDIR)':"$$PATH" \
	LD_LIBRARY_PATH='$(TEST_STACK:%=%/lib:)$(LIBFABRIC_LIBDIR)'"$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	TEST_STACK='$(TEST_STACK)' \
	TEST_MPICH='$(TEST_MPICH)' \
	TEST_PRELOAD='$(SANITIZER_RUNTIME)' \
	UBSAN_OPTIONS=print_stacktrace=1;
AM_TESTS_ENVIRONMENT = $(RUN_ENVIRONMENT)

# A test that hangs fails, and the rest still run.
TEST_TIMEOUT = 600
TEST_EXTENSIONS = .sh
LOG_COMPILER = timeout --kill-after 5 $(TEST_TIMEOUT)
SH_LOG_COMPILER = $(LOG_COMPILER) bash

AM_DISTCHECK_CONFIGURE_FLAGS = PKG_CONFIG_PATH='$(LIBFABRIC_LIBDIR)/pkgconfig' \
	--with-fabtests='$(FABTESTS_BINDIR)/..'

include prov/Makefile.include
include util/Makefile.include
include man/Makefile.include
include test/unit/Makefile.include
include test/sim/Makefile.include
include test/fuzz/Makefile.include
include test/api/Makefile.include
include test/integration/Makefile.include
include examples/rpc/Makefile.include
include test/rpc/Makefile.include
include test/chaos/Makefile.include
include test/verbs/Makefile.include
include test/bench/Makefile.include

# make check-stack TEST_STACK=PREFIX repeats the tests that depend on the
# versions of libfabric and Open MPI.
STACK_TESTS = test/api/local.sh test/api/tcp.sh test/integration/mpi-% \
	test/integration/fabtests-data-r% test/integration/docs-commands.sh
check-stack:
	$(MAKE) $(AM_MAKEFLAGS) check TEST_SUITE_LOG=test-suite-stack.log \
		TESTS='$(filter $(STACK_TESTS),$(TESTS))'

# For sanitized builds: leaves out what would show them nothing new.
check-short:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(filter-out $(LONG_TESTS),$(TESTS))'
LONG_TESTS = test/integration/fabtests-rdm-% test/integration/fabtests-data-local.sh \
	test/integration/fabtests-data-rxm.sh test/integration/docs-% \
	test/integration/demo.sh test/fuzz/% test/verbs/%
CLEANFILES += test-suite-stack.log

# make run COMMAND='fi_info -p linkx' runs anything as a test would be run.
run: all
	@$(RUN_ENVIRONMENT) $(COMMAND)

.PHONY: check-stack check-short run $(PHONY_TARGETS)
