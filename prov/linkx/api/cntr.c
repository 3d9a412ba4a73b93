#include "linkx/api/object.h"

struct awaited {
	const struct peer_cntr *counter;
	uint64_t threshold, errors;
};

static struct lx_cntr *cntr_of(struct fid *fid)
{
	return container_of(fid, struct lx_cntr, fid.fid);
}

static struct peer_cntr sample(struct fid_cntr *fid)
{
	struct lx_cntr *cntr = cntr_of(&fid->fid);
	struct lock_pass *pass = lock_enter(&cntr->waitable.domain->lock);
	struct peer_cntr counter;

	lx_waitable_progress(&cntr->waitable);
	counter = cntr->seen = cntr->counter;
	lock_leave(&cntr->waitable.domain->lock, pass);
	return counter;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	return sample(fid).value;
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	return sample(fid).errors;
}

static int change(struct fid_cntr *fid, bool errors, bool adds, uint64_t value)
{
	struct lx_cntr *cntr = cntr_of(&fid->fid);
	uint64_t *count = errors ? &cntr->counter.errors : &cntr->counter.value;

	lx_lock(cntr->waitable.domain);
	*count = (adds ? *count : 0) + value;
	peer_alarm_ring(&cntr->counter.alarm);
	lx_unlock(cntr->waitable.domain);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, false, true, value);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, false, false, value);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, true, true, value);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, true, false, value);
}

static bool has_moved(void *arg)
{
	const struct awaited *awaited = arg;

	return awaited->counter->value >= awaited->threshold ||
	       awaited->counter->errors != awaited->errors;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct lx_cntr *cntr = cntr_of(&fid->fid);
	struct awaited awaited = { &cntr->counter, threshold, 0 };
	int ret;

	lx_lock(cntr->waitable.domain);
	/*
	 * The helper may have counted an error that the caller has yet to see.
	 */
	awaited.errors = MIN(cntr->seen.errors, cntr->counter.errors);
	lx_waitable_progress(&cntr->waitable);
	ret = lx_waitable_wait(&cntr->waitable, has_moved, &awaited, timeout);
	if (!ret && cntr->counter.value < threshold) {
		cntr->seen.errors = cntr->counter.errors;
		ret = -FI_EAVAIL;
	}
	lx_unlock(cntr->waitable.domain);
	return ret;
}

int lx_cntr_trywait(struct fid *fid)
{
	struct lx_cntr *cntr = cntr_of(fid);
	struct awaited awaited;
	int ret;

	lx_lock(cntr->waitable.domain);
	awaited = (struct awaited){ &cntr->counter, cntr->seen.value + 1,
				    cntr->seen.errors };
	ret = lx_waitable_try(&cntr->waitable, has_moved, &awaited);
	cntr->seen = cntr->counter;
	lx_unlock(cntr->waitable.domain);
	return ret;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	return lx_waitable_control(&cntr_of(fid)->waitable, command, arg);
}

static int cntr_close(struct fid *fid)
{
	int ret = lx_waitable_close(&cntr_of(fid)->waitable);

	if (!ret)
		free(cntr_of(fid));
	return ret;
}

static void ring(struct peer_alarm *alarm)
{
	lx_waitable_ring(
		&container_of(alarm, struct lx_cntr, counter.alarm)->waitable);
}

static struct fi_ops fid_ops =
	LX_FID_OPS(cntr_close, LX_UNSUPPORTED, cntr_control, LX_UNSUPPORTED);

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

int lx_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		 struct fid_cntr **result, void *context)
{
	struct fi_cntr_attr wanted = attr ? *attr : (struct fi_cntr_attr){ 0 };
	struct lx_cntr *cntr;
	int ret;

	if (wanted.events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	if (wanted.flags)
		return -FI_EBADFLAGS;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	ret = lx_waitable_init(&cntr->waitable, lx_domain_of(&domain->fid),
			       wanted.wait_obj, &cntr->counter.alarm);
	if (ret) {
		free(cntr);
		return ret;
	}
	cntr->fid = (struct fid_cntr){ { FI_CLASS_CNTR, context, &fid_ops },
				       &cntr_ops };
	cntr->counter.alarm.ring = ring;
	*result = &cntr->fid;
	return 0;
}
