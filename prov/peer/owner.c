#include "peer/owner.h"

#define SPARE_ENTRY_BYTES (64 * KIB)

struct peer_rx_slot {
	void *links[2]; /* before libfabric 2.3, the entry starts here */
	struct peer_rx_entry entry;
	struct iovec iov;
	void *desc;
	char waste[]; /* only the wastebasket has room here */
};

/* How far the provider's idea of an entry starts before ours. */
static size_t entry_shift;

__attribute__((constructor)) static void find_entry_shift(void)
{
	if (FI_VERSION_LT(fi_version(), FI_VERSION(2, 3)))
		entry_shift = offsetof(struct peer_rx_slot, entry);
}

struct peer_rx_entry *peer_rx_entry_of(struct fi_peer_rx_entry *entry)
{
	return (struct peer_rx_entry *) ((char *) entry + entry_shift);
}

static struct peer_rx_slot *take_slot(struct peer_owner *owner,
				      const struct fi_peer_match_attr *attr)
{
	struct peer_rx_slot *slot = NULL;

	if (likely(attr->msg_size <= owner->largest))
		slot = pool_get(&owner->entries);
	if (likely(slot)) {
		slot->entry.context =
			owner->ops->place(owner, attr, &slot->iov.iov_base);
		if (likely(slot->entry.context))
			return slot;
		pool_put(&owner->entries, slot);
	}
	/* There is no way to refuse a message: rxm crashes if asked to wait. */
	slot = owner->wastebasket;
	slot->entry.context = owner;
	slot->iov.iov_base = slot->waste;
	return slot;
}

static int get_entry(struct fid_peer_srx *srx, struct fi_peer_match_attr *attr,
		     struct fi_peer_rx_entry **entry, uint64_t kind)
{
	struct peer_owner *owner = container_of(srx, struct peer_owner, srx);
	struct peer_rx_slot *slot = take_slot(owner, attr);

	slot->iov.iov_len = MIN(attr->msg_size, owner->largest);
	slot->desc = NULL;
	slot->entry.srx = srx;
	slot->entry.addr = attr->addr;
	slot->entry.msg_size = attr->msg_size;
	slot->entry.tag = attr->tag;
	slot->entry.flags = FI_COMPLETION | FI_RECV | kind;
	slot->entry.count = 1;
	slot->entry.desc = &slot->desc;
	slot->entry.iov = &slot->iov;
	*entry = (struct fi_peer_rx_entry *) ((char *) &slot->entry -
					      entry_shift);
	return 0;
}

static int get_msg(struct fid_peer_srx *srx, struct fi_peer_match_attr *attr,
		   struct fi_peer_rx_entry **entry)
{
	attr->tag = 0;
	return get_entry(srx, attr, entry, FI_MSG);
}

HOT_PATH static int get_tag(struct fid_peer_srx *srx,
			    struct fi_peer_match_attr *attr,
			    struct fi_peer_rx_entry **entry)
{
	return get_entry(srx, attr, entry, FI_TAGGED);
}

static void free_entry(struct fi_peer_rx_entry *entry)
{
	struct peer_rx_slot *slot = container_of(peer_rx_entry_of(entry),
						 struct peer_rx_slot, entry);
	struct peer_owner *owner =
		container_of(slot->entry.srx, struct peer_owner, srx);

	if (slot != owner->wastebasket)
		pool_put(&owner->entries, slot);
}

/* Only an entry that came with -FI_ENOENT may be queued, and none does. */
static int queue_entry(struct fi_peer_rx_entry *entry)
{
	return -FI_EINVAL;
}

/* With nothing queued, no entry waits for its address. */
static void
foreach_unspec_addr(struct fid_peer_srx *srx,
		    fi_addr_t (*get_addr)(struct fi_peer_rx_entry *))
{
}

static ssize_t complete(struct fid_peer_cq *cq, void *context, size_t len,
			int err)
{
	struct peer_owner *owner = container_of(cq, struct peer_owner, cq);

	if (context && context != owner)
		owner->ops->complete(owner, context, len, err);
	return 0;
}

static ssize_t cq_write(struct fid_peer_cq *cq, void *context, uint64_t flags,
			size_t len, void *buf, uint64_t data, uint64_t tag,
			fi_addr_t source)
{
	return complete(cq, context, len, 0);
}

static ssize_t cq_writeerr(struct fid_peer_cq *cq,
			   const struct fi_cq_err_entry *error)
{
	return complete(cq, error->op_context, 0, abs(error->err) ?: FI_EIO);
}

static struct fi_ops_srx_owner srx_ops = {
	.size = sizeof(struct fi_ops_srx_owner),
	.get_msg = get_msg,
	.get_tag = get_tag,
	.queue_msg = queue_entry,
	.queue_tag = queue_entry,
	.foreach_unspec_addr = foreach_unspec_addr,
	.free_entry = free_entry,
};

static struct fi_ops_cq_owner cq_ops = {
	.size = sizeof(struct fi_ops_cq_owner),
	.write = cq_write,
	.writeerr = cq_writeerr,
};

int peer_owner_init(struct peer_owner *owner, const struct peer_owner_ops *ops,
		    size_t largest)
{
	*owner = (struct peer_owner){
		.srx = { .ep_fid.fid.fclass = FI_CLASS_PEER_SRX,
			 .owner_ops = &srx_ops },
		.cq = { .fid.fclass = FI_CLASS_PEER_CQ, .owner_ops = &cq_ops },
		.ops = ops,
		.wastebasket = malloc(sizeof(struct peer_rx_slot) + largest),
		.largest = largest,
	};
	pool_init(&owner->entries, sizeof(struct peer_rx_slot),
		  SPARE_ENTRY_BYTES);
	return owner->wastebasket ? 0 : -FI_ENOMEM;
}

void peer_owner_close(struct peer_owner *owner)
{
	pool_close(&owner->entries);
	free(owner->wastebasket);
}

int peer_owner_export_cq(struct peer_owner *owner, struct fid_domain *domain,
			 struct fi_cq_attr *attr, struct fid_cq **cq)
{
	struct fi_peer_cq_context context = { sizeof(context), &owner->cq };

	attr->flags |= FI_PEER;
	return fi_cq_open(domain, attr, cq, &context);
}

int peer_owner_export_srx(struct peer_owner *owner, struct fid_domain *domain,
			  struct fid_ep **srx)
{
	struct fi_peer_srx_context context = { sizeof(context), &owner->srx };
	struct fi_rx_attr attr = { .op_flags = FI_PEER };

	return fi_srx_context(domain, &attr, srx, &context);
}
