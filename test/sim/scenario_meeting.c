/* How two endpoints meet, which lanes they get, and when they must not. */
#include "sim/rail.h"
#include "sim/scenario.h"

static struct node *node_on(const unsigned int *subnets,
			    const struct outfit *outfit)
{
	return node_new(host_with(subnets, LIST(1000, 1000, 1000), 20 * USEC),
			outfit);
}

static struct stream meet(const unsigned int *ours, const unsigned int *theirs)
{
	struct node *from = node_on(ours, &plain_outfit);

	return stream_between(from, node_on(theirs, &plain_outfit));
}

static void expect_lanes_at(const struct life *life, const char *counts)
{
	for (size_t i = 0; i < life->rail_count; i++) {
		const struct fi_linkx_rail_stats *rail =
			&life->core.rails[i]->stats;

		require(rail->lanes_up == (uint64_t) (counts[i] - '0'),
			"%s has %zu lanes on %s", life->name,
			(size_t) rail->lanes_up, rail->name);
	}
}

/* The counts are a digit for each rail. Every lane must carry data. */
static void expect_lanes(struct stream *stream, const char *ours,
			 const char *theirs)
{
	expect_end(stream_post(stream, 8), 5 * MSEC, 0);
	sim_run_for(SEC);
	expect_end(stream_post(stream, 4 * MIB), SEC, 0);
	expect_lanes_at(stream->from, ours);
	expect_lanes_at(stream->to, theirs);
	for (size_t i = 0; theirs[i]; i++)
		require(!stream_pulled(stream, i) == (theirs[i] == '0'),
			"rail %zu carries the wrong share", i);
	require(!network.refusals, "something is dialled that is not there");
}

static void expect_words(const struct job *job, const char *words)
{
	require(strstr(job->error_text, words), "\"%s\" does not say \"%s\"",
		job->error_text, words);
}

static void pairing__subnets_in_different_orders(void)
{
	struct stream stream = meet(LIST(1, 2, 3), LIST(3, 1, 2));
	const struct end *end;

	expect_lanes(&stream, "111", "111");
	TAILQ_FOREACH(end, &stream.from->ends, sibling)
		require(end->rail->nic->subnet == end->out.path.to->subnet,
			"a lane joins two subnets");
}

static void pairing__only_shared_subnets(void)
{
	struct stream stream = meet(LIST(1, 2, 3), LIST(4, 2));

	expect_lanes(&stream, "010", "01");
}

static void pairing__three_rails_to_two_on_one_subnet(void)
{
	struct stream stream = meet(LIST(1, 1, 1), LIST(1, 1));

	expect_lanes(&stream, "111", "21");
}

static void pairing__one_rail_to_three_on_one_subnet(void)
{
	struct stream stream = meet(LIST(1), LIST(1, 1, 1));

	expect_lanes(&stream, "3", "111");
}

static void pairing__same_bridge_address_on_both_hosts(void)
{
	struct stream stream = meet(LIST(BRIDGE, 1), LIST(BRIDGE, 1));

	expect_lanes(&stream, "01", "01");
}

static void pairing__routed(void)
{
	struct stream stream = meet(LIST(1, 2), LIST(3, 4));

	network.routed = true;
	expect_lanes(&stream, "11", "11");
}

static void pairing__no_path(void)
{
	struct stream stream = meet(LIST(1, BRIDGE), LIST(2, BRIDGE));
	struct job *send = post_send(&stream, 8, 0);

	expect_end(send, SEC, FI_EHOSTUNREACH);
	expect_words(send, "our networks: 10.1.0.0/16");
	expect_words(send, "its addresses: 10.2.0.2");
}

static void version__another_is_refused_by_name(void)
{
	struct node *from = node_on(LIST(1, 2), &plain_outfit);
	struct outfit newer = plain_outfit;
	struct stream stream;
	struct job *send;

	newer.versions_ahead = 1;
	stream = stream_between(from, node_on(LIST(1, 2), &newer));
	send = post_send(&stream, 8, 0);
	expect_end(send, SEC, FI_ENOPROTOOPT);
	expect_words(send, "peer 10.1.0.2");
	expect_words(send, "versions differ (ours is 1, the peer's 2)");
}

/* The other side calls first, and so is met before our own call is answered. */
static void order__outlasts_a_removal_during_first_contact(void)
{
	struct outfit outfit = plain_outfit;
	struct stream there, back;
	struct job *first, *receives[2];

	outfit.by_sockaddr = true;
	back = stream_between(node_on(LIST(1), &outfit),
			      node_on(LIST(1), &outfit));
	post_send(&back, 8, 0);
	while (TAILQ_EMPTY(&back.to->core.unjoined))
		sim_step(NEVER);
	sim_run_for(20 * USEC);
	there = stream_between(back.to->node, back.from->node);
	for (size_t i = 0; i < ARRAY_SIZE(receives); i++) {
		receives[i] = job_new_receive(there.to, NULL, 8, 0, 0);
		job_post(receives[i]);
	}
	first = job_new_send(there.from, there.contact, 1, 0);
	first->request.flags &= ~FI_COMPLETION;
	first->request.flags |= FI_INJECT;
	job_post(first);
	life_remove(there.from, there.contact);
	while (there.from->core.stats.peers < 2)
		require(sim_step(NEVER), "the calls do not cross");
	there.contact = life_insert(there.from, there.to->node);
	post_send(&there, 2, 0);
	expect_end(receives[1], SEC, 0);
	require(receives[0]->message == first, "the first send is overtaken");
}

static void life__late_join_of_a_dead_one_does_not_end_the_next(void)
{
	struct outfit outfit = plain_outfit;
	struct stream stream;
	struct node *client, *server;

	outfit.by_sockaddr = true;
	client = node_on(LIST(1), &outfit);
	server = node_on(LIST(1), &outfit);
	stream = stream_between(client, server);
	post_send(&stream, 8, 0);
	while (TAILQ_EMPTY(&server->life->core.unjoined))
		sim_step(NEVER);
	TAILQ_FIRST(&client->life->ends)->out.stalled_until = sim.now + MSEC;
	sim_run_for(100 * USEC);
	life_close(client->life);
	sim_run_for(100 * USEC);
	life_start(client);
	stream = stream_between(client, server);
	expect_end(stream_post(&stream, 8), MSEC / 2, 0);
	while (server->life->core.stats.peers < 2)
		require(sim_step(NEVER), "the late join never comes");
	stream = stream_between(server, client);
	expect_end(stream_post(&stream, 8), MSEC, 0);
}

const struct scenario meeting_scenarios[] = {
	SCENARIO(pairing__subnets_in_different_orders),
	SCENARIO(pairing__only_shared_subnets),
	SCENARIO(pairing__three_rails_to_two_on_one_subnet),
	SCENARIO(pairing__one_rail_to_three_on_one_subnet),
	SCENARIO(pairing__same_bridge_address_on_both_hosts),
	SCENARIO(pairing__routed),
	SCENARIO(pairing__no_path),
	SCENARIO(version__another_is_refused_by_name),
	SCENARIO(order__outlasts_a_removal_during_first_contact),
	SCENARIO(life__late_join_of_a_dead_one_does_not_end_the_next),
	{ 0 },
};
