/* usage: chaos_worker WORKERS INDEX LIFE SEED, in the directory of the notes */
#include <stdlib.h>
#include <string.h>

#include "chaos/worker.h"

/*
 * Work is posted only this often, which spares the CPU between local workers.
 */
#define PACE_MS 25

struct worker self;

static struct partner partners[MAX_WORKERS];
static char region[REGION_SIZE];
static uint64_t worker_count;
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_cq *cq;
static struct fid_mr *mr;

static void find_provider(void)
{
	struct fi_info *hints = fi_allocinfo();

	assert_non_null(hints);
	hints->caps = FI_TAGGED | FI_RMA | FI_DIRECTED_RECV;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->fabric_attr->prov_name = strdup("linkx");
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
}

static void open_worker(void)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED,
				      .wait_obj = FI_WAIT_UNSPEC };
	size_t size = sizeof(self.card.address);

	find_provider();
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){ 0 }, &self.av, NULL));
	MUST(fi_cq_open(domain, &cq_attr, &cq, NULL));
	MUST(fi_mr_reg(domain, region, sizeof(region),
		       FI_REMOTE_READ | FI_REMOTE_WRITE, 0, REGION_KEY, 0, &mr,
		       NULL));
	MUST(fi_endpoint(domain, info, &self.ep, NULL));
	MUST(fi_ep_bind(self.ep, &self.av->fid, 0));
	MUST(fi_ep_bind(self.ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(self.ep));
	MUST(fi_getname(&self.ep->fid, self.card.address, &size));
}

static void close_worker(void)
{
	struct fid *fids[] = { &self.ep->fid, &mr->fid,	    &cq->fid,
			       &self.av->fid, &domain->fid, &fabric->fid };

	for (size_t i = 0; i < ARRAY_SIZE(fids); i++)
		MUST(fi_close(fids[i]));
	fi_freeinfo(info);
}

static void take_completions(int timeout_ms)
{
	struct fi_cq_tagged_entry entries[WINDOW];
	struct fi_cq_err_entry error = { 0 };
	ssize_t count = fi_cq_sread(cq, entries, WINDOW, NULL, timeout_ms);

	for (ssize_t i = 0; i < count; i++)
		slot_succeeded(&entries[i]);
	if (count > 0 || count == -FI_EAGAIN || count == -FI_ETIMEDOUT)
		return;
	assert_int_equal(count, -FI_EAVAIL);
	assert_int_equal(fi_cq_readerr(cq, &error, 0), 1);
	slot_failed(error.op_context, fi_cq_strerror(cq, error.prov_errno,
						     error.err_data, NULL, 0));
}

/* Returns whether every partner has passed the round. */
static bool take_turn(uint64_t round)
{
	uint64_t end = now() + PACE_MS * MSEC, time;
	bool passed = true;

	for (uint64_t i = 0; i < worker_count; i++) {
		if (i == self.card.index)
			continue;
		partner_tend(&partners[i], i, round);
		passed &= partner_has_passed(&partners[i], round);
	}
	while ((time = now()) < end)
		take_completions((end - time) / MSEC + 1);
	return passed;
}

/* Pages that are first touched late in the run would pass for growth. */
static void touch_buffers(void)
{
	memset(partners, 0, worker_count * sizeof(*partners));
	memset(region, 0, 2 * worker_count * LONGEST);
}

int main(int argc, char **argv)
{
	uint64_t round, reported = 0;

	assert_int_equal(argc, 5);
	worker_count = strtoull(argv[1], NULL, 10);
	self.card.index = strtoull(argv[2], NULL, 10);
	self.card.life = strtoull(argv[3], NULL, 10);
	self.seed = strtoull(argv[4], NULL, 10);
	assert_in_range(worker_count, self.card.index + 1, MAX_WORKERS);
	touch_buffers();
	open_worker();
	publish_card();
	while (read_round(&round)) {
		if (take_turn(round) && round != reported)
			report_round(reported = round);
	}
	close_worker();
	return 0;
}
