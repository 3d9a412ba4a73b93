#include "linkx/api/object.h"

static struct lx_fabric *fabric_of(struct fid *fid)
{
	return container_of(fid, struct lx_fabric, fid.fid);
}

static int fabric_close(struct fid *fid)
{
	struct lx_fabric *fabric = fabric_of(fid);
	int ret = fabric->refs ? -FI_EBUSY : fi_close(&fabric->lender->fid);

	if (!ret)
		free(fabric);
	return ret;
}

/* linkx raises no events of its own, so any provider's queue will do. */
static int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr,
		   struct fid_eq **eq, void *context)
{
	return fi_eq_open(fabric_of(&fid->fid)->lender, attr, eq, context);
}

static int trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++) {
		if (fids[i]->fclass == FI_CLASS_CQ)
			ret = lx_cq_trywait(fids[i]);
		else if (fids[i]->fclass == FI_CLASS_CNTR)
			ret = lx_cntr_trywait(fids[i]);
		else
			ret = fi_trywait(fabric_of(&fid->fid)->lender, &fids[i],
					 1);
	}
	return ret;
}

static int domain_open2(struct fid_fabric *fid, struct fi_info *info,
			struct fid_domain **domain, uint64_t flags,
			void *context)
{
	return flags ? -FI_EBADFLAGS :
		       lx_domain_open(fid, info, domain, context);
}

static struct fi_ops fid_ops = LX_FID_OPS(fabric_close, LX_UNSUPPORTED,
					  LX_UNSUPPORTED, LX_UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = lx_domain_open,
	.passive_ep = LX_UNSUPPORTED,
	.eq_open = eq_open,
	.wait_open = LX_UNSUPPORTED,
	.trywait = trywait,
	.domain2 = domain_open2,
};

int lx_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **result,
		   void *context)
{
	struct lx_fabric *fabric = calloc(1, sizeof(*fabric));
	int ret = fabric ? lx_rails_open_fabric(&fabric->lender) : -FI_ENOMEM;

	if (ret) {
		free(fabric);
		return ret;
	}
	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fid_ops };
	fabric->fid.ops = &fabric_ops;
	*result = &fabric->fid;
	return 0;
}
