/* A run of bytes that is scattered over an I/O vector. */
#ifndef BASE_IOV_H
#define BASE_IOV_H

#include <string.h>
#include <sys/uio.h>

#include "base/util.h"

struct span {
	const struct iovec *iov;
	size_t count;
	size_t len;
};

/* A sum that overflows gives a length of SIZE_MAX. */
static inline struct span span_of(const struct iovec *iov, size_t count)
{
	struct span span = { iov, count, 0 };

	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(span.len, iov[i].iov_len, &span.len))
			return (struct span){ iov, count, SIZE_MAX };
	}
	return span;
}

/* The contiguous bytes that start at offset, which must be below len. */
static inline struct iovec span_at(const struct span *span, size_t offset)
{
	const struct iovec *iov = span->iov;

	for (; offset >= iov->iov_len; iov++)
		offset -= iov->iov_len;
	return (struct iovec){ (char *) iov->iov_base + offset,
			       iov->iov_len - offset };
}

static inline void span_read(const struct span *span, size_t offset, void *to,
			     size_t len)
{
	for (size_t done = 0, step; done < len; done += step) {
		struct iovec from = span_at(span, offset + done);

		step = MIN(from.iov_len, len - done);
		memcpy((char *) to + done, from.iov_base, step);
	}
}

static inline void span_write(const struct span *span, size_t offset,
			      const void *from, size_t len)
{
	for (size_t done = 0, step; done < len; done += step) {
		struct iovec to = span_at(span, offset + done);

		step = MIN(to.iov_len, len - done);
		memcpy(to.iov_base, (const char *) from + done, step);
	}
}

#endif
