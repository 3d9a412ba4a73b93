#include "linkx/api/object.h"

void lx_domain_hold(struct lx_domain *domain, int change)
{
	lx_lock(domain);
	domain->refs += change;
	lx_unlock(domain);
}

static int domain_close(struct fid *fid)
{
	struct lx_domain *domain = lx_domain_of(fid);

	if (domain->refs)
		return -FI_EBUSY;
	lx_process_remove(domain);
	lx_helper_close(&domain->helper);
	peer_table_close(&domain->regions.table);
	lock_close(&domain->lock);
	fi_freeinfo(domain->info);
	domain->fabric->refs--;
	free(domain);
	return 0;
}

/* An event queue is welcome, but registrations are never asynchronous. */
static int domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (other->fclass != FI_CLASS_EQ)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : 0;
}

static int ep_open2(struct fid_domain *domain, struct fi_info *info,
		    struct fid_ep **ep, uint64_t flags, void *context)
{
	return flags ? -FI_EBADFLAGS : lx_ep_open(domain, info, ep, context);
}

static struct fi_ops fid_ops =
	LX_FID_OPS(domain_close, domain_bind, LX_UNSUPPORTED, LX_UNSUPPORTED);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = lx_av_open,
	.cq_open = lx_cq_open,
	.endpoint = lx_ep_open,
	.scalable_ep = lx_scalable_ep_open,
	.cntr_open = lx_cntr_open,
	.poll_open = LX_UNSUPPORTED,
	.stx_ctx = LX_UNSUPPORTED,
	.srx_ctx = LX_UNSUPPORTED,
	.query_atomic = lx_query_atomic,
	.query_collective = LX_UNSUPPORTED,
	.endpoint2 = ep_open2,
};

int lx_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_domain **result, void *context)
{
	struct lx_domain *domain;
	int ret;

	if (!info || !info->domain_attr)
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->info = fi_dupinfo(info);
	ret = domain->info ? lx_helper_init(&domain->helper) : -FI_ENOMEM;
	if (ret) {
		fi_freeinfo(domain->info);
		free(domain);
		return ret;
	}
	domain->fid = (struct fid_domain){
		{ FI_CLASS_DOMAIN, context, &fid_ops }, &domain_ops, &lx_mr_ops
	};
	domain->fabric = container_of(fabric, struct lx_fabric, fid);
	domain->fabric->refs++;
	lock_init(&domain->lock);
	peer_keyed_init(&domain->regions.table);
	lx_process_add(domain);
	*result = &domain->fid;
	return 0;
}
