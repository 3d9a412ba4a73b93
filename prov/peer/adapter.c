#include "peer/adapter.h"

#define BATCH 64

int peer_adapter_open(struct peer_adapter *adapter, struct fid_domain *domain,
		      struct fid_peer_srx *srx, struct fid_peer_cq *peer_cq)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_MSG };

	adapter->srx = srx;
	adapter->peer_cq = peer_cq;
	return fi_cq_open(domain, &attr, &adapter->cq, NULL);
}

int peer_adapter_post(struct peer_adapter *adapter, struct fid_ep *ep,
		      fi_addr_t source, size_t size)
{
	struct fi_peer_match_attr attr = { .addr = source, .msg_size = size };
	struct fi_cq_err_entry error = { 0 };
	struct fi_peer_rx_entry *handle;
	struct peer_rx_entry *entry;
	int ret;

	ret = adapter->srx->owner_ops->get_msg(adapter->srx, &attr, &handle);
	if (ret)
		return ret;
	entry = peer_rx_entry_of(handle);
	error.op_context = entry->context;
	ret = fi_recvv(ep, entry->iov, entry->desc, entry->count, 0,
		       entry->context);
	adapter->srx->owner_ops->free_entry(handle);
	if (ret) {
		error.err = -ret;
		adapter->peer_cq->owner_ops->writeerr(adapter->peer_cq, &error);
	}
	return ret;
}

bool peer_adapter_progress(struct peer_adapter *adapter)
{
	struct fid_peer_cq *to = adapter->peer_cq;
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count = fi_cq_read(adapter->cq, entries, BATCH);

	if (unlikely(count == -FI_EAVAIL)) {
		struct fi_cq_err_entry error = { 0 };

		if (fi_cq_readerr(adapter->cq, &error, 0) != 1)
			return false;
		to->owner_ops->writeerr(to, &error);
		return true;
	}
	for (ssize_t i = 0; i < count; i++)
		to->owner_ops->write(to, entries[i].op_context,
				     entries[i].flags, entries[i].len, NULL, 0,
				     0, FI_ADDR_NOTAVAIL);
	return count == BATCH;
}
