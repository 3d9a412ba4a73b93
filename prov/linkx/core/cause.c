#include <rdma/fi_errno.h>

#include "linkx/core/cause.h"

static const struct {
	int err;
	const char *text;
} causes[LX_CAUSES] = {
	[LX_OK] = { 0, "success" },
	[LX_CANCELLED] = { FI_ECANCELED, "cancelled" },
	[LX_CANCELLED_BY_PEER] = { FI_ECANCELED, "cancelled by the peer" },
	[LX_EXPIRED] = { FI_ETIMEDOUT, "the deadline passed" },
	[LX_EXPIRED_AT_PEER] = { FI_ETIMEDOUT, "the peer's deadline passed" },
	[LX_TOO_SLOW] = { FI_ETIMEDOUT,
			  "the rails are too slow for the deadline" },
	[LX_DISCARDED] = { FI_ENOMSG, "the receiver discarded the message" },
	[LX_TRUNCATED] = { FI_ETRUNC, "the message is longer than the buffer" },
	[LX_NO_MESSAGE] = { FI_ENOMSG, "no such message has arrived" },
	[LX_UNKNOWN_SOURCE] = { FI_EADDRNOTAVAIL,
				"the sender is not in the address vector" },
	[LX_BAD_KEY] = { FI_ENOKEY, "no memory region has that key" },
	[LX_BAD_ACCESS] = { FI_EACCES,
			    "outside the memory region's range or rights" },
	[LX_BAD_CONTEXT] = { FI_ECONNREFUSED,
			     "the peer has no such receive context open" },
	[LX_REMOVED] = { FI_ECANCELED, "removed from the address vector" },
	[LX_REFUSED] = { FI_ECONNREFUSED, "nobody with that address listens" },
	[LX_GONE] = { FI_ECONNRESET, "the peer has closed or died" },
	[LX_FORGOTTEN] = { FI_ECONNRESET,
			   "the peer had given this endpoint up" },
	[LX_UNREACHABLE] = { FI_EHOSTUNREACH, "no answer on any rail" },
	[LX_WRONG_KEY] = { FI_EACCES, "the auth keys differ" },
	[LX_WRONG_VERSION] = { FI_ENOPROTOOPT, "the protocol versions differ" },
	[LX_MALFORMED] = { FI_EIO, "a malformed or foreign packet" },
	[LX_BROKEN] = { FI_ECONNRESET, "the connection broke" },
	[LX_SILENT] = { FI_ETIMEDOUT,
			"silent while the peer answers elsewhere" },
	[LX_RESET] = { FI_ECONNRESET, "reset to take a buffer back" },
	[LX_CROSSED] = { FI_EALREADY, "the peer dialled too" },
	[LX_PARKED] = { FI_EMFILE, "closed while idle, to save descriptors" },
};

int lx_cause_errno(enum lx_cause cause)
{
	return causes[cause].err;
}

const char *lx_cause_text(enum lx_cause cause)
{
	return causes[cause].text;
}

enum lx_cause lx_cause_for_peer(enum lx_cause cause)
{
	switch (cause) {
	case LX_CANCELLED:
	case LX_REMOVED:
		return LX_CANCELLED_BY_PEER;
	case LX_EXPIRED:
		return LX_EXPIRED_AT_PEER;
	default:
		return cause;
	}
}
