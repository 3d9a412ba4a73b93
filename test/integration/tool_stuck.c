/*
 * usage: tool_stuck IP PORT
 * A job that hangs: it sends fi_linkx serve messages that nothing receives,
 * waits for a reply, and spins for ever while it reads from the server.
 */
#include <err.h>
#include <stdio.h>

#include <rdma/fi_tagged.h>

#include "session.h"

#define SMALL_SENDS 20

static void check(ssize_t ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, fi_strerror(-ret));
}

static void post_in_vain(struct session *session)
{
	static char reply[64];

	check(fi_tsend(session->ep, session->bulk, MIB, NULL, session->server,
		       0xb16, NULL),
	      "fi_tsend");
	for (int i = 0; i < SMALL_SENDS; i++)
		check(fi_tinject(session->ep, session->bulk, 100,
				 session->server, 0x2a),
		      "fi_tinject");
	check(fi_trecv(session->ep, reply, sizeof(reply), NULL, FI_ADDR_UNSPEC,
		       UINT64_MAX, 0, NULL),
	      "fi_trecv");
}

static void check_counters(struct session *session)
{
	struct fi_linkx_peer_stats stats;

	check(session->ops->peer_stats(session->ep, session->server, &stats),
	      "peer_stats");
	if (stats.pending_sends != 1 || !stats.lanes_up ||
	    stats.credits != session->info->tx_attr->size - 1)
		errx(1, "peer_stats does not show the one pending send");
	if (session->ops->peer_stats(session->ep, session->server + 1,
				     &stats) != -FI_ENOENT)
		errx(1, "peer_stats knows a peer that does not exist");
}

int main(int argc, char **argv)
{
	static struct session session;
	struct fi_cq_entry entry;
	uint64_t word;

	if (argc != 3 || !session_dial(&session, argv[1], argv[2], 600 * SEC))
		errx(2, "usage: tool_stuck IP PORT");
	post_in_vain(&session);
	check(session_read(&session, REGION_LENGTH, &word, sizeof(word)),
	      session.error);
	check_counters(&session);
	puts("stuck");
	fflush(stdout);
	for (;;) {
		check(session_start_read(&session, REGION_LENGTH, &word,
					 sizeof(word)),
		      "fi_read");
		while (fi_cq_read(session.cq, &entry, 1) != 1)
			;
	}
}
