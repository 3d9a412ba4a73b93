#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/fi_cm.h>

#include "../common/cores.h"
#include "../common/payload.h"

struct op_block {
	struct op_block *next;
	struct op ops[];
};

size_t resident_bytes(void)
{
	FILE *statm = fopen("/proc/self/statm", "re");
	char line[128], *second_field;

	if (!statm || !fgets(line, sizeof(line), statm))
		quit(EXIT_FAILURE, "cannot read /proc/self/statm");
	fclose(statm);
	(void) strtoul(line, &second_field, 10);
	return strtoul(second_field, NULL, 10) * (size_t) getpagesize();
}

static void publish_card(struct job *job)
{
	const struct endpoint *ep = &job->ep;
	struct card *card = job->board.mine;
	size_t length = sizeof(card->address);

	check_call(fi_getname(&ep->ep->fid, card->address, &length),
		   "fi_getname");
	if (ep->sink.mr)
		card->region_key = fi_mr_key(ep->sink.mr);
	if (ep->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR)
		card->region_base = (uintptr_t) ep->sink.bytes;
}

static void meet_peers(struct job *job)
{
	double start;

	publish_card(job);
	job_barrier(job);
	endpoint_insert_idle(&job->ep, job->opt.idle_peers);
	start = now();
	for (size_t rank = 0; rank < job->board.ranks; rank++) {
		if (rank != job->opt.rank)
			job->peers[rank] = endpoint_insert(
				&job->ep, job->board.cards[rank].address);
	}
	job->insert_seconds = now() - start;
	job_barrier(job);
}

void job_start(struct job *job, const struct endpoint_needs *needs)
{
	const struct options *opt = &job->opt;
	size_t size = opt->size + BACKLOG_MESSAGE_BYTES;
	struct endpoint *ep = &job->ep;

	board_join(&job->board, opt->rank);
	ep->yields_when_idle = cores_pin(opt->rank, job->board.ranks,
					 opt->threads ? opt->threads : 1);
	ep->source.bytes = payload_alloc_filled(size);
	ep->sink.bytes = payload_alloc_blank(size);

	endpoint_find(ep, needs);
	if (opt->no_inject)
		ep->inject_below = 0;
	job->resident_before_open = resident_bytes();
	endpoint_open(ep, needs);
	endpoint_register(ep, &ep->source, size);
	endpoint_register(ep, &ep->sink, size);
	meet_peers(job);
}

void job_finish(struct job *job)
{
	/* A partner that closes first may fail the receives still posted. */
	job->ep.expects_errors = true;
	job_barrier(job);
	endpoint_close(&job->ep);
	free(job->ep.source.bytes);
	free(job->ep.sink.bytes);
	while (job->op_blocks) {
		struct op_block *block = job->op_blocks;

		job->op_blocks = block->next;
		free(block);
	}
}

struct op *job_alloc_ops(struct job *job, size_t count)
{
	struct op_block *block =
		zalloc(1, sizeof(*block) + count * sizeof(struct op));

	block->next = job->op_blocks;
	job->op_blocks = block;
	return block->ops;
}

void job_barrier(struct job *job)
{
	board_arrive(&job->board);
	while (!board_all_arrived(&job->board))
		poll_completions(&job->ep);
}

static uint64_t agree(void *group, uint64_t value)
{
	struct job *job = group;

	job->board.mine->value = value;
	job_barrier(job);
	value = job->board.cards[0].value;
	job_barrier(job);
	return value;
}

double job_measure(struct job *job, double (*run)(void *, uint64_t), void *arg)
{
	struct timed_work work = { run, arg, agree, job };

	return measure(&job->opt, &work);
}

struct message job_message(const struct job *job, uint64_t tag)
{
	return (struct message){
		.peer = job->peers[job_leads(job) ? 1 : 0],
		.size = job->opt.size,
		.tag = tag,
		.untagged = job->opt.untagged,
	};
}

static struct message signal_message(const struct job *job)
{
	struct message signal = job_message(job, TAG_SIGNAL);

	signal.size = 0;
	signal.untagged = false;
	return signal;
}

void job_signal_partner(struct job *job)
{
	struct message signal = signal_message(job);

	send_and_wait(&job->ep, &signal);
}

void job_await_signal(struct job *job)
{
	struct message signal = signal_message(job);

	receive_and_wait(&job->ep, &signal);
}
