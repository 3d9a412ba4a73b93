#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rdma/fi_cm.h>

#include "node.h"

#define CQ_SIZE 131072
#define CQ_BATCH 16
#define CONTEXT_BITS 8

int rpc_parse_address(const char *text, struct sockaddr_in *address)
{
	const char *colon = strchr(text, ':');
	char host[INET_ADDRSTRLEN] = "", *end;
	unsigned long port;

	if (!colon || (size_t) (colon - text) >= sizeof(host))
		return -FI_EINVAL;
	memcpy(host, text, colon - text);
	port = strtoul(colon + 1, &end, 10);
	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_port = htons(port) };
	if (*end || end == colon + 1 || port > UINT16_MAX ||
	    inet_pton(AF_INET, host, &address->sin_addr) != 1)
		return -FI_EINVAL;
	return 0;
}

/* What Mercury asks for under "ofi+sockets". */
static void fill_hints(struct fi_info *hints)
{
	hints->caps =
		FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_MULTI_RECV;
	hints->mode = FI_ASYNC_IOV | FI_CONTEXT;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = FI_EP_RDM;
	hints->ep_attr->protocol = FI_PROTO_SOCK_TCP;
	hints->tx_attr->op_flags = FI_INJECT_COMPLETE;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->control_progress = FI_PROGRESS_AUTO;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_LOCAL |
				      FI_MR_ENDPOINT;
}

static int find_provider(struct rpc_node *node,
			 const struct sockaddr_in *source)
{
	struct fi_info *hints = fi_allocinfo();
	int ret;

	if (!hints)
		return -FI_ENOMEM;
	fill_hints(hints);
	hints->fabric_attr->prov_name = "sockets";
	hints->src_addr = (void *) source;
	hints->src_addrlen = source ? sizeof(*source) : 0;
	ret = fi_getinfo(FI_VERSION(2, 1), NULL, NULL, 0, hints, &node->info);
	hints->fabric_attr->prov_name = NULL;
	hints->src_addr = NULL;
	fi_freeinfo(hints);
	/* linkx needs no mr_mode, and this program counts on that. */
	if (!ret && strcmp(node->info->fabric_attr->name, "linkx") != 0)
		return -FI_ENODATA;
	return ret;
}

static int open_domain(struct rpc_node *node)
{
	struct fi_av_attr av = { .rx_ctx_bits = CONTEXT_BITS };
	struct fi_cq_attr cq = { .size = CQ_SIZE,
				 .format = FI_CQ_FORMAT_TAGGED,
				 .wait_obj = FI_WAIT_FD };
	int ret = fi_fabric(node->info->fabric_attr, &node->fabric, NULL);

	ret = ret ?: fi_domain(node->fabric, node->info, &node->domain, NULL);
	ret = ret ?: fi_av_open(node->domain, &av, &node->av, NULL);
	return ret ?: fi_cq_open(node->domain, &cq, &node->cq, NULL);
}

static int open_endpoint(struct rpc_node *node)
{
	size_t size = sizeof(node->name);
	int ret = fi_endpoint(node->domain, node->info, &node->ep, NULL);

	ret = ret ?: fi_ep_bind(node->ep, &node->av->fid, 0);
	ret = ret ?: fi_ep_bind(node->ep, &node->cq->fid, FI_SEND | FI_RECV);
	ret = ret ?: fi_enable(node->ep);
	return ret ?: fi_getname(&node->ep->fid, &node->name, &size);
}

static int watch_queue(struct rpc_node *node)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd, ret = fi_control(&node->cq->fid, FI_GETWAIT, &fd);

	if (ret)
		return ret;
	node->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (node->epoll < 0 ||
	    epoll_ctl(node->epoll, EPOLL_CTL_ADD, fd, &event))
		return -errno;
	return 0;
}

int rpc_node_open(struct rpc_node *node, const struct sockaddr_in *source)
{
	int ret;

	*node = (struct rpc_node){ .epoll = -1 };
	ret = find_provider(node, source);
	ret = ret ?: open_domain(node);
	ret = ret ?: open_endpoint(node);
	return ret ?: watch_queue(node);
}

void rpc_node_close(struct rpc_node *node)
{
	/* Each starts with its fid. */
	void *objects[] = { node->ep, node->cq, node->av, node->domain,
			    node->fabric };

	if (node->epoll >= 0)
		close(node->epoll);
	for (size_t i = 0; i < sizeof(objects) / sizeof(*objects); i++) {
		if (objects[i])
			fi_close(objects[i]);
	}
	fi_freeinfo(node->info);
}

int rpc_node_insert(struct rpc_node *node, const struct sockaddr_in *address,
		    fi_addr_t *addr)
{
	int ret = fi_av_insert(node->av, address, 1, addr, 0, NULL);

	return ret == 1 ? 0 : ret ?: -FI_EINVAL;
}

static void take_error(struct rpc_node *node)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_tagged_entry entry;
	struct rpc_op *op;

	if (fi_cq_readerr(node->cq, &error, 0) != 1)
		return;
	op = error.op_context;
	entry = (struct fi_cq_tagged_entry){ .flags = error.flags };
	op->done(op, &entry, -error.err);
}

void rpc_node_progress(struct rpc_node *node, int timeout_ms)
{
	struct fi_cq_tagged_entry entries[CQ_BATCH];
	ssize_t count = fi_cq_read(node->cq, entries, CQ_BATCH);
	struct fid *queue = &node->cq->fid;
	struct epoll_event event;

	for (ssize_t i = 0; i < count; i++) {
		struct rpc_op *op = entries[i].op_context;

		op->done(op, &entries[i], 0);
	}
	if (count == -FI_EAVAIL)
		take_error(node);
	/* The descriptor wakes only a sleeper whom fi_trywait has let sleep. */
	else if (count == -FI_EAGAIN && !fi_trywait(node->fabric, &queue, 1))
		epoll_wait(node->epoll, &event, 1, timeout_ms);
}
