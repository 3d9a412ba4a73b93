/*
 * Sleeping on a CQ or a counter. Its descriptor is an epoll set of its
 * endpoints' rails and of an eventfd, which other threads ring: the helper, for
 * one, when a deadline passes.
 */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "linkx/api/object.h"

/* A sleep and a wake-up cost about this, and an answer often comes sooner. */
#define SPIN_TIME (30 * USEC)

void lx_sleep(struct pollfd *fds, size_t count, uint64_t until)
{
	uint64_t now = clock_now();
	struct timespec span = timespec_of(until - MIN(until, now));

	ppoll(fds, count, until == NEVER ? NULL : &span, NULL);
}

static int watch(int epoll, int fd, int change)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(epoll, change, fd, &event) ? -errno : 0;
}

static void close_fds(struct lx_waitable *waitable)
{
	if (waitable->epoll >= 0)
		close(waitable->epoll);
	if (waitable->event >= 0)
		close(waitable->event);
	waitable->epoll = waitable->event = -1;
}

static int open_fds(struct lx_waitable *waitable)
{
	int ret;

	waitable->epoll = epoll_create1(EPOLL_CLOEXEC);
	waitable->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = waitable->epoll < 0 || waitable->event < 0 ?
		      -errno :
		      watch(waitable->epoll, waitable->event, EPOLL_CTL_ADD);
	if (ret)
		close_fds(waitable);
	return ret;
}

int lx_waitable_init(struct lx_waitable *waitable, struct lx_domain *domain,
		     enum fi_wait_obj wait_obj, struct peer_alarm *alarm)
{
	int ret;

	if (wait_obj != FI_WAIT_NONE && wait_obj != FI_WAIT_UNSPEC &&
	    wait_obj != FI_WAIT_FD && wait_obj != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	*waitable = (struct lx_waitable){ .domain = domain,
					  .alarm = alarm,
					  .epoll = -1,
					  .event = -1,
					  .turn = PTHREAD_COND_INITIALIZER };
	if (wait_obj != FI_WAIT_NONE && (ret = open_fds(waitable)))
		return ret;
	lx_domain_hold(domain, 1);
	return 0;
}

int lx_waitable_close(struct lx_waitable *waitable)
{
	if (!LIST_EMPTY(&waitable->bindings) || waitable->region_refs)
		return -FI_EBUSY;
	close_fds(waitable);
	lx_domain_hold(waitable->domain, -1);
	return 0;
}

int lx_waitable_control(struct lx_waitable *waitable, int command, void *arg)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (waitable->epoll < 0)
		return -FI_ENODATA;
	if (command == FI_GETWAIT)
		*(int *) arg = waitable->epoll;
	else
		*(enum fi_wait_obj *) arg = FI_WAIT_FD;
	return 0;
}

static struct lx_binding *binding_of(const struct lx_waitable *waitable,
				     const struct lx_ep *ep)
{
	struct lx_binding *binding;

	LIST_FOREACH(binding, &ep->bindings, of_ep) {
		if (binding->waitable == waitable)
			break;
	}
	return binding;
}

static int watch_rails(const struct lx_waitable *waitable,
		       const struct lx_ep *ep, int change)
{
	int ret = 0;

	for (size_t i = 0; i < ep->rails.fd_count && waitable->epoll >= 0; i++)
		ret = watch(waitable->epoll, ep->rails.fds[i], change) ?: ret;
	return ret;
}

int lx_waitable_bind(struct lx_waitable *waitable, struct lx_ep *ep)
{
	struct lx_binding *binding = binding_of(waitable, ep);
	int ret;

	if (binding) {
		binding->refs++;
		return 0;
	}
	binding = malloc(sizeof(*binding));
	if (!binding)
		return -FI_ENOMEM;
	*binding = (struct lx_binding){ .ep = ep,
					.waitable = waitable,
					.refs = 1 };
	LIST_INSERT_HEAD(&waitable->bindings, binding, of_waitable);
	LIST_INSERT_HEAD(&ep->bindings, binding, of_ep);
	ret = watch_rails(waitable, ep, EPOLL_CTL_ADD);
	if (ret)
		lx_waitable_unbind(waitable, ep);
	return ret;
}

void lx_waitable_unbind(struct lx_waitable *waitable, struct lx_ep *ep)
{
	struct lx_binding *binding = binding_of(waitable, ep);

	if (--binding->refs)
		return;
	watch_rails(waitable, ep, EPOLL_CTL_DEL);
	LIST_REMOVE(binding, of_waitable);
	LIST_REMOVE(binding, of_ep);
	free(binding);
}

void lx_waitable_ring(struct lx_waitable *waitable)
{
	if (!waitable->rung)
		waitable->rung = !eventfd_write(waitable->event, 1);
}

/* Returns until when it is safe to sleep. */
static uint64_t arm(struct lx_waitable *waitable)
{
	struct lx_binding *binding;
	uint64_t until = NEVER;
	eventfd_t count;

	if (waitable->rung)
		eventfd_read(waitable->event, &count);
	waitable->rung = false;
	waitable->alarm->armed = true;
	LIST_FOREACH(binding, &waitable->bindings, of_waitable) {
		struct lx_rails *rails = &binding->ep->rails;

		if (binding->ep->running)
			until = MIN(lx_rails_doze(rails, true), until);
		if (binding->fd_renewals != rails->fd_renewals)
			watch_rails(waitable, binding->ep, EPOLL_CTL_ADD);
		binding->fd_renewals = rails->fd_renewals;
	}
	return until;
}

/* Lets other threads in between polls. */
static bool spin(struct lx_waitable *waitable, lx_ready_fn *ready, void *arg,
		 uint64_t until)
{
	while (!ready(arg)) {
		lx_waitable_progress(waitable);
		if (ready(arg) || clock_now() >= until)
			break;
		lx_unlock(waitable->domain);
		lx_lock(waitable->domain);
	}
	return ready(arg);
}

int lx_waitable_try(struct lx_waitable *waitable, lx_ready_fn *ready, void *arg)
{
	if (waitable->epoll < 0)
		return -FI_EINVAL;
	waitable->alarm->armed = waitable->has_sleeper;
	if (spin(waitable, ready, arg, clock_now() + SPIN_TIME))
		return -FI_EAGAIN;
	return arm(waitable) ? 0 : -FI_EAGAIN;
}

/* One thread sleeps on the descriptor, so that no other clears its wake-up. */
static void sleep_until(struct lx_waitable *waitable, uint64_t deadline)
{
	struct pollfd fd = { .fd = waitable->epoll, .events = POLLIN };
	uint64_t until;

	if (waitable->has_sleeper) {
		lock_wait(&waitable->domain->lock, &waitable->turn, deadline);
		return;
	}
	until = arm(waitable);
	waitable->has_sleeper = true;
	lx_unlock(waitable->domain);
	/* The helper keeps the endpoints' timers. */
	if (until)
		lx_sleep(&fd, 1, deadline);
	lx_lock(waitable->domain);
	waitable->has_sleeper = waitable->alarm->armed = false;
	pthread_cond_broadcast(&waitable->turn);
}

/* Programs wait on counters that they opened with no wait object. */
static int open_fds_late(struct lx_waitable *waitable)
{
	const struct lx_binding *binding;
	int ret = open_fds(waitable);

	LIST_FOREACH(binding, &waitable->bindings, of_waitable)
		ret = ret ?: watch_rails(waitable, binding->ep, EPOLL_CTL_ADD);
	if (ret)
		close_fds(waitable);
	return ret;
}

int lx_waitable_wait(struct lx_waitable *waitable, lx_ready_fn *ready,
		     void *arg, int timeout)
{
	uint64_t now = clock_now();
	uint64_t deadline = timeout < 0 ? NEVER : now + timeout * MSEC;
	int ret = waitable->epoll < 0 ? open_fds_late(waitable) : 0;

	if (ret)
		return ret;
	while (!spin(waitable, ready, arg, MIN(now + SPIN_TIME, deadline))) {
		if (clock_now() >= deadline)
			return -FI_ETIMEDOUT;
		sleep_until(waitable, deadline);
		now = clock_now();
	}
	return 0;
}
