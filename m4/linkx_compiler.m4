# LINKX_IF_LINKS_WITH(FLAGS, ACTION, [OTHERWISE])
AC_DEFUN([LINKX_IF_LINKS_WITH], [
	AC_MSG_CHECKING([whether $CC accepts $1])
	linkx_saved_cflags=$CFLAGS
	CFLAGS="$CFLAGS -Werror $1"
	AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])],
		[linkx_accepted=yes], [linkx_accepted=no])
	CFLAGS=$linkx_saved_cflags
	AC_MSG_RESULT([$linkx_accepted])
	AS_IF([test "$linkx_accepted" = yes], [$2], [$3])
])

# Sets WARNING_CFLAGS.
AC_DEFUN([LINKX_WARNINGS], [
	AC_ARG_ENABLE([werror],
		[AS_HELP_STRING([--enable-werror], [make warnings errors])])
	WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes"
	AS_VAR_APPEND([WARNING_CFLAGS], [" -Wmissing-prototypes -Wformat=2"])
	AS_VAR_APPEND([WARNING_CFLAGS], [" -Wvla -Wno-unused-parameter"])
	AS_IF([test "$enable_werror" = yes],
		[AS_VAR_APPEND([WARNING_CFLAGS], [" -Werror"])])
	AC_SUBST([WARNING_CFLAGS])
])

# Sets SANITIZER_CFLAGS, and SANITIZER_RUNTIME to the library that a program
# built without them must preload.
AC_DEFUN([LINKX_SANITIZERS], [
	AC_ARG_ENABLE([sanitizers],
		[AS_HELP_STRING([--enable-sanitizers=LIST],
			[build with -fsanitize=LIST: address,undefined or thread])],
		[], [enable_sanitizers=no])
	AS_IF([test "$enable_sanitizers" = yes],
		[enable_sanitizers=address,undefined])
	AS_IF([test "$enable_sanitizers" != no], [
		LINKX_IF_LINKS_WITH([-fsanitize=$enable_sanitizers], [:],
			[AC_MSG_ERROR([$CC cannot sanitize $enable_sanitizers])])
		SANITIZER_CFLAGS="-fsanitize=$enable_sanitizers"
		AS_VAR_APPEND([SANITIZER_CFLAGS],
			[" -fno-sanitize-recover=all -fno-omit-frame-pointer"])
	])
	AS_CASE([$enable_sanitizers],
		[*address*], [LINKX_SANITIZER_RUNTIME([asan])],
		[*thread*], [LINKX_SANITIZER_RUNTIME([tsan])])
	AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizers" != no])
	AC_SUBST([SANITIZER_CFLAGS])
	AC_SUBST([SANITIZER_RUNTIME])
])

# clang also finds gcc's runtime, so its own name is tried first.
AC_DEFUN([LINKX_SANITIZER_RUNTIME], [
	for linkx_name in libclang_rt.$1-$host_cpu.so lib$1.so; do
		SANITIZER_RUNTIME=`$CC -print-file-name=$linkx_name`
		AS_IF([test -f "$SANITIZER_RUNTIME"], [break])
	done
])

# Sets LTO_CFLAGS. The data path crosses every layer, so it needs inlining
# across files; under a sanitizer that would only blur the reports.
AC_DEFUN([LINKX_LTO], [
	AC_ARG_ENABLE([lto],
		[AS_HELP_STRING([--disable-lto], [do not optimise at link time])])
	AS_IF([test "$enable_lto" != no && test "$enable_sanitizers" = no],
		[LINKX_IF_LINKS_WITH([-flto=auto], [LTO_CFLAGS=-flto=auto])])
	AC_SUBST([LTO_CFLAGS])
])
