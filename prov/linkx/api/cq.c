#include <stdio.h>

#include "linkx/api/object.h"

struct awaited {
	struct lx_cq *cq;
	size_t count;
};

static struct lx_cq *cq_of(struct fid *fid)
{
	return container_of(fid, struct lx_cq, fid.fid);
}

/* A completed send must have left, so held packets go out before any read. */
static bool needs_progress(const struct lx_cq *cq, size_t count)
{
	const struct lx_binding *binding;

	if (peer_cq_count(&cq->queue) < MAX(count, 1))
		return true;
	LIST_FOREACH(binding, &cq->waitable.bindings, of_waitable) {
		if (lx_core_must_flush(&binding->ep->core))
			return true;
	}
	return false;
}

static ssize_t read_locked(struct lx_cq *cq, void *buf, size_t count,
			   fi_addr_t *sources)
{
	struct peer_alarm *alarm = &cq->queue.alarm;
	bool armed = alarm->armed;
	ssize_t ret;

	/* What this call takes with it need wake nobody. */
	alarm->armed = false;
	if (needs_progress(cq, count))
		lx_waitable_progress(&cq->waitable);
	ret = peer_cq_read(&cq->queue, buf, count, sources);
	alarm->armed = armed;
	if (peer_cq_count(&cq->queue))
		peer_alarm_ring(alarm);
	return ret;
}

HOT_PATH static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
				    fi_addr_t *sources)
{
	struct lx_cq *cq = cq_of(&fid->fid);
	struct lock *lock = &cq->waitable.domain->lock;
	struct lock_pass *pass = lock_enter(lock);
	ssize_t ret = read_locked(cq, buf, count, sources);

	lock_leave(lock, pass);
	return ret;
}

HOT_PATH static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_readfrom(fid, buf, count, NULL);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry,
			  uint64_t flags)
{
	struct lx_cq *cq = cq_of(&fid->fid);
	struct lx_domain *domain = cq->waitable.domain;
	ssize_t ret;

	lx_lock(domain);
	ret = peer_cq_readerr(&cq->queue, entry,
			      domain->fabric->fid.api_version);
	lx_unlock(domain);
	return ret;
}

static bool has_entries(void *arg)
{
	const struct awaited *awaited = arg;
	const struct lx_cq *cq = awaited->cq;

	return cq->signalled || peer_cq_count(&cq->queue) >= awaited->count ||
	       peer_cq_has_error(&cq->queue);
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
			    fi_addr_t *sources, const void *cond, int timeout)
{
	struct lx_cq *cq = cq_of(&fid->fid);
	struct awaited awaited = { cq, 1 };
	ssize_t ret;

	if (cq->threshold && cond)
		awaited.count = MAX(*(const size_t *) cond, 1);
	lx_lock(cq->waitable.domain);
	ret = lx_waitable_wait(&cq->waitable, has_entries, &awaited, timeout);
	if (!ret || ret == -FI_ETIMEDOUT) {
		ret = read_locked(cq, buf,
				  MIN(count, MAX(peer_cq_count(&cq->queue), 1)),
				  sources);
		if (ret == -FI_EAGAIN)
			cq->signalled = false;
	}
	lx_unlock(cq->waitable.domain);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count,
			const void *cond, int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, cond, timeout);
}

int lx_cq_trywait(struct fid *fid)
{
	struct lx_cq *cq = cq_of(fid);
	struct awaited awaited = { cq, 1 };
	int ret;

	lx_lock(cq->waitable.domain);
	ret = lx_waitable_try(&cq->waitable, has_entries, &awaited);
	cq->signalled = false;
	lx_unlock(cq->waitable.domain);
	return ret;
}

static int cq_signal(struct fid_cq *fid)
{
	struct lx_cq *cq = cq_of(&fid->fid);

	lx_lock(cq->waitable.domain);
	cq->signalled = true;
	lx_waitable_ring(&cq->waitable);
	lx_unlock(cq->waitable.domain);
	return 0;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	const char *text = err_data;

	if (prov_errno < 0 || !text || !*text)
		text = fi_strerror(abs(prov_errno));
	if (!buf || !len)
		return text;
	if (buf != text)
		snprintf(buf, len, "%s", text);
	return buf;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	return lx_waitable_control(&cq_of(fid)->waitable, command, arg);
}

static int cq_close(struct fid *fid)
{
	struct lx_cq *cq = cq_of(fid);
	int ret = lx_waitable_close(&cq->waitable);

	if (!ret) {
		peer_cq_close(&cq->queue);
		free(cq);
	}
	return ret;
}

static void ring(struct peer_alarm *alarm)
{
	lx_waitable_ring(
		&container_of(alarm, struct lx_cq, queue.alarm)->waitable);
}

static struct fi_ops fid_ops =
	LX_FID_OPS(cq_close, LX_UNSUPPORTED, cq_control, LX_UNSUPPORTED);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

/*
 * The size is no limit: the queue grows with what is posted, and never
 * overruns.
 */
int lx_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
	       struct fid_cq **result, void *context)
{
	struct lx_cq *cq;
	int ret;

	if (!attr || attr->wait_cond > FI_CQ_COND_THRESHOLD)
		return -FI_EINVAL;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	ret = peer_cq_init(&cq->queue, attr->format);
	if (!ret)
		ret = lx_waitable_init(&cq->waitable,
				       lx_domain_of(&domain->fid),
				       attr->wait_obj, &cq->queue.alarm);
	if (ret) {
		free(cq);
		return ret;
	}
	cq->fid =
		(struct fid_cq){ { FI_CLASS_CQ, context, &fid_ops }, &cq_ops };
	cq->queue.alarm.ring = ring;
	cq->threshold = attr->wait_cond == FI_CQ_COND_THRESHOLD;
	*result = &cq->fid;
	return 0;
}
