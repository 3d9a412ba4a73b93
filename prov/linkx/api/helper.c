/*
 * The helper thread of a domain. While the application polls an endpoint, it
 * only looks at the time of the last poll. Once that is a tick old it takes
 * over: it sends what was held back, serves peers, and sleeps on the rails.
 */
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "linkx/api/object.h"

#define TAKEOVER_TIME (2 * MSEC)

/* The descriptors that come before those of the rails. */
enum {
	KICK,
	INSPECTOR,
	OWN_FDS
};

/* Waking costs a local sender more than its send, so it needs a reason. */
static bool wants_local_packets(const struct lx_ep *ep)
{
	const struct lx_binding *binding;

	LIST_FOREACH(binding, &ep->bindings, of_ep) {
		if (binding->waitable->alarm->armed)
			return true;
	}
	return ep->info->domain_attr->data_progress == FI_PROGRESS_AUTO;
}

/* Returns when to look at the endpoint again. */
static uint64_t look_after(struct lx_ep *ep, struct pollfd *fds, size_t *count)
{
	uint64_t until =
		TAKEOVER_TIME +
		atomic_load_explicit(&ep->polled_at, memory_order_relaxed);

	if (until > clock_now())
		return until;
	lx_lock(ep->domain);
	lx_rails_progress(&ep->rails);
	until = lx_rails_doze(&ep->rails, wants_local_packets(ep));
	ep->helped = true;
	lx_unlock(ep->domain);
	for (size_t i = 0; i < ep->rails.fd_count; i++)
		fds[(*count)++] =
			(struct pollfd){ ep->rails.fds[i], POLLIN, 0 };
	return until;
}

static void *run(void *arg)
{
	struct lx_helper *helper = arg;
	struct pollfd *fds = NULL;
	eventfd_t kicks;

	pthread_mutex_lock(&helper->lock);
	while (!helper->stopping) {
		uint64_t until = NEVER;
		size_t count = OWN_FDS;
		struct lx_ep *ep;

		if (helper->next_fds) {
			free(fds);
			fds = helper->next_fds;
			helper->next_fds = NULL;
		}
		fds[KICK] = (struct pollfd){ helper->kick, POLLIN, 0 };
		fds[INSPECTOR] = lx_inspector_watch(&helper->inspector, &until);
		LIST_FOREACH(ep, &helper->eps, helper_link) {
			uint64_t next = look_after(ep, fds, &count);

			until = MIN(until, next);
		}
		pthread_mutex_unlock(&helper->lock);
		lx_sleep(fds, count, until);
		if (fds[KICK].revents)
			eventfd_read(helper->kick, &kicks);
		if (fds[INSPECTOR].revents)
			lx_inspector_answer(
				&helper->inspector,
				container_of(helper, struct lx_domain, helper));
		pthread_mutex_lock(&helper->lock);
	}
	pthread_mutex_unlock(&helper->lock);
	free(fds);
	return NULL;
}

/* Signals are the application's, so the thread starts with all blocked. */
static int start(struct lx_helper *helper)
{
	sigset_t all, old;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	ret = pthread_create(&helper->thread, NULL, run, helper);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret)
		return -ret;
	pthread_setname_np(helper->thread, "linkx");
	helper->running = true;
	return 0;
}

int lx_helper_init(struct lx_helper *helper)
{
	pthread_mutex_init(&helper->lock, NULL);
	helper->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (helper->kick < 0)
		return -errno;
	lx_inspector_open(&helper->inspector);
	return 0;
}

void lx_helper_stop(struct lx_helper *helper)
{
	if (!helper->running)
		return;
	pthread_mutex_lock(&helper->lock);
	helper->stopping = true;
	pthread_mutex_unlock(&helper->lock);
	eventfd_write(helper->kick, 1);
	pthread_join(helper->thread, NULL);
	helper->running = false;
}

void lx_helper_close(struct lx_helper *helper)
{
	lx_helper_stop(helper);
	free(helper->next_fds);
	close(helper->kick);
	lx_inspector_close(&helper->inspector);
	pthread_mutex_destroy(&helper->lock);
}

/* The thread may be asleep on its array, so it takes the new one up itself. */
static int make_room(struct lx_helper *helper, size_t more)
{
	struct pollfd *fds =
		calloc(OWN_FDS + helper->fd_count + more, sizeof(*fds));

	if (!fds)
		return -FI_ENOMEM;
	free(helper->next_fds);
	helper->next_fds = fds;
	return 0;
}

int lx_helper_add(struct lx_ep *ep)
{
	struct lx_helper *helper = &ep->domain->helper;
	struct lx_mr *mr;
	int ret;

	pthread_mutex_lock(&helper->lock);
	ret = make_room(helper, ep->rails.fd_count);
	if (!ret && !helper->running)
		ret = start(helper);
	lx_lock(ep->domain);
	if (!ret && !ep->running) {
		LIST_INSERT_HEAD(&helper->eps, ep, helper_link);
		helper->fd_count += ep->rails.fd_count;
		ep->running = true;
		LIST_FOREACH(mr, &ep->domain->mrs, sibling)
			lx_pins_add(mr, ep);
		lx_helper_relieve(ep);
	}
	lx_unlock(ep->domain);
	pthread_mutex_unlock(&helper->lock);
	return ret;
}

void lx_helper_remove(struct lx_ep *ep)
{
	struct lx_helper *helper = &ep->domain->helper;

	pthread_mutex_lock(&helper->lock);
	lx_lock(ep->domain);
	LIST_REMOVE(ep, helper_link);
	helper->fd_count -= ep->rails.fd_count;
	ep->running = false;
	lx_pins_drop(&ep->pins);
	lx_helper_relieve(ep);
	lx_unlock(ep->domain);
	pthread_mutex_unlock(&helper->lock);
}

void lx_helper_relieve(struct lx_ep *ep)
{
	ep->helped = false;
	atomic_store_explicit(&ep->polled_at, clock_now(),
			      memory_order_relaxed);
	eventfd_write(ep->domain->helper.kick, 1);
}
