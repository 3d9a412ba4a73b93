/* Rails on a provider's RDM endpoint: shm, and rxm over tcp or verbs. */
#ifndef LX_RDM_H
#define LX_RDM_H

#include "linkx/rail/driver.h"
#include "linkx/rail/locker.h"

#define LX_RDM_NAME_SIZE 128

struct lx_rdm;

struct lx_rdm_channel {
	struct lx_channel channel;
	fi_addr_t addr;
	uint64_t sender; /* the bits that name the peer in a frame's tag */
	struct lx_post_list unsent;
	TAILQ_ENTRY(lx_rdm_channel) backed_up;
	bool is_backed_up;
	size_t frames, reads;	  /* in the provider */
	struct lx_post *assembly; /* the packet whose frames are arriving */

	/* Of local peers */
	pid_t pid;
	struct lx_bell *bell;
	_Atomic uint64_t *seat; /* the peer's, in our bell */
	bool seated;		/* we, in the peer's */
	struct lx_tenant tenant;
	uint64_t deposited_at;
};

/* All that differs from one provider to the next. */
struct lx_rdm_quirks {
	enum lx_read_mode read_mode;
	size_t eager_limit, batch;
	unsigned int patience;
	/* Injects, which complete at once, and no descriptor to wait on */
	bool local;
	/* Fills in rdm->info, rdm->frame and the rail's key slot. */
	int (*prepare)(struct lx_rdm *rdm, const struct lx_rail_spec *spec);
	void (*release)(struct lx_rdm *rdm);
	/* Gives rdm->info the address for the next endpoint. */
	int (*next_address)(struct lx_rdm *rdm);
	/* Writes the provider's name for a peer's rail. */
	int (*meet)(struct lx_rdm_channel *channel,
		    const struct lx_netaddr *addr, const struct lx_card *card,
		    void *name);
	void (*part)(struct lx_rdm_channel *channel);
	/* Called after each poll while the rail is in doubt. */
	void (*examine)(struct lx_rdm *rdm);
	struct lx_rail_ops ops;
};

struct lx_rdm {
	struct lx_driver driver;
	struct lx_rail rail;
	const struct lx_rdm_quirks *quirks;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_ep *srx;
	struct fid_av *av;
	struct fid_ep *ep; /* NULL until it can be reopened */
	size_t frame; /* the most that the provider sends eagerly and safely */
	size_t max_cqe; /* the device's; 0 for no limit */

	struct lx_rdm_channel **by_addr;
	size_t by_addr_size;
	TAILQ_HEAD(, lx_rdm_channel) backed_up;
	size_t stranded; /* frames of closed channels, still in the provider */
	uint64_t opened_at, doubted_at;
	uint64_t reopen_after; /* this long since it was last opened */
	bool errored, heard;
	bool cache_probed, has_cache; /* of registrations */

	/* Of shm */
	struct lx_bell *bell;
	struct lx_locker_room room;
	size_t seats_used;
	bool worn_out;
	int bell_fd;
	bool bell_armed;
	fi_addr_t self;
	bool test_sent;
};

extern const struct lx_rdm_quirks lx_shm_quirks, lx_rxm_quirks, lx_verbs_quirks;

int lx_rdm_dial(struct lx_rail *rail, const struct lx_netaddr *addr,
		const struct lx_card *card, struct lx_pipe **pipe);
void lx_rdm_hang_up(struct lx_pipe *pipe);
void lx_rdm_send(struct lx_pipe *pipe, struct lx_packet *packet);
void lx_rdm_doubt(struct lx_rail *rail);
/* Stops everything in the provider. The next poll opens a new endpoint. */
void lx_rdm_shut(struct lx_rdm *rdm);
struct fi_info *lx_rdm_hints(void);

/* frame.c */
extern const struct peer_owner_ops lx_frame_ops;
uint64_t lx_frame_sender(uint64_t life);
/* Takes the post, and starts it once the provider has room. */
void lx_frames_read(struct lx_rdm_channel *channel, struct lx_post *post);
void lx_frames_retry(struct lx_rdm *rdm);
void lx_frames_drop(struct lx_rdm_channel *channel);

static inline struct lx_rdm *lx_rdm_of(struct lx_rail *rail)
{
	return container_of(rail, struct lx_rdm, rail);
}

#endif
