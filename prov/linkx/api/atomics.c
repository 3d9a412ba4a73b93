/* The calls of fi_atomic(3). */
#include "linkx/api/post.h"
#include "linkx/core/atomic.h"

struct vector {
	const struct fi_ioc *ioc;
	size_t count;
};

/* What a call has besides its message. A vector that it lacks is empty. */
struct extras {
	enum lx_atomic_form form;
	struct vector result, compare;
};

#define IOC(buf, count) (&(struct fi_ioc){ (void *) (buf), count })

/*
 * Appends the vector to the span, whose array has room. Returns its elements.
 */
static size_t gather(struct span *span, struct iovec *iov, struct vector vector,
		     size_t size)
{
	size_t elements = 0;

	if (vector.count > LX_IOV_LIMIT || (vector.count && !vector.ioc))
		return SIZE_MAX;
	for (size_t i = 0; i < vector.count; i++) {
		if (vector.ioc[i].count > LX_ATOMIC_SIZE)
			return SIZE_MAX;
		iov[span->count++] =
			(struct iovec){ vector.ioc[i].addr,
					vector.ioc[i].count * size };
		elements += vector.ioc[i].count;
	}
	span->iov = iov;
	span->len += elements * size;
	return elements;
}

/* Returns the elements that the targets have no room for. */
static size_t aim(const struct fi_msg_atomic *msg, size_t elements, size_t size,
		  struct lx_target *targets)
{
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		const struct fi_rma_ioc *remote = &msg->rma_iov[i];
		size_t count = MIN(remote->count, elements);

		targets[i] = (struct lx_target){ remote->addr, count * size,
						 remote->key };
		elements -= count;
	}
	return elements;
}

static ssize_t post_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			struct extras extras, uint64_t flags)
{
	size_t size = lx_atomic_size(extras.form, msg->datatype, msg->op),
	       elements;
	struct iovec sources[2 * LX_IOV_LIMIT], sinks[LX_IOV_LIMIT];
	struct vector operands = { msg->msg_iov, msg->iov_count };
	bool fetches = extras.form != LX_ATOMIC_WRITE;
	struct lx_target targets[LX_IOV_LIMIT];
	struct lx_request request = {
		.type = LX_OP_ATOMIC,
		.atomic = { extras.form, msg->datatype, msg->op, { 0 } },
		.flags = FI_ATOMIC | (fetches ? FI_READ : FI_WRITE),
		.context = msg->context,
		.addr = msg->addr,
		.data = msg->data,
		.target_count = msg->rma_iov_count,
		.targets = targets,
	};

	if (!size)
		return -FI_EOPNOTSUPP;
	elements = gather(&request.sink, sinks, extras.result, size);
	if (msg->op != FI_ATOMIC_READ) {
		size_t results = elements;

		elements = gather(&request.source, sources, operands, size);
		if (fetches && results != elements)
			return -FI_EINVAL;
	}
	if (elements > LX_ATOMIC_SIZE / size)
		return -FI_EMSGSIZE;
	if ((extras.form == LX_ATOMIC_COMPARE &&
	     gather(&request.source, sources, extras.compare, size) !=
		     elements) ||
	    msg->rma_iov_count > LX_IOV_LIMIT ||
	    aim(msg, elements, size, targets))
		return -FI_EINVAL;
	return lx_post_transmit(ep, &request, flags);
}

static ssize_t post_one(struct fid_ep *ep, struct vector operands,
			struct extras extras, fi_addr_t peer, uint64_t addr,
			uint64_t key, enum fi_datatype datatype, enum fi_op op,
			void *context, uint64_t flags)
{
	struct fi_rma_ioc remote = { addr, SIZE_MAX, key };
	struct fi_msg_atomic msg = { operands.ioc, NULL, operands.count, peer,
				     &remote,	   1,	 datatype,	 op,
				     context,	   0 };

	return post_msg(ep, &msg, extras, flags);
}

static const struct extras plain = { .form = LX_ATOMIC_WRITE };

static struct extras fetching(const struct fi_ioc *result, size_t count)
{
	return (struct extras){ .form = LX_ATOMIC_FETCH,
				.result = { result, count } };
}

static struct extras comparing(const struct fi_ioc *compare,
			       size_t compare_count,
			       const struct fi_ioc *result, size_t result_count)
{
	return (struct extras){ LX_ATOMIC_COMPARE,
				{ result, result_count },
				{ compare, compare_count } };
}

static ssize_t write_vector(struct fid_ep *ep, const struct fi_ioc *ioc,
			    void **desc, size_t count, fi_addr_t peer,
			    uint64_t addr, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op,
			    void *context)
{
	return post_one(ep, (struct vector){ ioc, count }, plain, peer, addr,
			key, datatype, op, context, LX_DEFAULTS);
}

static ssize_t write_one(struct fid_ep *ep, const void *buf, size_t count,
			 void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, enum fi_datatype datatype, enum fi_op op,
			 void *context)
{
	return write_vector(ep, IOC(buf, count), NULL, 1, peer, addr, key,
			    datatype, op, context);
}

static ssize_t writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			uint64_t flags)
{
	return post_msg(ep, msg, plain, lx_user_flags(flags));
}

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t count,
		      fi_addr_t peer, uint64_t addr, uint64_t key,
		      enum fi_datatype datatype, enum fi_op op)
{
	return post_one(ep, (struct vector){ IOC(buf, count), 1 }, plain, peer,
			addr, key, datatype, op, NULL, LX_SILENT_INJECT);
}

static ssize_t fetchv(struct fid_ep *ep, const struct fi_ioc *ioc, void **desc,
		      size_t count, struct fi_ioc *result, void **result_desc,
		      size_t result_count, fi_addr_t peer, uint64_t addr,
		      uint64_t key, enum fi_datatype datatype, enum fi_op op,
		      void *context)
{
	return post_one(ep, (struct vector){ ioc, count },
			fetching(result, result_count), peer, addr, key,
			datatype, op, context, LX_DEFAULTS);
}

static ssize_t fetch_one(struct fid_ep *ep, const void *buf, size_t count,
			 void *desc, void *result, void *result_desc,
			 fi_addr_t peer, uint64_t addr, uint64_t key,
			 enum fi_datatype datatype, enum fi_op op,
			 void *context)
{
	return fetchv(ep, IOC(buf, count), NULL, 1, IOC(result, count), NULL, 1,
		      peer, addr, key, datatype, op, context);
}

static ssize_t fetchmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			struct fi_ioc *result, void **result_desc,
			size_t result_count, uint64_t flags)
{
	return post_msg(ep, msg, fetching(result, result_count),
			lx_user_flags(flags));
}

static ssize_t comparev(struct fid_ep *ep, const struct fi_ioc *ioc,
			void **desc, size_t count, const struct fi_ioc *compare,
			void **compare_desc, size_t compare_count,
			struct fi_ioc *result, void **result_desc,
			size_t result_count, fi_addr_t peer, uint64_t addr,
			uint64_t key, enum fi_datatype datatype, enum fi_op op,
			void *context)
{
	return post_one(ep, (struct vector){ ioc, count },
			comparing(compare, compare_count, result, result_count),
			peer, addr, key, datatype, op, context, LX_DEFAULTS);
}

static ssize_t compare_one(struct fid_ep *ep, const void *buf, size_t count,
			   void *desc, const void *compare, void *compare_desc,
			   void *result, void *result_desc, fi_addr_t peer,
			   uint64_t addr, uint64_t key,
			   enum fi_datatype datatype, enum fi_op op,
			   void *context)
{
	return comparev(ep, IOC(buf, count), NULL, 1, IOC(compare, count), NULL,
			1, IOC(result, count), NULL, 1, peer, addr, key,
			datatype, op, context);
}

static ssize_t comparemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			  const struct fi_ioc *compare, void **compare_desc,
			  size_t compare_count, struct fi_ioc *result,
			  void **result_desc, size_t result_count,
			  uint64_t flags)
{
	return post_msg(ep, msg,
			comparing(compare, compare_count, result, result_count),
			lx_user_flags(flags));
}

int lx_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		    enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags)
{
	enum lx_atomic_form form = LX_ATOMIC_WRITE;
	size_t size;

	if (flags == FI_FETCH_ATOMIC)
		form = LX_ATOMIC_FETCH;
	else if (flags == FI_COMPARE_ATOMIC)
		form = LX_ATOMIC_COMPARE;
	else if (flags)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
	size = lx_atomic_size(form, datatype, op);
	if (!size)
		return -FI_EOPNOTSUPP;
	if (attr)
		*attr = (struct fi_atomic_attr){ LX_ATOMIC_SIZE / size, size };
	return 0;
}

static int valid(enum fi_datatype datatype, enum fi_op op, size_t *count,
		 uint64_t flags)
{
	struct fi_atomic_attr attr;
	int ret = lx_query_atomic(NULL, datatype, op, &attr, flags);

	if (!ret && count)
		*count = attr.count;
	return ret;
}

static int write_valid(struct fid_ep *ep, enum fi_datatype datatype,
		       enum fi_op op, size_t *count)
{
	return valid(datatype, op, count, 0);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype datatype,
		       enum fi_op op, size_t *count)
{
	return valid(datatype, op, count, FI_FETCH_ATOMIC);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype datatype,
			 enum fi_op op, size_t *count)
{
	return valid(datatype, op, count, FI_COMPARE_ATOMIC);
}

struct fi_ops_atomic lx_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = write_one,
	.writev = write_vector,
	.writemsg = writemsg,
	.inject = inject,
	.readwrite = fetch_one,
	.readwritev = fetchv,
	.readwritemsg = fetchmsg,
	.compwrite = compare_one,
	.compwritev = comparev,
	.compwritemsg = comparemsg,
	.writevalid = write_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
