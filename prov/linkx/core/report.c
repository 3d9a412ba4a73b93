/* Turns an operation's outcome into a completion and a count. */
#include "linkx/core/op.h"

#define REPORTED_FLAGS                                                \
	(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | LX_COUNTED_FLAGS | \
	 FI_REMOTE_CQ_DATA | FI_MULTI_RECV | FI_CLAIM)

static fi_addr_t source_of(const struct lx_core *core,
			   const struct lx_peer *peer)
{
	if (!peer || peer->addr == FI_ADDR_NOTAVAIL)
		return FI_ADDR_NOTAVAIL;
	return core->directory->entries[peer->addr].user_id;
}

static void attach(struct peer_completion *error, const void *data, size_t size)
{
	error->err_data = malloc(size);
	if (error->err_data) {
		memcpy(error->err_data, data, size);
		error->err_data_size = size;
	}
}

/* A negative prov_errno tells fi_cq_strerror that err_data holds no text. */
SIDE_PATH static void describe(struct peer_completion *error,
			       enum lx_cause cause,
			       const struct lx_outcome *outcome)
{
	const struct lx_peer *peer = outcome->peer;
	char text[LX_MAX_ERR_DATA];
	struct lx_address address;
	const char *why;
	int rail_err;

	error->err = rail_err = lx_cause_errno(cause);
	error->prov_errno = -error->err;
	error->olen = outcome->olen;
	error->err_data = NULL;
	error->err_data_size = 0;
	if (cause == LX_UNKNOWN_SOURCE) {
		attach(error, peer->card->name,
		       lx_address_decode(&address, peer->card->name, &why));
	} else if (peer) {
		lx_peer_explain(peer, cause, text, &rail_err);
		attach(error, text, strlen(text) + 1);
		error->prov_errno = error->err_data ? rail_err : -rail_err;
	}
}

void lx_report(struct lx_core *core, const struct lx_request *request,
	       const struct lx_outcome *outcome)
{
	const struct lx_port *port = request->port;
	enum lx_cause cause = outcome->cause;
	struct peer_completion *completion;
	struct peer_cntr *cntr;

	if (!port)
		return;
	cntr = port->cntrs[lx_counter_index(request->flags)];
	/* A peek or a discard moves no message, and neither does a release. */
	if (cntr && !(request->flags & (FI_PEEK | FI_DISCARD)))
		peer_cntr_count(cntr, cause != LX_OK);
	if (!port->cq)
		return;
	if (cause == LX_OK && !(request->flags & FI_COMPLETION)) {
		peer_cq_unreserve(port->cq);
		return;
	}
	completion = peer_cq_push(port->cq);
	completion->entry = (struct fi_cq_tagged_entry){
		.op_context = request->context,
		.flags = request->flags & REPORTED_FLAGS,
		.len = outcome->len,
		.buf = outcome->buf,
		.data = request->data,
		.tag = request->tag,
	};
	/*
	 * The flag says that the entry holds a peer's data, not that ours went.
	 */
	if (request->type < LX_OP_RECV)
		completion->entry.flags &= ~FI_REMOTE_CQ_DATA;
	completion->source = source_of(core, outcome->peer);
	completion->err = 0;
	if (unlikely(port->source_err) && cause == LX_OK && outcome->peer &&
	    outcome->peer->addr == FI_ADDR_NOTAVAIL)
		cause = LX_UNKNOWN_SOURCE;
	if (unlikely(cause != LX_OK))
		describe(completion, cause, outcome);
}
