#include <sys/random.h>
#include <time.h>

#include <rdma/fi_tagged.h>

#include "client.h"

/* A receive is posted before its request, so what waits is a late reply. */
static int drop_late_replies(struct rpc_node *node)
{
	uint64_t age = 0;

	return fi_setopt(&node->ep->fid, FI_OPT_ENDPOINT,
			 FI_OPT_LINKX_UNEXPECTED_AGE, &age, sizeof(age));
}

int rpc_client_open(struct rpc_client *client, const char *server)
{
	struct rpc_node *node = &client->node;
	struct sockaddr_in address;
	int ret = rpc_parse_address(server, &address);

	if (ret)
		return ret;
	/* An earlier client at this port may have left a request behind. */
	if (getentropy(&client->next_id, sizeof(client->next_id)))
		return -FI_EIO;
	ret = rpc_node_open(node, NULL);
	ret = ret ?: drop_late_replies(node);
	ret = ret ?: rpc_node_insert(node, &address, &client->server);
	if (ret)
		rpc_node_close(node);
	return ret;
}

void rpc_client_close(struct rpc_client *client)
{
	rpc_node_close(&client->node);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void half_done(struct rpc_op *op, const struct fi_cq_tagged_entry *entry,
		      int status)
{
	struct rpc_call *call = ((struct rpc_half *) op)->call;

	call->pending--;
	call->status = call->status ?: status;
}

static int post_halves(struct rpc_call *call, uint32_t id)
{
	struct fid_ep *ep = call->client->node.ep;
	fi_addr_t server = call->client->server;
	int ret;

	call->send = (struct rpc_half){ .op.done = half_done, .call = call };
	call->receive = call->send;
	ret = fi_trecv(ep, &call->reply, sizeof(call->reply), NULL, server, id,
		       0, &call->receive);
	if (ret)
		return ret;
	call->pending++;
	ret = fi_senddata(ep, &call->request, sizeof(call->request), NULL, id,
			  server, &call->send);
	call->pending += !ret;
	return ret;
}

void rpc_call_start(struct rpc_client *client, struct rpc_call *call)
{
	uint64_t access =
		call->verb == RPC_PUT ? FI_REMOTE_READ : FI_REMOTE_WRITE;
	uint32_t id = client->next_id++;

	call->client = client;
	call->region = NULL;
	call->pending = 0;
	call->deadline_ms = now_ms() + call->timeout_ms;
	call->request = (struct rpc_request){ .sender = client->node.name,
					      .verb = call->verb,
					      .timeout_ms = call->timeout_ms,
					      .offset = call->offset,
					      .len = call->len,
					      .key = id };
	call->status = fi_mr_reg(client->node.domain, call->buf, call->len,
				 access, 0, id, 0, &call->region, NULL);
	call->status = call->status ?: post_halves(call, id);
}

/* Cancelling needs nothing of the server, so this does not wait for it. */
static void give_up(struct rpc_call *call)
{
	struct rpc_node *node = &call->client->node;

	call->status = call->status ?: -FI_ETIMEDOUT;
	fi_cancel(&node->ep->fid, &call->send);
	fi_cancel(&node->ep->fid, &call->receive);
	while (call->pending)
		rpc_node_progress(node, -1);
}

int rpc_call_finish(struct rpc_call *call)
{
	int64_t left;

	while (call->pending && !call->status &&
	       (left = call->deadline_ms - now_ms()) > 0)
		rpc_node_progress(&call->client->node, left);
	if (call->pending)
		give_up(call);
	/* This also ends a transfer that the server has under way. */
	if (call->region)
		fi_close(&call->region->fid);
	return call->status ?: call->reply.status;
}
