/* The one way from a data call's request into the core. */
#ifndef LX_POST_H
#define LX_POST_H

#include "linkx/api/object.h"

/* A flag for the calls that take none: use the context's defaults. */
#define LX_DEFAULTS (1ULL << 62)
/* The flags of fi_inject and its like, which never report success. */
#define LX_SILENT_INJECT (FI_INJECT | 1ULL << 63)

/*
 * The request's flags say what kind of operation it is, and flags holds what
 * the caller asked for.
 */
ssize_t lx_post_transmit(struct fid_ep *fid, struct lx_request *request,
			 uint64_t flags);
ssize_t lx_post_receive(struct fid_ep *fid, struct lx_request *request,
			uint64_t flags);

/* A bad vector gets a count that the post refuses. */
static inline struct span lx_span(const struct iovec *iov, size_t count)
{
	if (unlikely(count > LX_IOV_LIMIT || (count && !iov)))
		return (struct span){ .count = SIZE_MAX };
	return span_of(iov, count);
}

/* Keeps a caller from setting the two flags above. */
static inline uint64_t lx_user_flags(uint64_t flags)
{
	return flags & ~(LX_DEFAULTS | (LX_SILENT_INJECT & ~FI_INJECT));
}

#define LX_IOV(buf, len) (&(struct iovec){ (void *) (buf), len })

#endif
