#include "linkx/api/attributes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rdma/fi_errno.h>

#include "base/log.h"
#include "linkx/core/limits.h"

#define MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define MEMORY_CAPS (FI_RMA | FI_ATOMIC)
#define MESSAGE_ROLES (FI_SEND | FI_RECV)
#define TARGET_ROLES (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define MEMORY_ROLES (FI_READ | FI_WRITE | TARGET_ROLES)
#define PRIMARY_CAPS \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_DIRECTED_RECV | FI_NAMED_RX_CTX)
#define COMM_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
/* Applications change their ways on seeing these. */
#define ON_REQUEST_CAPS (FI_SOURCE_ERR | FI_AV_USER_ID)

#define TX_CAPS                                                      \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_SEND | FI_READ | FI_WRITE | \
	 FI_NAMED_RX_CTX | FI_FENCE)
#define RX_CAPS                                                         \
	(MESSAGE_CAPS | MEMORY_CAPS | FI_RECV | TARGET_ROLES |          \
	 FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE | FI_SOURCE_ERR | \
	 FI_RMA_EVENT)
#define DOMAIN_CAPS (COMM_CAPS | FI_AV_USER_ID | FI_DIRECTED_RECV)
#define ALL_CAPS (TX_CAPS | RX_CAPS | DOMAIN_CAPS)

#define TX_OP_FLAGS                                       \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | \
	 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define RX_OP_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

#define ORDER(which) \
	(FI_ORDER_##which | FI_ORDER_RMA_##which | FI_ORDER_ATOMIC_##which)
#define ALL_ORDERS                                                          \
	(ORDER(RAR) | ORDER(RAW) | ORDER(WAR) | ORDER(WAW) | FI_ORDER_RAS | \
	 FI_ORDER_WAS | FI_ORDER_SAR | FI_ORDER_SAW | FI_ORDER_SAS)

/* 64 bits, with no fields that a mask must respect. */
#define ANY_TAG_FORMAT UINT64_C(0xaaaaaaaaaaaaaaaa)
/* Only memory limits these, but applications want a number. */
#define MANY_OBJECTS ((size_t) 1 << 16)
#define MANY_REGIONS ((size_t) 1 << 24)

/* Hints in which what was left out reads as zero. */
struct wishes {
	bool given;
	uint64_t caps;
	fid_t handle;
	struct fi_tx_attr tx;
	struct fi_rx_attr rx;
	struct fi_ep_attr ep;
	struct fi_domain_attr domain;
	struct fi_fabric_attr fabric;
};

static const struct wishes most = {
	.tx = { .inject_size = LX_INJECT_SIZE,
		.size = LX_MAX_TX_SIZE,
		.iov_limit = LX_IOV_LIMIT,
		.rma_iov_limit = LX_IOV_LIMIT },
	.rx = { .size = LX_MAX_RX_SIZE, .iov_limit = LX_IOV_LIMIT },
	.ep = { .type = FI_EP_RDM,
		.protocol_version = LX_PROTOCOL_VERSION,
		.max_msg_size = LX_MAX_MESSAGE,
		.max_order_raw_size = LX_MAX_MESSAGE,
		.max_order_war_size = LX_MAX_MESSAGE,
		.max_order_waw_size = LX_MAX_MESSAGE,
		.tx_ctx_cnt = LX_MAX_CONTEXTS,
		.rx_ctx_cnt = LX_MAX_CONTEXTS,
		.auth_key_size = LX_MAX_AUTH_KEY },
	.domain = { .threading = FI_THREAD_ENDPOINT,
		    .control_progress = FI_PROGRESS_CONTROL_UNIFIED,
		    .data_progress = FI_PROGRESS_CONTROL_UNIFIED,
		    .resource_mgmt = FI_RM_ENABLED,
		    .av_type = FI_AV_TABLE,
		    .mr_key_size = sizeof(uint64_t),
		    .cq_data_size = sizeof(uint64_t),
		    .cq_cnt = MANY_OBJECTS,
		    .ep_cnt = MANY_OBJECTS,
		    .cntr_cnt = MANY_OBJECTS,
		    .mr_cnt = MANY_REGIONS,
		    .tx_ctx_cnt = LX_MAX_CONTEXTS,
		    .rx_ctx_cnt = LX_MAX_CONTEXTS,
		    .max_ep_tx_ctx = LX_MAX_CONTEXTS,
		    .max_ep_rx_ctx = LX_MAX_CONTEXTS,
		    .mr_iov_limit = 1,
		    .auth_key_size = LX_MAX_AUTH_KEY,
		    .max_err_data = LX_MAX_ERR_DATA,
		    .max_ep_auth_key = 1 },
};

static struct wishes read_hints(const struct fi_info *hints)
{
	struct wishes wish = { .given = hints != NULL };

	if (!hints)
		return wish;
	wish.caps = hints->caps;
	wish.handle = hints->handle;
	if (hints->tx_attr)
		wish.tx = *hints->tx_attr;
	if (hints->rx_attr)
		wish.rx = *hints->rx_attr;
	if (hints->ep_attr)
		wish.ep = *hints->ep_attr;
	if (hints->domain_attr)
		wish.domain = *hints->domain_attr;
	if (hints->fabric_attr)
		wish.fabric = *hints->fabric_attr;
	return wish;
}

#define LIMIT(field)                            \
	{                                       \
#field, wish->field, most.field \
	}

static int check_limits(const struct wishes *wish, struct lx_problem *problem)
{
	const struct {
		const char *name;
		uint64_t asked, most;
	} limits[] = {
		LIMIT(tx.inject_size),
		LIMIT(tx.size),
		LIMIT(tx.iov_limit),
		LIMIT(tx.rma_iov_limit),
		LIMIT(rx.size),
		LIMIT(rx.iov_limit),
		LIMIT(ep.protocol_version),
		LIMIT(ep.max_msg_size),
		LIMIT(ep.max_order_raw_size),
		LIMIT(ep.max_order_war_size),
		LIMIT(ep.max_order_waw_size),
		LIMIT(ep.tx_ctx_cnt),
		LIMIT(ep.rx_ctx_cnt),
		LIMIT(ep.auth_key_size),
		LIMIT(domain.threading),
		LIMIT(domain.control_progress),
		LIMIT(domain.data_progress),
		LIMIT(domain.resource_mgmt),
		LIMIT(domain.av_type),
		LIMIT(domain.mr_key_size),
		LIMIT(domain.cq_data_size),
		LIMIT(domain.cq_cnt),
		LIMIT(domain.ep_cnt),
		LIMIT(domain.cntr_cnt),
		LIMIT(domain.mr_cnt),
		LIMIT(domain.tx_ctx_cnt),
		LIMIT(domain.rx_ctx_cnt),
		LIMIT(domain.max_ep_tx_ctx),
		LIMIT(domain.max_ep_rx_ctx),
		LIMIT(domain.max_ep_stx_ctx),
		LIMIT(domain.max_ep_srx_ctx),
		LIMIT(domain.mr_iov_limit),
		LIMIT(domain.auth_key_size),
		LIMIT(domain.max_err_data),
		LIMIT(domain.max_ep_auth_key),
		LIMIT(domain.max_group_id),
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].asked > limits[i].most)
			return lx_problem_set(
				problem, "%s is %" PRIu64 ", above %" PRIu64,
				limits[i].name, limits[i].asked,
				limits[i].most);
	return 0;
}

#define BITS(field, offered, type)                     \
	{                                              \
#field, wish->field & ~(offered), type \
	}

static int check_bits(const struct wishes *wish, struct lx_problem *problem)
{
	const struct {
		const char *name;
		uint64_t excess;
		enum fi_type type;
	} sets[] = {
		BITS(caps, ALL_CAPS, FI_TYPE_CAPS),
		BITS(tx.caps, ALL_CAPS, FI_TYPE_CAPS),
		BITS(rx.caps, ALL_CAPS, FI_TYPE_CAPS),
		BITS(domain.caps, DOMAIN_CAPS, FI_TYPE_CAPS),
		BITS(tx.op_flags, TX_OP_FLAGS, FI_TYPE_OP_FLAGS),
		BITS(rx.op_flags, RX_OP_FLAGS, FI_TYPE_OP_FLAGS),
		BITS(tx.msg_order, ALL_ORDERS, FI_TYPE_MSG_ORDER),
		BITS(rx.msg_order, ALL_ORDERS, FI_TYPE_MSG_ORDER),
		BITS(tx.comp_order, 0ULL, FI_TYPE_MSG_ORDER),
		BITS(rx.comp_order, 0ULL, FI_TYPE_MSG_ORDER),
	};
	char text[256];

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (sets[i].excess)
			return lx_problem_set(problem,
					      "%s has %#" PRIx64
					      " (%s), which is not offered",
					      sets[i].name, sets[i].excess,
					      fi_tostr_r(text, sizeof(text),
							 &sets[i].excess,
							 sets[i].type));
	return 0;
}

static uint32_t protocol(bool as_sockets)
{
	return as_sockets ? FI_PROTO_SOCK_TCP : LX_PROTO;
}

/* A named traffic class is only a wish, but a DSCP value is a demand. */
static const char *wrong_identity(const struct wishes *wish, bool as_sockets)
{
	if (wish->ep.type && wish->ep.type != FI_EP_RDM)
		return "the only endpoint type is FI_EP_RDM";
	if (wish->ep.protocol && wish->ep.protocol != protocol(as_sockets))
		return "the protocol is another provider's";
	if (wish->fabric.name && strcasecmp(wish->fabric.name, LX_FABRIC_NAME))
		return "the only fabric is " LX_FABRIC_NAME;
	if (!as_sockets && wish->fabric.prov_version > lx_prov.version)
		return "the provider version is newer than this one";
	if (wish->handle)
		return "there are no passive endpoints to give a handle";
	if ((wish->tx.tclass | wish->domain.tclass) & FI_TC_DSCP)
		return "packets are not marked with a DSCP value";
	return NULL;
}

static int check(const struct wishes *wish, bool as_sockets,
		 struct lx_problem *problem)
{
	const char *wrong = wrong_identity(wish, as_sockets);
	int ret;

	if (wrong)
		return lx_problem_set(problem, "%s", wrong);
	ret = check_bits(wish, problem);
	return ret ? ret : check_limits(wish, problem);
}

/* Adds what the asked capabilities imply, and the secondary ones that apply. */
static uint64_t complete_caps(uint64_t caps)
{
	if (!(caps & PRIMARY_CAPS))
		caps |= PRIMARY_CAPS;
	if ((caps & MESSAGE_CAPS) && !(caps & MESSAGE_ROLES))
		caps |= MESSAGE_ROLES;
	if ((caps & MEMORY_CAPS) && !(caps & MEMORY_ROLES))
		caps |= MEMORY_ROLES;
	if ((caps & FI_MSG) && (caps & FI_RECV))
		caps |= FI_MULTI_RECV;
	if (caps & TARGET_ROLES)
		caps |= FI_RMA_EVENT;
	return caps | FI_SOURCE | FI_FENCE | COMM_CAPS;
}

static void grant_caps(struct fi_info *entry, const struct wishes *wish)
{
	uint64_t caps = complete_caps(wish->caps) | wish->tx.caps |
			wish->rx.caps | wish->domain.caps;

	entry->caps = caps;
	entry->tx_attr->caps = caps & TX_CAPS & complete_caps(wish->tx.caps);
	entry->rx_attr->caps = caps & RX_CAPS &
			       (complete_caps(wish->rx.caps) | ON_REQUEST_CAPS);
	entry->domain_attr->caps =
		wish->domain.caps | COMM_CAPS | (caps & FI_AV_USER_ID);
}

/* Ordering costs speed, so hints get only the orders that they ask for. */
static void grant_order(struct fi_info *entry, const struct wishes *wish)
{
	uint64_t order = FI_ORDER_SAS | wish->tx.msg_order | wish->rx.msg_order;
	struct fi_ep_attr *ep = entry->ep_attr;

	if (!wish->given)
		order = ALL_ORDERS;
	entry->tx_attr->msg_order = entry->rx_attr->msg_order = order;
	if (!(order & ORDER(RAW)) && !wish->ep.max_order_raw_size)
		ep->max_order_raw_size = 0;
	if (!(order & ORDER(WAR)) && !wish->ep.max_order_war_size)
		ep->max_order_war_size = 0;
	if (!(order & ORDER(WAW)) && !wish->ep.max_order_waw_size)
		ep->max_order_waw_size = 0;
}

static uint64_t asked_or(uint64_t asked, uint64_t fallback)
{
	return asked ? asked : fallback;
}

static void grant_endpoint(struct fi_info *entry, const struct wishes *wish,
			   bool as_sockets)
{
	struct fi_ep_attr *ep = entry->ep_attr;

	*entry->tx_attr = most.tx;
	entry->tx_attr->op_flags = wish->tx.op_flags;
	entry->tx_attr->size = asked_or(wish->tx.size, LX_DEFAULT_TX_SIZE);
	*entry->rx_attr = most.rx;
	entry->rx_attr->op_flags = wish->rx.op_flags;
	entry->rx_attr->size = asked_or(wish->rx.size, LX_DEFAULT_RX_SIZE);
	*ep = most.ep;
	ep->protocol = protocol(as_sockets);
	ep->mem_tag_format = asked_or(wish->ep.mem_tag_format, ANY_TAG_FORMAT);
	ep->tx_ctx_cnt = asked_or(wish->ep.tx_ctx_cnt, 1);
	ep->rx_ctx_cnt = asked_or(wish->ep.rx_ctx_cnt, 1);
}

static int mr_mode(int asked, uint32_t version)
{
	asked &= ~FI_MR_LOCAL;
	if (asked == LX_LEGACY_MR_BASIC || asked == LX_LEGACY_MR_SCALABLE)
		return asked;
	return FI_VERSION_LT(version, FI_VERSION(1, 5)) ?
		       LX_LEGACY_MR_SCALABLE :
		       0;
}

static void grant_domain(struct fi_domain_attr *domain,
			 const struct fi_domain_attr *wish, bool as_sockets,
			 uint32_t version)
{
	enum fi_progress progress =
		as_sockets ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;

	*domain = most.domain;
	domain->domain = wish->domain;
	domain->threading = asked_or(wish->threading, FI_THREAD_SAFE);
	domain->data_progress = asked_or(wish->data_progress, progress);
	domain->control_progress =
		asked_or(wish->control_progress, domain->data_progress);
	domain->av_type = wish->av_type;
	domain->mr_mode = mr_mode(wish->mr_mode, version);
}

static bool copy_key(uint8_t **key, size_t *size, const uint8_t *asked,
		     size_t asked_size)
{
	*size = asked ? asked_size : 0;
	if (!*size)
		return true;
	*key = malloc(*size);
	if (*key)
		memcpy(*key, asked, *size);
	return *key != NULL;
}

static bool grant_names(struct fi_info *entry, const struct wishes *wish)
{
	struct fi_domain_attr *domain = entry->domain_attr;
	struct fi_ep_attr *ep = entry->ep_attr;

	entry->fabric_attr->fabric = wish->fabric.fabric;
	entry->fabric_attr->name = strdup(LX_FABRIC_NAME);
	return entry->fabric_attr->name &&
	       copy_key(&ep->auth_key, &ep->auth_key_size, wish->ep.auth_key,
			wish->ep.auth_key_size) &&
	       copy_key(&domain->auth_key, &domain->auth_key_size,
			wish->domain.auth_key, wish->domain.auth_key_size);
}

int lx_attributes(bool as_sockets, uint32_t version,
		  const struct fi_info *hints, struct fi_info **entry,
		  struct lx_problem *problem)
{
	const struct wishes wish = read_hints(hints);
	int ret = check(&wish, as_sockets, problem);

	*entry = ret ? NULL : fi_allocinfo();
	if (!*entry)
		return ret ? ret : -FI_ENOMEM;
	grant_endpoint(*entry, &wish, as_sockets);
	grant_domain((*entry)->domain_attr, &wish.domain, as_sockets, version);
	grant_caps(*entry, &wish);
	grant_order(*entry, &wish);
	if (grant_names(*entry, &wish))
		return 0;
	fi_freeinfo(*entry);
	*entry = NULL;
	return -FI_ENOMEM;
}
