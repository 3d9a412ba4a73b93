/* The one endpoint that a rank usually has. */
#ifndef API_ENDPOINT_H
#define API_ENDPOINT_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_linkx.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "api/harness/ranks.h"

#define API_VERSION FI_VERSION(2, 1)
#define MAX_ADDRESS 64
#define MAX_KEPT 16

enum counter {
	SENDS,
	RECVS,
	WRITES,
	READS,
	REMOTE_WRITES,
	REMOTE_READS,
	COUNTERS
};

struct endpoint {
	struct config config;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_cntr *counters[COUNTERS];
	struct fi_linkx_ops *ops;
	fi_addr_t addr[MAX_RANKS];
	struct fid *kept[MAX_KEPT];
	size_t kept_count;
};

extern struct endpoint me;

#define assert_ok(call) assert_returns(call, 0)
#define assert_returns(call, wanted) \
	check_return(call, wanted, #call, __FILE__, __LINE__)
void check_return(ssize_t got, ssize_t wanted, const char *call,
		  const char *file, int line);

struct fi_info *make_hints(const struct config *config);
/* Opens everything but me.ep. */
void open_domain(const struct config *config);
/* Another endpoint on me.av and me.cq, which closes with them. */
struct fid_ep *add_endpoint(void);
void open_endpoint(const struct config *config);
/* Has close_endpoint close the object, before all that are older. */
void keep(struct fid *fid);
/* Also frees every operation. */
void close_endpoint(void);

void publish_endpoint(struct fid_ep *ep);
void insert_rank(int of_rank);
void exchange_addresses(void);

void set_option(int name, uint64_t value);
struct fi_linkx_stats stats(void);
/* What tells the set-up's own rail on an interface from one that stands by. */
const char *rail_name(int rail);
/* The sum over the rails whose names hold the text. */
struct fi_linkx_rail_stats rail_stats(const char *text);

#endif
