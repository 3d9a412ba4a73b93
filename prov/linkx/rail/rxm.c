/* Rails on ofi_rxm, over verbs or over tcp. */
#include "linkx/rail/lookup.h"
#include "linkx/rail/rdm.h"

/* rxm's default eager limit; FI_OFI_RXM_BUFFER_SIZE may lower it. */
#define EAGER_FRAME (16 * KIB)
#define RECEIVE_QUEUE 128
#define LEAST_PATIENCE (500 * MSEC)
#define MOST_PATIENCE (60 * SEC)
/* A key of 0 would read as none. */
#define KEY_PRESENT (UINT64_C(1) << 32)

/* Each device is listed once for each of its addresses, in no useful order. */
static int keep_entry(struct fi_info *list, const struct lx_netaddr *addr,
		      struct fi_info **info)
{
	struct lx_netaddr source;

	for (const struct fi_info *entry = list; entry; entry = entry->next) {
		if (entry->src_addr &&
		    !lx_netaddr_from_sockaddr(&source, entry->src_addr) &&
		    lx_netaddr_same_ip(&source, addr)) {
			*info = fi_dupinfo(entry);
			return *info ? 0 : -FI_ENOMEM;
		}
	}
	return -FI_ENODATA;
}

static size_t frame_size(void)
{
	const char *text = getenv("FI_OFI_RXM_BUFFER_SIZE");
	size_t size = text ? strtoul(text, NULL, 0) : 0;

	return size ? MIN(size, EAGER_FRAME) : EAGER_FRAME;
}

static int prepare(struct lx_rdm *rdm, const struct lx_rail_spec *spec)
{
	struct fi_info *hints = lx_rdm_hints(), *list = NULL;
	const struct lx_core *core = rdm->driver.core;
	size_t slot = LX_SLOT_VERBS;
	int ret;

	if (!hints)
		return -FI_ENOMEM;
	hints->caps |= FI_RMA;
	hints->rx_attr->size = RECEIVE_QUEUE;
	hints->domain_attr->mr_mode =
		FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	ret = lx_lookup(spec->kind, hints, &list);
	if (!ret)
		ret = keep_entry(list, &spec->addr, &rdm->info);
	fi_freeinfo(list);
	fi_freeinfo(hints);
	for (size_t i = 0; i < core->card.rail_count; i++)
		slot += core->rails[i]->card.kind == LX_RAIL_VERBS;
	if (spec->kind == LX_RAIL_VERBS && slot < LX_KEY_SLOTS)
		rdm->rail.card.key_slot = slot;
	rdm->frame = frame_size();
	rdm->max_cqe = spec->max_cqe;
	return ret;
}

static int next_address(struct lx_rdm *rdm)
{
	rdm->rail.card.addr.port = 0;
	return lx_info_set_source(rdm->info, &rdm->rail.card.addr);
}

static int meet(struct lx_rdm_channel *channel, const struct lx_netaddr *addr,
		const struct lx_card *card, void *name)
{
	lx_netaddr_to_sockaddr(addr, name);
	return 0;
}

/*
 * After an error the peer keeps its old connection, and rejects a new one. A
 * fresh endpoint disturbs all peers, so one that stays broken gets ever fewer.
 */
static void examine(struct lx_rdm *rdm)
{
	uint64_t age = rdm->driver.core->now -
		       MIN(rdm->opened_at, rdm->driver.core->now);

	rdm->doubted_at = 0;
	if (!rdm->errored || age < rdm->reopen_after)
		return;
	rdm->reopen_after = age > 2 * MOST_PATIENCE ?
				    LEAST_PATIENCE :
				    CLAMP(2 * rdm->reopen_after, LEAST_PATIENCE,
					  MOST_PATIENCE);
	lx_rdm_shut(rdm);
}

/* rxm registers the local buffer, through the same cache as below. */
static int read_peer(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
		     size_t len, const struct lx_remote *remote)
{
	struct lx_rdm_channel *channel = (struct lx_rdm_channel *) pipe;
	struct lx_post *post = lx_post_new(&channel->channel, LX_POST_READ);

	if (!post)
		return -FI_ENOMEM;
	post->chunk = chunk;
	post->buf = buf;
	post->len = len;
	post->addr = remote->base + remote->offset;
	post->key = remote->key - KEY_PRESENT;
	lx_frames_read(channel, post);
	return 0;
}

/* verbs caches registrations, and drops those whose memory is unmapped. */
static struct fid_mr *register_memory(struct lx_rail *rail,
				      const struct iovec *buf)
{
	struct fid_mr *mr;

	return fi_mr_reg(lx_rdm_of(rail)->domain, buf->iov_base, buf->iov_len,
			 FI_REMOTE_READ, 0, 0, 0, &mr, NULL) ?
		       NULL :
		       mr;
}

static uint64_t expose(struct lx_rail *rail, const struct iovec *buf,
		       const uint64_t *guard, void **exposure)
{
	*exposure = register_memory(rail, buf);
	return *exposure ? fi_mr_key(*exposure) + KEY_PRESENT : 0;
}

/* A cache gives out one key twice. Users can switch it off. */
static void *pin(struct lx_rail *rail, const struct iovec *buf)
{
	struct lx_rdm *rdm = lx_rdm_of(rail);
	struct fid_mr *mr, *again;

	if (rdm->cache_probed && !rdm->has_cache)
		return NULL;
	mr = register_memory(rail, buf);
	if (mr && !rdm->cache_probed && (again = register_memory(rail, buf))) {
		rdm->cache_probed = true;
		rdm->has_cache = fi_mr_key(again) == fi_mr_key(mr);
		fi_close(&again->fid);
	}
	return mr;
}

static void conceal(struct lx_rail *rail, void *exposure)
{
	fi_close(exposure);
}

#define RXM_QUIRKS                                                      \
	.batch = EAGER_FRAME, .prepare = prepare,                       \
	.next_address = next_address, .meet = meet, .examine = examine, \
	.ops.dial = lx_rdm_dial, .ops.hang_up = lx_rdm_hang_up,         \
	.ops.send = lx_rdm_send, .ops.doubt = lx_rdm_doubt

/* Over tcp, only closing the whole endpoint would stop a peer's read. */
const struct lx_rdm_quirks lx_rxm_quirks = {
	RXM_QUIRKS,
	.read_mode = LX_READ_NONE,
	.eager_limit = LX_MAX_PAYLOAD,
};

const struct lx_rdm_quirks lx_verbs_quirks = {
	RXM_QUIRKS,
	.read_mode = LX_READ_CONFIRMED,
	.eager_limit = 32 * KIB,
	/*
	 * Giving up a read shuts the rail for every peer. This is a few
	 * milliseconds on hardware, and enough for a device made of software.
	 */
	.patience = 512,
	.ops.read = read_peer,
	.ops.expose = expose,
	.ops.pin = pin,
	.ops.conceal = conceal,
};
