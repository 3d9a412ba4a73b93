/* Serves a volume in memory to clients that it was never told of. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "protocol.h"
#include "roster.h"

#define INBOXES 4
#define INBOX_SIZE (64 * 1024)
#define LONGEST_CALL_MS 60000
#define NAP_MS 1000

/* Takes requests until it is full. */
struct inbox {
	struct rpc_op op;
	char bytes[INBOX_SIZE];
};

/* A call in progress, which has one operation pending at a time. */
struct task {
	struct rpc_op op;
	LIST_ENTRY(task) link;
	fi_addr_t client;
	uint64_t id;
	struct rpc_reply reply;
};

static struct rpc_node node;
static struct inbox inboxes[INBOXES];
static LIST_HEAD(, task) tasks;
static char volume[RPC_VOLUME_SIZE];
static volatile sig_atomic_t stopping;

static void end_task(struct rpc_op *op, const struct fi_cq_tagged_entry *entry,
		     int status)
{
	struct task *task = (struct task *) op;

	fi_av_remove(node.av, &task->client, 1, 0);
	LIST_REMOVE(task, link);
	free(task);
}

static void send_reply(struct rpc_op *op,
		       const struct fi_cq_tagged_entry *entry, int status)
{
	struct task *task = (struct task *) op;
	struct iovec iov = { &task->reply, sizeof(task->reply) };
	struct fi_msg_tagged msg = { .msg_iov = &iov,
				     .iov_count = 1,
				     .addr = task->client,
				     .tag = task->id,
				     .context = op };

	task->reply.status = status;
	op->done = end_task;
	if (fi_tsendmsg(node.ep, &msg, FI_LINKX_TIMED))
		end_task(op, NULL, 0);
}

static int move_data(struct task *task, const struct rpc_request *request)
{
	struct fi_rma_iov remote = { .len = request->len, .key = request->key };
	struct iovec local = { .iov_len = request->len };
	struct fi_msg_rma msg = { .msg_iov = &local,
				  .iov_count = 1,
				  .addr = task->client,
				  .rma_iov = &remote,
				  .rma_iov_count = 1,
				  .context = &task->op };

	if (request->verb > RPC_GET || request->offset > RPC_VOLUME_SIZE ||
	    request->len > RPC_VOLUME_SIZE - request->offset)
		return -FI_EINVAL;
	local.iov_base = volume + request->offset;
	if (request->verb == RPC_PUT)
		return fi_readmsg(node.ep, &msg, FI_LINKX_TIMED);
	/* The reply must not overtake the data. */
	return fi_writemsg(node.ep, &msg,
			   FI_LINKX_TIMED | FI_DELIVERY_COMPLETE);
}

/* A request that cannot be taken up is left to its client's timeout. */
static void start_task(const struct rpc_request *request, uint64_t id)
{
	uint64_t ms = MIN(MAX(request->timeout_ms, 1), LONGEST_CALL_MS);
	struct task *task = calloc(1, sizeof(*task));
	int ret;

	if (!task || roster_insert(&node, &request->sender, &task->client)) {
		free(task);
		return;
	}
	LIST_INSERT_HEAD(&tasks, task, link);
	task->id = id;
	/* With a deadline, a client that freezes holds nothing for long. */
	task->op.context.timeout_ns = ms * 1000000;
	task->op.done = send_reply;
	ret = move_data(task, request);
	if (ret)
		send_reply(&task->op, NULL, ret);
}

static void check(int ret, const char *what)
{
	if (!ret)
		return;
	fprintf(stderr, "rpc_server: cannot %s: %s\n", what, fi_strerror(-ret));
	exit(EXIT_FAILURE);
}

static void post_inbox(struct inbox *inbox)
{
	struct iovec iov = { inbox->bytes, sizeof(inbox->bytes) };
	struct fi_msg msg = { .msg_iov = &iov,
			      .iov_count = 1,
			      .addr = FI_ADDR_UNSPEC,
			      .context = &inbox->op };

	check(fi_recvmsg(node.ep, &msg, FI_MULTI_RECV), "post a buffer");
}

static void take_request(struct rpc_op *op,
			 const struct fi_cq_tagged_entry *entry, int status)
{
	struct rpc_request request;

	if (!status && entry->len == sizeof(request)) {
		memcpy(&request, entry->buf, sizeof(request));
		start_task(&request, entry->data);
	}
	if (entry->flags & FI_MULTI_RECV)
		post_inbox((struct inbox *) op);
}

static void listen_at(const char *text)
{
	size_t least_room = sizeof(struct rpc_request);
	struct sockaddr_in address;

	check(rpc_parse_address(text, &address), "read the address");
	check(rpc_node_open(&node, &address), "open linkx as sockets");
	check(fi_setopt(&node.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
			&least_room, sizeof(least_room)),
	      "set FI_OPT_MIN_MULTI_RECV");
	check(roster_open(&node), "subscribe to events");
	for (int i = 0; i < INBOXES; i++) {
		inboxes[i].op.done = take_request;
		post_inbox(&inboxes[i]);
	}
	printf("listening at %s\n", text);
	fflush(stdout);
}

static void stop(int signal)
{
	stopping = 1;
}

int main(int argc, char **argv)
{
	struct task *task;

	if (argc != 2) {
		fputs("usage: rpc_server A.B.C.D:PORT\n", stderr);
		return 2;
	}
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	listen_at(argv[1]);
	while (!stopping) {
		rpc_node_progress(&node, NAP_MS);
		roster_sweep(&node);
	}
	rpc_node_close(&node);
	while ((task = LIST_FIRST(&tasks))) {
		LIST_REMOVE(task, link);
		free(task);
	}
	return 0;
}
