/*
 * The objects that applications hold.
 *
 * One lock for each domain guards all of that domain's objects, and the cores
 * and rails of its endpoints. The domain's helper thread needs it at every
 * threading level, but data calls that all come from one thread use no atomic
 * instruction. The helper's list of endpoints is changed under both that lock
 * and the helper's own, which is taken first.
 */
#ifndef LX_OBJECT_H
#define LX_OBJECT_H

#include <pthread.h>
#include <stdatomic.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>

#include "base/lock.h"
#include "linkx/api/inspect.h"
#include "linkx/rail/rails.h"

struct lx_ep;

struct lx_fabric {
	struct fid_fabric fid;
	struct fid_fabric *lender; /* of event queues */
	atomic_size_t refs;
};

/* Makes progress on the endpoints that the application has left alone. */
struct lx_helper {
	pthread_mutex_t lock;
	LIST_HEAD(, lx_ep) eps;
	pthread_t thread;
	bool running, stopping;
	int kick; /* an eventfd */
	struct lx_inspector inspector;
	struct pollfd *next_fds;
	size_t fd_count; /* of all its endpoints */
};

struct lx_domain {
	struct fid_domain fid;
	struct lock lock;
	struct lx_fabric *fabric;
	struct fi_info *info;
	size_t refs;
	struct lx_regions regions;
	LIST_HEAD(, lx_mr) mrs;
	uint64_t last_key;
	struct lx_helper helper;
	LIST_ENTRY(lx_domain) sibling;
};

LIST_HEAD(lx_pin_list, lx_pin);

struct lx_mr {
	struct fid_mr fid;
	struct lx_domain *domain;
	struct lx_region region;
	struct lx_pin_list pins;
	LIST_ENTRY(lx_mr) sibling;
};

struct lx_av {
	struct fid_av fid;
	struct lx_domain *domain;
	struct lx_directory directory;
	LIST_HEAD(, lx_ep) eps;
	int rx_ctx_bits;
	bool user_ids;
};

/* What a CQ and a counter share: the endpoints to drive, and a way to sleep. */
struct lx_waitable {
	struct lx_domain *domain;
	struct peer_alarm *alarm;
	LIST_HEAD(, lx_binding) bindings;
	size_t region_refs;
	int epoll, event; /* -1 under FI_WAIT_NONE */
	bool rung, has_sleeper;
	pthread_cond_t turn; /* for threads that wait behind the sleeper */
};

struct lx_binding {
	struct lx_ep *ep;
	struct lx_waitable *waitable;
	size_t refs;
	unsigned int fd_renewals; /* of the rails, when last watched */
	LIST_ENTRY(lx_binding) of_waitable, of_ep;
};

struct lx_cq {
	struct fid_cq fid;
	struct peer_cq queue;
	struct lx_waitable waitable;
	bool threshold, signalled;
};

struct lx_cntr {
	struct fid_cntr fid;
	struct peer_cntr counter;
	struct peer_cntr seen; /* as the application last read it */
	struct lx_waitable waitable;
};

/* One direction of a context. */
struct lx_side {
	struct lx_port *port; /* NULL if the context has no such direction */
	uint64_t op_flags;
	uint64_t completion; /* FI_COMPLETION, unless it is selective */
};

/*
 * An endpoint as data calls see it: a plain one, or a scalable one's context.
 */
struct lx_context {
	struct fid_ep fid;
	struct lx_ep *ep;
	struct lx_side tx, rx;
	struct lx_port tx_port;
	bool enabled;
};

struct lx_ep {
	struct lx_context context;
	struct lx_domain *domain;
	struct lx_av *av;
	uint64_t caps;
	int rx_ctx_bits;
	/* When the application last made progress; read without the lock. */
	_Atomic uint64_t polled_at;
	bool helped; /* the helper sleeps on its rails, with no tick */
	bool running;
	struct lx_core core;
	struct lx_rails rails;

	struct fi_info *info;
	size_t name_size;
	size_t open_contexts;
	LIST_HEAD(, lx_binding) bindings;
	struct lx_pin_list pins;
	bool dump_stats, rails_are_named;
	fi_linkx_event_fn *subscriber;
	void *subscriber_arg;
	LIST_ENTRY(lx_ep) av_link, helper_link;
};

/* Stands in for every operation that linkx does not offer. */
ssize_t lx_unsupported(void);
#define LX_UNSUPPORTED ((void *) lx_unsupported)
#define LX_FID_OPS(close_fn, bind_fn, control_fn, open_fn)                     \
	{                                                                      \
		sizeof(struct fi_ops), close_fn, bind_fn, control_fn, open_fn, \
			LX_UNSUPPORTED, LX_UNSUPPORTED                         \
	}

static inline void lx_lock(struct lx_domain *domain)
{
	lock_take(&domain->lock);
}

static inline void lx_unlock(struct lx_domain *domain)
{
	lock_give(&domain->lock);
}

static inline struct lx_domain *lx_domain_of(struct fid *fid)
{
	return container_of(fid, struct lx_domain, fid.fid);
}

static inline struct lx_context *lx_context_of(struct fid *fid)
{
	return container_of(fid, struct lx_context, fid.fid);
}

/* Counts an object that keeps the domain open, or stops counting it. */
void lx_domain_hold(struct lx_domain *domain, int change);

int lx_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **result,
		   void *context);
int lx_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_domain **result, void *context);
int lx_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
	       struct fid_av **result, void *context);
int lx_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
	       struct fid_cq **result, void *context);
int lx_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		 struct fid_cntr **result, void *context);
int lx_ep_open(struct fid_domain *domain, struct fi_info *info,
	       struct fid_ep **ep, void *context);
int lx_scalable_ep_open(struct fid_domain *domain, struct fi_info *info,
			struct fid_ep **ep, void *context);
int lx_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		    enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags);

extern struct fi_ops_mr lx_mr_ops;
extern struct fi_ops_ep lx_ep_ops;
extern struct fi_ops_msg lx_msg_ops;
extern struct fi_ops_tagged lx_tagged_ops;
extern struct fi_ops_rma lx_rma_ops;
extern struct fi_ops_atomic lx_atomic_ops;

/* context.c */
void lx_context_init(struct lx_context *context, struct lx_ep *ep,
		     size_t fclass, struct fi_ops *ops, void *user_context);
int lx_context_bind(struct fid *fid, struct fid *other, uint64_t flags);
int lx_context_control(struct fid *fid, int command, void *arg);
/* With the lock held. */
void lx_context_unbind(struct lx_context *context);
int lx_tx_context_open(struct fid_ep *sep, int index, struct fi_tx_attr *attr,
		       struct fid_ep **tx, void *context);
int lx_rx_context_open(struct fid_ep *sep, int index, struct fi_rx_attr *attr,
		       struct fid_ep **rx, void *context);

/* ep.c */
int lx_ep_bind_av(struct lx_ep *ep, struct lx_av *av);
int lx_ep_start(struct lx_ep *ep);
/* With the lock held: waits, up to the linger time, for what it owes peers. */
void lx_ep_settle(struct lx_ep *ep);

/* extension.c */
int lx_ext_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
		void *context);
void lx_ep_on_event(const struct fi_linkx_event *event, void *arg);
void lx_ep_dump_stats(struct lx_ep *ep);

/* pin.c, with the domain locked */
void lx_pins_add(struct lx_mr *mr, struct lx_ep *ep);
void lx_pins_drop(struct lx_pin_list *pins);

/* helper.c: these take the locks themselves */
int lx_helper_init(struct lx_helper *helper);
void lx_helper_stop(struct lx_helper *helper);
void lx_helper_close(struct lx_helper *helper);
int lx_helper_add(struct lx_ep *ep);
void lx_helper_remove(struct lx_ep *ep);
/* With the domain's lock held. */
void lx_helper_relieve(struct lx_ep *ep);

/* Call this, with the lock held, after anything that may leave work to do. */
static inline void lx_ep_touch(struct lx_ep *ep)
{
	if (unlikely(ep->helped))
		lx_helper_relieve(ep);
}

static inline void lx_ep_progress(struct lx_ep *ep)
{
	if (unlikely(!ep->running))
		return;
	lx_rails_progress(&ep->rails);
	atomic_store_explicit(&ep->polled_at, ep->core.now,
			      memory_order_relaxed);
	lx_ep_touch(ep);
}

/* process.c: what an exit or a fork must do for every open domain */
void lx_process_add(struct lx_domain *domain);
void lx_process_remove(struct lx_domain *domain);

/* wait.c: all but the first two need the lock */
int lx_waitable_init(struct lx_waitable *waitable, struct lx_domain *domain,
		     enum fi_wait_obj wait_obj, struct peer_alarm *alarm);
/* Returns -FI_EBUSY while anything is bound to it. */
int lx_waitable_close(struct lx_waitable *waitable);
int lx_waitable_control(struct lx_waitable *waitable, int command, void *arg);
int lx_waitable_bind(struct lx_waitable *waitable, struct lx_ep *ep);
void lx_waitable_unbind(struct lx_waitable *waitable, struct lx_ep *ep);
void lx_waitable_ring(struct lx_waitable *waitable);
typedef bool lx_ready_fn(void *arg);
/* Returns 0 if it is safe to sleep on the descriptor, or -FI_EAGAIN. */
int lx_waitable_try(struct lx_waitable *waitable, lx_ready_fn *ready,
		    void *arg);
/*
 * Returns 0 once ready, or -FI_ETIMEDOUT. timeout is in ms; negative is none.
 */
int lx_waitable_wait(struct lx_waitable *waitable, lx_ready_fn *ready,
		     void *arg, int timeout);
int lx_cq_trywait(struct fid *fid);
int lx_cntr_trywait(struct fid *fid);
/* Sleeps until a descriptor is ready or the time comes. */
void lx_sleep(struct pollfd *fds, size_t count, uint64_t until);

static inline void lx_waitable_progress(struct lx_waitable *waitable)
{
	struct lx_binding *binding;
	struct lx_ep *ep;

	/* A region's counter is moved by every endpoint of the domain. */
	if (unlikely(waitable->region_refs)) {
		LIST_FOREACH(ep, &waitable->domain->helper.eps, helper_link)
			lx_ep_progress(ep);
		return;
	}
	LIST_FOREACH(binding, &waitable->bindings, of_waitable)
		lx_ep_progress(binding->ep);
}

#endif
