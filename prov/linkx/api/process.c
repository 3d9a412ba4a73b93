/* What an exit or a fork must do for the domains that are still open. */
#include "base/clock.h"
#include "linkx/api/object.h"

/* An exit from a signal handler may come with the lock held. */
#define LOCK_PATIENCE (100 * MSEC)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lx_domain) domains;

static void settle(struct lx_domain *domain)
{
	struct lx_ep *ep;

	if (!lock_take_by(&domain->lock, clock_now() + LOCK_PATIENCE))
		return;
	LIST_FOREACH(ep, &domain->helper.eps, helper_link)
		lx_ep_settle(ep);
	lx_unlock(domain);
	/* libfabric is about to unload the rails, and this library. */
	lx_helper_stop(&domain->helper);
}

static void at_exit(void)
{
	struct lx_domain *domain;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(domain, &domains, sibling)
		settle(domain);
	pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
	struct lx_domain *domain;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(domain, &domains, sibling)
		pthread_mutex_lock(&domain->helper.lock);
}

static void after_fork(void)
{
	struct lx_domain *domain;

	LIST_FOREACH(domain, &domains, sibling)
		pthread_mutex_unlock(&domain->helper.lock);
	pthread_mutex_unlock(&lock);
}

/* The endpoints stay the parent's. */
static void in_child(void)
{
	struct lx_domain *domain;
	struct lx_ep *ep;

	LIST_FOREACH(domain, &domains, sibling) {
		LIST_FOREACH(ep, &domain->helper.eps, helper_link)
			lx_rails_disown(&ep->rails);
		lx_inspector_close(&domain->helper.inspector);
	}
	after_fork();
	LIST_INIT(&domains);
}

static void install(void)
{
	atexit(at_exit);
	pthread_atfork(before_fork, after_fork, in_child);
}

void lx_process_add(struct lx_domain *domain)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install);
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&domains, domain, sibling);
	pthread_mutex_unlock(&lock);
}

void lx_process_remove(struct lx_domain *domain)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(domain, sibling);
	pthread_mutex_unlock(&lock);
}
