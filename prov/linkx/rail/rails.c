#include "base/clock.h"
#include "base/log.h"
#include "linkx/rail/driver.h"
#include "linkx/rail/rails.h"

/*
 * Polling an idle network rail costs ten times as much as polling shm, so
 * beside a rail that is in use, one that has been idle is polled rarely.
 */
#define IDLE_TIME (500 * USEC)
#define IDLE_POLL_TIME (10 * USEC)
#define THOROUGH_TIME (200 * USEC)
#define UNTIMED_POLLS 32
#define TIGHT_LOOP_TIME (16 * USEC)

/* A container's /dev/shm is often too small, and tcp can do any rail's work. */
static int open_rdm(struct lx_rails *rails, const struct lx_link *link,
		    size_t index, bool required)
{
	struct lx_driver *driver = NULL;
	int ret = lx_rdm_open(rails->core, link, index, &driver);

	if (!ret) {
		rails->drivers[rails->count++] = driver;
		return 0;
	}
	if (driver)
		driver->ops->close(driver);
	if (required)
		return ret;
	LX_ERROR("going on without that rail\n");
	return 0;
}

int lx_rails_open(struct lx_rails *rails, struct lx_core *core,
		  const struct lx_link *link, bool all_required)
{
	int ret = 0;

	*rails = (struct lx_rails){ .core = core };
	core->true_time = clock_now;
	for (size_t i = 0; i < link->count && !ret; i++) {
		if (link->rails[i].kind != LX_RAIL_TCP)
			ret = open_rdm(rails, link, i, all_required);
	}
	ret = ret ?: lx_tcp_open(core, link, &rails->drivers[rails->count++]);
	for (size_t i = 0; i < rails->count && !ret; i++) {
		const struct lx_driver *driver = rails->drivers[i];

		for (size_t j = 0; j < driver->fd_count; j++)
			rails->fds[rails->fd_count++] = driver->fds[j];
	}
	return ret;
}

void lx_rails_close(struct lx_rails *rails)
{
	for (size_t i = 0; i < rails->count; i++) {
		if (rails->drivers[i])
			rails->drivers[i]->ops->close(rails->drivers[i]);
	}
}

static bool is_in_use(struct lx_driver *driver, uint64_t now)
{
	if (driver->active)
		driver->active_at = now;
	driver->active = false;
	return now - driver->active_at < IDLE_TIME || driver->exposures;
}

/* Sets the time, polls what is due, and picks the drivers for every poll. */
SIDE_PATH static void progress_by_clock(struct lx_rails *rails)
{
	uint64_t now = rails->core->now = clock_now();
	bool thorough = now - rails->thorough_at >= THOROUGH_TIME, busy = false;

	if (thorough)
		rails->thorough_at = now;
	rails->untimed =
		now - rails->timed_at < TIGHT_LOOP_TIME ? UNTIMED_POLLS : 0;
	rails->timed_at = now;
	rails->favoured_count = 0;
	for (size_t i = 0; i < rails->count; i++) {
		struct lx_driver *driver = rails->drivers[i];
		bool in_use = is_in_use(driver, now);
		bool favoured = in_use || (!TAILQ_EMPTY(&driver->channels) &&
					   (driver->cheap || !busy));

		busy |= in_use;
		if (favoured)
			rails->favoured[rails->favoured_count++] = driver;
		if (favoured || thorough || rails->dozed ||
		    now - driver->polled_at >= IDLE_POLL_TIME) {
			driver->polled_at = now;
			driver->ops->poll(driver, thorough);
		}
		if (driver->active)
			rails->untimed = 0;
	}
	rails->dozed = false;
	lx_core_progress(rails->core);
}

/*
 * The clock costs as much as the rest of an empty poll, so a tight loop of
 * those reads it rarely. Should the loop end, the helper thread takes over.
 */
void lx_rails_progress(struct lx_rails *rails)
{
	if (!rails->untimed || lx_core_must_flush(rails->core)) {
		progress_by_clock(rails);
		return;
	}
	rails->untimed--;
	for (size_t i = 0; i < rails->favoured_count; i++)
		rails->favoured[i]->ops->poll(rails->favoured[i], false);
	/* Serving may take long, and so may whatever filled this poll. */
	if (lx_core_must_flush(rails->core))
		rails->untimed = 0;
	lx_core_flush(rails->core);
}

uint64_t lx_rails_doze(struct lx_rails *rails, bool wake_for_local)
{
	uint64_t due = NEVER;

	rails->dozed = true;
	rails->untimed = 0;
	for (size_t i = 0; i < rails->count; i++) {
		struct lx_driver *driver = rails->drivers[i];

		if (!driver->ops->doze(driver, wake_for_local))
			due = 0;
		rails->fd_renewals += driver->fd_renewed;
		driver->fd_renewed = false;
	}
	return MIN(due, lx_core_next_due(rails->core));
}

void lx_rails_disown(struct lx_rails *rails)
{
	lx_tcp_disown(rails->drivers[rails->count - 1]);
}

int lx_rails_open_fabric(struct fid_fabric **fabric)
{
	struct fi_info *info = NULL;
	int ret = lx_tcp_lookup(&info) ?:
			  fi_fabric(info->fabric_attr, fabric, NULL);

	fi_freeinfo(info);
	return ret;
}
