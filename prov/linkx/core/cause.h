/* Why an operation, a lane or a peer ended. */
#ifndef LX_CAUSE_H
#define LX_CAUSE_H

/* The values travel in replies, so new ones go at the end. */
enum lx_cause {
	LX_OK,
	LX_CANCELLED,
	LX_CANCELLED_BY_PEER,
	LX_EXPIRED,
	LX_EXPIRED_AT_PEER,
	LX_TOO_SLOW,
	LX_DISCARDED,
	LX_TRUNCATED,
	LX_NO_MESSAGE,
	LX_UNKNOWN_SOURCE,
	LX_BAD_KEY,
	LX_BAD_ACCESS,
	LX_BAD_CONTEXT,
	LX_REMOVED,
	LX_REFUSED,
	LX_GONE,
	LX_FORGOTTEN,
	LX_UNREACHABLE,
	LX_WRONG_KEY,
	LX_WRONG_VERSION,
	LX_MALFORMED,
	/* Of lanes only */
	LX_BROKEN,
	LX_SILENT,
	LX_RESET,
	LX_CROSSED,
	LX_PARKED,
	LX_CAUSES,
};

/* A positive libfabric error. */
int lx_cause_errno(enum lx_cause cause);
const char *lx_cause_text(enum lx_cause cause);
/* What the other side's operation ends with when ours ends with cause. */
enum lx_cause lx_cause_for_peer(enum lx_cause cause);

#endif
