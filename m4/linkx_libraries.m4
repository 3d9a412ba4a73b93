# LINKX_SYSTEM_HEADERS(VARIABLE)
# Turns -I into -isystem, since our warnings are not for others' headers.
AC_DEFUN([LINKX_SYSTEM_HEADERS],
	[$1=`echo " $$1" | sed 's/ -I/ -isystem /g'`])

# LINKX_LIBFABRIC(OLDEST_VERSION)
# Sets LIBFABRIC_CFLAGS, _LIBS, _LIBDIR and _BINDIR.
AC_DEFUN([LINKX_LIBFABRIC], [
	AC_ARG_WITH([libfabric],
		[AS_HELP_STRING([--with-libfabric=PREFIX],
			[where libfabric is installed, if pkg-config does not know])],
		[], [with_libfabric=yes])
	# pkg-config knows the system's own layout best.
	AS_IF([test "$with_libfabric" = /usr], [with_libfabric=yes])
	AS_IF([test "$with_libfabric" != yes], [
		linkx_path=$with_libfabric/lib/pkgconfig:$with_libfabric/lib64/pkgconfig
		AS_IF([PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR=$linkx_path \
			$PKG_CONFIG --exists libfabric], [],
			[AC_MSG_ERROR([there is no libfabric.pc under $with_libfabric])])
		export PKG_CONFIG_PATH=$linkx_path${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
	])
	PKG_CHECK_MODULES([LIBFABRIC], [libfabric >= $1], [],
		[AC_MSG_ERROR([linkx needs libfabric $1 or later.
Name one with --with-libfabric=PREFIX, or let ./bootstrap build one.])])
	LINKX_SYSTEM_HEADERS([LIBFABRIC_CFLAGS])
	libfabric_version=`$PKG_CONFIG --modversion libfabric`
	AC_SUBST([LIBFABRIC_LIBDIR], [`$PKG_CONFIG --variable=libdir libfabric`])
	AC_SUBST([LIBFABRIC_BINDIR], [`$PKG_CONFIG --variable=prefix libfabric`/bin])

	# A run path, unlike the older rpath, yields to LD_LIBRARY_PATH, which
	# is how one binary is run on another libfabric.
	AS_IF([test "$with_libfabric" != yes], [AS_VAR_APPEND([LIBFABRIC_LIBS],
		[" -Wl,--enable-new-dtags,-rpath,$LIBFABRIC_LIBDIR"])])
])

# Sets VERBS_CFLAGS, VERBS_LIBS and HAVE_VERBS.
AC_DEFUN([LINKX_VERBS], [
	AC_ARG_WITH([verbs],
		[AS_HELP_STRING([--without-verbs], [do not use libibverbs])])
	have_verbs=no
	AS_IF([test "$with_verbs" != no],
		[PKG_CHECK_MODULES([VERBS], [libibverbs], [have_verbs=yes], [:])])
	AS_IF([test "$with_verbs,$have_verbs" = yes,no],
		[AC_MSG_ERROR([--with-verbs needs libibverbs])])
	AS_IF([test "$have_verbs" = yes],
		[AC_DEFINE([HAVE_VERBS], [1], [Defined if libibverbs is used.])])
	AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])
])

# Sets MPI_CFLAGS, MPI_LIBS and HAVE_MPI, from Open MPI's compiler wrapper.
AC_DEFUN([LINKX_MPI], [
	AC_ARG_VAR([MPICC], [Open MPI's C compiler, for tests and benchmarks])
	AC_CHECK_PROGS([MPICC], [mpicc.openmpi mpicc], [false])
	have_mpi=no
	AS_IF([MPI_CFLAGS=`$MPICC --showme:compile 2>/dev/null` &&
		MPI_LIBS=`$MPICC --showme:link`], [have_mpi=yes])
	LINKX_SYSTEM_HEADERS([MPI_CFLAGS])
	AC_SUBST([MPI_CFLAGS])
	AC_SUBST([MPI_LIBS])
	AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
])
