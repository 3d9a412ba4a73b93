#include "linkx/topo/problem.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "base/log.h"

int lx_problem_set(struct lx_problem *problem, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(problem->text, sizeof(problem->text), format, args);
	va_end(args);
	for (char *c = problem->text; *c; c++)
		if ((unsigned char) *c < ' ' || *c == '\x7f')
			*c = '?';
	return -FI_EINVAL;
}

/* Applications call fi_getinfo many times over, loosening their hints. */
void lx_problem_report(const struct lx_problem *problem)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct lx_problem last;
	bool is_new;

	pthread_mutex_lock(&lock);
	is_new = strcmp(last.text, problem->text) != 0;
	last = *problem;
	pthread_mutex_unlock(&lock);
	if (is_new)
		LX_ERROR("%s\n", problem->text);
}
