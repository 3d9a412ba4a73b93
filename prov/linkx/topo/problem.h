/* Something that the user must fix, in words. */
#ifndef LX_PROBLEM_H
#define LX_PROBLEM_H

#include "base/util.h"

struct lx_problem {
	char text[512];
};

/*
 * Control characters become '?', so the text is one line. Returns -FI_EINVAL.
 */
int lx_problem_set(struct lx_problem *problem, const char *format, ...)
	PRINTF_LIKE(2, 3);
/* Logs it at the default level, unless it is the one that was logged last. */
void lx_problem_report(const struct lx_problem *problem);

#endif
