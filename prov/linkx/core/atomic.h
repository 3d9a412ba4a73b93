/* The arithmetic of fi_atomic(3). The caller provides the exclusion. */
#ifndef LX_ATOMIC_H
#define LX_ATOMIC_H

#include <rdma/fi_domain.h>

#include "base/util.h"

enum lx_atomic_form {
	LX_ATOMIC_WRITE,
	LX_ATOMIC_FETCH,
	LX_ATOMIC_COMPARE,
};

/* The size of one element, or 0 if the combination is not offered. */
size_t lx_atomic_size(enum lx_atomic_form form, unsigned int datatype,
		      unsigned int op);

/*
 * Applies a combination that is offered to count elements. No pointer needs
 * alignment. FI_ATOMIC_READ uses no operand; only the compare form uses
 * compare.
 */
void lx_atomic_apply(unsigned int datatype, unsigned int op, void *target,
		     const void *operand, const void *compare, size_t count);

#endif
