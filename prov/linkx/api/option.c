/* An endpoint's options, and fi_cancel. */
#include "base/clock.h"
#include "linkx/api/object.h"

/*
 * Once Mercury has cancelled, it ignores any other error, and waits for ever.
 */
static void cancel_failure(const struct lx_side *side, const void *context)
{
	if (context && side->port && side->port->cq)
		peer_cq_cancel_failure(side->port->cq, context);
}

/* An operation that has just ended is no error: its completion tells. */
static ssize_t cancel(fid_t fid, void *context)
{
	struct lx_context *owner = lx_context_of(fid);
	struct lx_ep *ep = owner->ep;

	lx_lock(ep->domain);
	ep->core.now = clock_now();
	if (lx_core_cancel(&ep->core, context)) {
		cancel_failure(&owner->tx, context);
		cancel_failure(&owner->rx, context);
	}
	lx_ep_touch(ep);
	lx_unlock(ep->domain);
	return 0;
}

static uint64_t *limit_for(struct lx_limits *limits, int name)
{
	switch (name) {
	case FI_OPT_LINKX_TIMEOUT:
		return &limits->timeout;
	case FI_OPT_LINKX_RECV_TIMEOUT:
		return &limits->recv_timeout;
	case FI_OPT_LINKX_PEER_TIMEOUT:
		return &limits->peer_timeout;
	case FI_OPT_LINKX_LINGER:
		return &limits->linger;
	case FI_OPT_LINKX_UNEXPECTED_AGE:
		return &limits->unexpected_age;
	case FI_OPT_LINKX_UNEXPECTED_BYTES:
		return &limits->unexpected_bytes;
	default:
		return NULL;
	}
}

/* Of a scalable endpoint, all receive contexts. */
static size_t rx_ports_of(struct lx_context *context, struct lx_port **ports)
{
	*ports = context->rx.port ?: context->ep->core.rx_ports;
	return context->rx.port ? 1 : context->ep->core.rx_port_count;
}

static int get_size(struct lx_context *context, int name, size_t *value)
{
	struct lx_port *ports;

	switch (name) {
	case FI_OPT_MIN_MULTI_RECV:
		rx_ports_of(context, &ports);
		*value = ports->min_multi_recv;
		return 0;
	case FI_OPT_MAX_MSG_SIZE:
	case FI_OPT_MAX_TAGGED_SIZE:
	case FI_OPT_MAX_RMA_SIZE:
		*value = LX_MAX_MESSAGE;
		return 0;
	case FI_OPT_MAX_ATOMIC_SIZE:
		*value = LX_ATOMIC_SIZE;
		return 0;
	case FI_OPT_INJECT_MSG_SIZE:
	case FI_OPT_INJECT_TAGGED_SIZE:
	case FI_OPT_INJECT_RMA_SIZE:
	case FI_OPT_INJECT_ATOMIC_SIZE:
		*value = LX_INJECT_SIZE;
		return 0;
	default:
		return -FI_ENOPROTOOPT;
	}
}

static int get_option(fid_t fid, int level, int name, void *value, size_t *len)
{
	struct lx_context *context = lx_context_of(fid);
	const uint64_t *limit = limit_for(&context->ep->core.limits, name);
	size_t size, room = *len;

	if (level != FI_OPT_ENDPOINT ||
	    (!limit && get_size(context, name, &size)))
		return -FI_ENOPROTOOPT;
	*len = limit ? sizeof(*limit) : sizeof(size);
	if (room < *len)
		return -FI_ETOOSMALL;
	memcpy(value, limit ? (const void *) limit : &size, *len);
	return 0;
}

/* A timeout of 0 could mean none or at once, and closing has to end. */
static bool is_valid(int name, uint64_t value)
{
	if (name == FI_OPT_LINKX_LINGER)
		return value != FI_LINKX_OFF;
	return value || name == FI_OPT_LINKX_UNEXPECTED_AGE ||
	       name == FI_OPT_LINKX_UNEXPECTED_BYTES;
}

static int set_option(fid_t fid, int level, int name, const void *value,
		      size_t len)
{
	struct lx_context *context = lx_context_of(fid);
	uint64_t *limit = limit_for(&context->ep->core.limits, name),
		 number = 0;
	struct lx_port *ports;

	if (level != FI_OPT_ENDPOINT ||
	    (!limit && name != FI_OPT_MIN_MULTI_RECV))
		return -FI_ENOPROTOOPT;
	if (!value || len != (limit ? sizeof(*limit) : sizeof(size_t)))
		return -FI_EINVAL;
	memcpy(&number, value, len);
	if (limit && !is_valid(name, number))
		return -FI_EINVAL;
	lx_lock(context->ep->domain);
	if (limit)
		*limit = number;
	for (size_t i = limit ? 0 : rx_ports_of(context, &ports); i--;)
		ports[i].min_multi_recv = number;
	lx_unlock(context->ep->domain);
	return 0;
}

struct fi_ops_ep lx_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = cancel,
	.getopt = get_option,
	.setopt = set_option,
	.tx_ctx = lx_tx_context_open,
	.rx_ctx = lx_rx_context_open,
	.rx_size_left = LX_UNSUPPORTED,
	.tx_size_left = LX_UNSUPPORTED,
};
