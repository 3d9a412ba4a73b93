#include "endpoint.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "../common/measure.h"

#define API_VERSION FI_VERSION(2, 1)
#define CQ_ENTRIES 4096
#define INSERT_BATCH 256
/* On the loopback network, in case a provider does dial an idle peer. */
#define FIRST_IDLE_HOST 0x7f010001
#define IDLE_PORT 9

void check_call(ssize_t ret, const char *call)
{
	bool missing = ret == -FI_ENODATA || ret == -FI_ENOSYS ||
		       ret == -FI_EOPNOTSUPP;

	if (ret < 0)
		quit(missing ? EXIT_UNAVAILABLE : EXIT_FAILURE, "%s: %s", call,
		     fi_strerror((int) -ret));
}

static struct fi_info *make_hints(const struct endpoint_needs *needs)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		quit(EXIT_FAILURE, "out of memory");
	hints->caps = needs->caps;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->addr_format =
		needs->sockaddr ? FI_SOCKADDR_IN : FI_FORMAT_UNSPEC;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->tx_attr->size = needs->tx_depth;
	hints->rx_attr->size = needs->rx_depth;
	/* Otherwise a write may complete before any byte has left. */
	if (needs->caps & FI_RMA)
		hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->domain_attr->threading =
		needs->thread_safe ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY |
				      FI_MR_ENDPOINT;
	if (needs->provider)
		hints->fabric_attr->prov_name = strdup(needs->provider);
	return hints;
}

/* Asking for "tcp" also lists "tcp;ofi_rxm", which is another contender. */
static struct fi_info *query(const struct fi_info *hints)
{
	const char *wanted = hints->fabric_attr->prov_name;
	struct fi_info *list, *found = NULL;

	if (fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list))
		return NULL;
	for (struct fi_info *info = list; info && !found; info = info->next) {
		if (!wanted || !strcmp(info->fabric_attr->prov_name, wanted))
			found = fi_dupinfo(info);
	}
	fi_freeinfo(list);
	return found;
}

void endpoint_find(struct endpoint *ep, const struct endpoint_needs *needs)
{
	struct fi_info *hints = make_hints(needs);

	ep->info = query(hints);
	if (!ep->info) {
		/* Some providers queue far more than they will promise to. */
		hints->tx_attr->size = 0;
		hints->rx_attr->size = 0;
		ep->info = query(hints);
	}
	fi_freeinfo(hints);
	if (!ep->info)
		quit(EXIT_UNAVAILABLE, "no provider offers what is needed");
	ep->inject_below = ep->info->tx_attr->inject_size + 1;
}

static void open_completions(struct endpoint *ep,
			     const struct endpoint_needs *needs)
{
	struct fi_cq_attr cq_attr = {
		.size = CQ_ENTRIES + needs->tx_depth + needs->rx_depth,
		.format = FI_CQ_FORMAT_TAGGED,
		/*
		 * FI_WAIT_UNSPEC would let a provider spin and call it a wait.
		 */
		.wait_obj = needs->blocking ? FI_WAIT_FD : FI_WAIT_NONE,
	};
	struct fi_cntr_attr cntr_attr = { .events = FI_CNTR_EVENTS_COMP };

	ep->blocking = needs->blocking;
	check_call(fi_cq_open(ep->domain, &cq_attr, &ep->cq, NULL),
		   "fi_cq_open");
	if (needs->counts_receives)
		check_call(fi_cntr_open(ep->domain, &cntr_attr,
					&ep->receive_counter, NULL),
			   "fi_cntr_open");
}

static void bind_to(struct endpoint *ep, struct fid *fid, uint64_t flags)
{
	check_call(fi_ep_bind(ep->ep, fid, flags), "fi_ep_bind");
}

void endpoint_open(struct endpoint *ep, const struct endpoint_needs *needs)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };

	check_call(fi_fabric(ep->info->fabric_attr, &ep->fabric, NULL),
		   "fi_fabric");
	check_call(fi_domain(ep->fabric, ep->info, &ep->domain, NULL),
		   "fi_domain");
	check_call(fi_av_open(ep->domain, &av_attr, &ep->av, NULL),
		   "fi_av_open");
	open_completions(ep, needs);
	check_call(fi_endpoint(ep->domain, ep->info, &ep->ep, NULL),
		   "fi_endpoint");
	bind_to(ep, &ep->av->fid, 0);
	if (ep->receive_counter) {
		bind_to(ep, &ep->cq->fid, FI_TRANSMIT);
		bind_to(ep, &ep->cq->fid, FI_RECV | FI_SELECTIVE_COMPLETION);
		bind_to(ep, &ep->receive_counter->fid, FI_RECV);
	} else {
		bind_to(ep, &ep->cq->fid, FI_TRANSMIT | FI_RECV);
	}
	check_call(fi_enable(ep->ep), "fi_enable");
}

void endpoint_register(struct endpoint *ep, struct region *region, size_t size)
{
	int mr_mode = ep->info->domain_attr->mr_mode;
	uint64_t access = FI_SEND | FI_RECV;
	uint64_t key = region == &ep->source ? 1 : 2;

	if (ep->info->caps & (FI_RMA | FI_ATOMIC))
		access |= FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	else if (!(mr_mode & FI_MR_LOCAL))
		return;
	check_call(fi_mr_reg(ep->domain, region->bytes, size, access, 0, key, 0,
			     &region->mr, NULL),
		   "fi_mr_reg");
	if (mr_mode & FI_MR_ENDPOINT) {
		check_call(fi_mr_bind(region->mr, &ep->ep->fid, 0),
			   "fi_mr_bind");
		check_call(fi_mr_enable(region->mr), "fi_mr_enable");
	}
	if (mr_mode & FI_MR_LOCAL)
		region->desc = fi_mr_desc(region->mr);
}

static void insert(struct endpoint *ep, const void *addresses, size_t count,
		   fi_addr_t *handles)
{
	int inserted = fi_av_insert(ep->av, addresses, count, handles, 0, NULL);

	check_call(inserted, "fi_av_insert");
	if ((size_t) inserted != count)
		quit(EXIT_FAILURE, "fi_av_insert took %d of %zu addresses",
		     inserted, count);
}

fi_addr_t endpoint_insert(struct endpoint *ep, const void *address)
{
	fi_addr_t handle = FI_ADDR_NOTAVAIL;

	insert(ep, address, 1, &handle);
	return handle;
}

void endpoint_insert_idle(struct endpoint *ep, size_t count)
{
	struct sockaddr_in addresses[INSERT_BATCH] = { 0 };
	fi_addr_t handles[INSERT_BATCH];
	uint32_t host = FIRST_IDLE_HOST;

	if (count && ep->info->addr_format != FI_SOCKADDR_IN)
		quit(EXIT_UNAVAILABLE, "addresses are not FI_SOCKADDR_IN");
	while (count) {
		size_t batch = count < INSERT_BATCH ? count : INSERT_BATCH;

		for (size_t i = 0; i < batch; i++) {
			addresses[i].sin_family = AF_INET;
			addresses[i].sin_port = htons(IDLE_PORT);
			addresses[i].sin_addr.s_addr = htonl(host++);
		}
		insert(ep, addresses, batch, handles);
		count -= batch;
	}
}

#define CLOSE(object) \
	check_call((object) ? fi_close(&(object)->fid) : 0, "closing " #object)

void endpoint_close(struct endpoint *ep)
{
	CLOSE(ep->ep);
	CLOSE(ep->source.mr);
	CLOSE(ep->sink.mr);
	CLOSE(ep->receive_counter);
	CLOSE(ep->cq);
	CLOSE(ep->av);
	CLOSE(ep->domain);
	CLOSE(ep->fabric);
	fi_freeinfo(ep->info);
}
