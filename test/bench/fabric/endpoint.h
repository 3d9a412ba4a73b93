/* One FI_EP_RDM endpoint of any provider, with all that it stands on. */
#ifndef BENCH_ENDPOINT_H
#define BENCH_ENDPOINT_H

#include <stdbool.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

struct endpoint_needs {
	const char *provider;
	uint64_t caps;
	/* Queue sizes, asked for but not insisted on. 0 takes the default. */
	size_t tx_depth;
	size_t rx_depth;
	bool sockaddr;
	bool thread_safe;
	bool blocking;
	/* Receives bump a counter, and write no completion. */
	bool counts_receives;
};

struct region {
	void *bytes;
	struct fid_mr *mr;
	void *desc;
};

struct endpoint {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_cntr *receive_counter;
	struct fid_ep *ep;
	/* Every operation reads from the one and writes to the other. */
	struct region source;
	struct region sink;
	/* Messages shorter than this are injected. */
	size_t inject_below;
	bool blocking;
	bool yields_when_idle;
	bool expects_errors;
};

/* These quit on failure, with EXIT_UNAVAILABLE if a feature is missing. */
void endpoint_find(struct endpoint *ep, const struct endpoint_needs *needs);
void endpoint_open(struct endpoint *ep, const struct endpoint_needs *needs);
void endpoint_register(struct endpoint *ep, struct region *region, size_t size);
fi_addr_t endpoint_insert(struct endpoint *ep, const void *address);
/* Inserts sockaddr addresses that nothing is ever sent to. */
void endpoint_insert_idle(struct endpoint *ep, size_t count);
void endpoint_close(struct endpoint *ep);

void check_call(ssize_t ret, const char *call);

#endif
