/* Memory regions. A key is linkx's own, so one key works on every rail. */
#include "linkx/api/object.h"
#include "linkx/api/attributes.h"

static struct lx_mr *mr_of(struct fid *fid)
{
	return container_of(fid, struct lx_mr, fid.fid);
}

static struct lx_waitable *waitable_of(struct peer_cntr *counter)
{
	return &container_of(counter, struct lx_cntr, counter)->waitable;
}

static int mr_close(struct fid *fid)
{
	struct lx_mr *mr = mr_of(fid);
	struct lx_domain *domain = mr->domain;
	struct lx_ep *ep;

	lx_lock(domain);
	peer_keyed_remove(&domain->regions.table, &mr->region.by_key);
	LIST_FOREACH(ep, &domain->helper.eps, helper_link) {
		if (!mr->region.users)
			break;
		lx_core_region_closed(&ep->core, &mr->region);
		lx_ep_touch(ep);
	}
	lx_pins_drop(&mr->pins);
	LIST_REMOVE(mr, sibling);
	if (mr->region.write_cntr)
		waitable_of(mr->region.write_cntr)->region_refs--;
	domain->refs--;
	lx_unlock(domain);
	free(mr);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct lx_cntr *cntr = container_of(other, struct lx_cntr, fid.fid);
	struct lx_mr *mr = mr_of(fid);

	/* Every endpoint of the domain serves the region anyway. */
	if (other->fclass == FI_CLASS_EP || other->fclass == FI_CLASS_SEP)
		return 0;
	if (other->fclass != FI_CLASS_CNTR || mr->region.write_cntr ||
	    cntr->waitable.domain != mr->domain)
		return -FI_EINVAL;
	if (flags != FI_REMOTE_WRITE)
		return -FI_EBADFLAGS;
	lx_lock(mr->domain);
	mr->region.write_cntr = &cntr->counter;
	cntr->waitable.region_refs++;
	lx_unlock(mr->domain);
	return 0;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops fid_ops =
	LX_FID_OPS(mr_close, mr_bind, mr_control, LX_UNSUPPORTED);

static int add_region(struct lx_mr *mr, uint64_t key)
{
	struct lx_domain *domain = mr->domain;
	struct lx_ep *ep;
	int ret = 0;

	lx_lock(domain);
	if (domain->info->domain_attr->mr_mode == LX_LEGACY_MR_BASIC) {
		key = ++domain->last_key;
		mr->region.start = (uintptr_t) mr->region.buf;
	}
	/* A region that only this process uses may have any key. */
	if (mr->region.access && lx_regions_find(&domain->regions, key)) {
		ret = -FI_ENOKEY;
	} else {
		peer_keyed_add(&domain->regions.table, &mr->region.by_key, key,
			       mr->region.access ? 0 : (uintptr_t) mr);
		mr->fid.key = key;
		domain->refs++;
		LIST_INSERT_HEAD(&domain->mrs, mr, sibling);
		LIST_FOREACH(ep, &domain->helper.eps, helper_link)
			lx_pins_add(mr, ep);
	}
	lx_unlock(domain);
	return ret;
}

static int regv(struct fid *fid, const struct iovec *iov, size_t count,
		uint64_t access, uint64_t offset, uint64_t key, uint64_t flags,
		struct fid_mr **result, void *context)
{
	struct lx_mr *mr;
	int ret;

	if (count > 1 || (count && !iov) || offset)
		return -FI_EINVAL;
	if (flags & ~(FI_RMA_EVENT | FI_HMEM_HOST_ALLOC))
		return -FI_EBADFLAGS;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->fid = (struct fid_mr){ { FI_CLASS_MR, context, &fid_ops }, mr, 0 };
	mr->domain = lx_domain_of(fid);
	mr->region.buf = count ? iov->iov_base : NULL;
	mr->region.len = count ? iov->iov_len : 0;
	mr->region.access = access & (FI_REMOTE_READ | FI_REMOTE_WRITE);
	ret = add_region(mr, key);
	if (ret)
		free(mr);
	else
		*result = &mr->fid;
	return ret;
}

static int reg(struct fid *fid, const void *buf, size_t len, uint64_t access,
	       uint64_t offset, uint64_t key, uint64_t flags,
	       struct fid_mr **mr, void *context)
{
	struct iovec iov = { (void *) buf, len };

	return regv(fid, &iov, 1, access, offset, key, flags, mr, context);
}

static int regattr(struct fid *fid, const struct fi_mr_attr *attr,
		   uint64_t flags, struct fid_mr **mr)
{
	uint32_t version = lx_domain_of(fid)->fabric->fid.api_version;

	if (FI_VERSION_GE(version, FI_VERSION(1, 10)) &&
	    attr->iface != FI_HMEM_SYSTEM)
		return -FI_ENOSYS;
	return regv(fid, attr->mr_iov, attr->iov_count, attr->access,
		    attr->offset, attr->requested_key, flags, mr,
		    attr->context);
}

struct fi_ops_mr lx_mr_ops = { sizeof(struct fi_ops_mr), reg, regv, regattr };
