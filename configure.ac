AC_PREREQ([2.69])
AC_INIT([linkx], [0.1.0])
AC_CONFIG_SRCDIR([linkx.pc.in])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${AR_FLAGS=cr}"
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

LINKX_WARNINGS
LINKX_SANITIZERS
LINKX_LTO

LINKX_LIBFABRIC([2.1])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0])
PKG_CHECK_MODULES([SODIUM], [libsodium])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing])])
AC_SEARCH_LIBS([dlopen], [dl])
LINKX_VERBS

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
LINKX_MPI
AC_ARG_WITH([fabtests],
	[AS_HELP_STRING([--with-fabtests=PREFIX],
		[where fabtests is installed, if it is not on the PATH])],
	[FABTESTS_BINDIR=$withval/bin],
	[FABTESTS_BINDIR=$LIBFABRIC_BINDIR])
AC_SUBST([FABTESTS_BINDIR])

AC_CONFIG_FILES([Makefile linkx.pc])
AC_OUTPUT

AC_MSG_NOTICE([
	libfabric:   $libfabric_version in $LIBFABRIC_LIBDIR
	verbs:       $have_verbs
	sanitizers:  $enable_sanitizers
	for tests:   cmocka $have_cmocka, Open MPI $have_mpi])
