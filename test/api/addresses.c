/* Address vectors, both forms of address, and senders that are not known. */
#include <arpa/inet.h>
#include <string.h>

#include "api/harness/ops.h"

VARIANTS(av_types, "table", "map");

TEST(av__returns_what_was_inserted, .setups = LOCAL | TCP, .manual = true,
     .variants = av_types)
{
	char name[MAX_ADDRESS];
	size_t len = sizeof(name);

	open_endpoint(&(struct config){ .av_type = variant ? FI_AV_MAP :
							     FI_AV_TABLE });
	exchange_addresses();
	if (!variant)
		assert_int_equal(me.addr[other], other);
	assert_ok(fi_av_lookup(me.av, me.addr[other], name, &len));
	assert_memory_equal(name, name_of(other), len);
	greet(other);
}

TEST(getname__states_a_size_of_at_most_64_bytes, .setups = LOCAL, .hosts = "0")
{
	size_t len = 0;

	assert_returns(fi_getname(&me.ep->fid, NULL, &len), -FI_ETOOSMALL);
	assert_in_range(len, 1, 64);
}

TEST(av_insert__refuses_a_foreign_address_or_version, .setups = LOCAL,
     .hosts = "0")
{
	char name[MAX_ADDRESS];
	fi_addr_t addr;

	/* The first bytes are a mark and the version. */
	for (size_t i = 0; i < 3; i++) {
		memcpy(name, name_of(0), sizeof(name));
		name[i] ^= 0x40;
		assert_returns(fi_av_insert(me.av, name, 1, &addr, 0, NULL), 0);
		assert_int_equal(addr, FI_ADDR_NOTAVAIL);
	}
}

TEST(av_insert__connects_to_nobody)
{
	progress_for(30 * MSEC);
	assert_int_equal(rail_stats("").sent_bytes, 0);
	assert_int_equal(rail_stats("").lanes_up, 0);
}

static void check_own_sockaddr(void)
{
	const struct sockaddr_in *name = name_of(rank);
	char text[128];
	size_t len = sizeof(text);

	assert_int_equal(me.info->addr_format, FI_SOCKADDR_IN);
	assert_int_equal(name->sin_family, AF_INET);
	assert_int_equal(ntohs(name->sin_port), 4712);
	assert_ptr_equal(fi_av_straddr(me.av, name, text, &len), text);
	assert_non_null(strstr(text, "://10.77.0.1:4712"));
}

TEST(sockaddr__of_one_port_gives_every_rail, .manual = true)
{
	open_endpoint(&(struct config){ .port = rank ? "0" : "4712" });
	barrier();
	if (rank) {
		assert_returns(fi_av_insertsvc(me.av, "10.77.0.1", "4712",
					       &me.addr[0], 0, NULL),
			       1);
	} else {
		check_own_sockaddr();
		insert_rank(1);
	}
	greet(other);
	if (setup == LOCAL)
		UNTIL(rail_stats("shm").lanes_up);
	else
		UNTIL(rail_stats("rail0").lanes_up &&
		      rail_stats("rail1").lanes_up);
}

VARIANTS(address_forms, "native", "sockaddr");

TEST(source_err__hands_over_the_address_of_a_stranger, .manual = true,
     .variants = address_forms)
{
	struct op *op;

	open_endpoint(&(struct config){ .caps = FI_SOURCE_ERR,
					.port = variant ? "0" : NULL });
	barrier();
	if (rank) {
		insert_rank(0);
		send_now(0, LARGE, 1);
	} else {
		expect(op = start_recv(ANY, LARGE, 1), FI_EADDRNOTAVAIL);
		assert_int_equal(op->entry.len, LARGE);
		assert_filled(op->buf, LARGE, 1);
		assert_in_range(op->entry.err_data_size, 16, MAX_ADDRESS);
		assert_memory_equal(op->entry.err_data, name_of(1),
				    op->entry.err_data_size);
		assert_returns(fi_av_insert(me.av, op->entry.err_data, 1,
					    &me.addr[1], 0, NULL),
			       1);
	}
	greet(other);
}

static fi_addr_t source_of_next_message(void)
{
	struct op *op = start_recv(other, SMALL, 1);

	send_now(other, SMALL, 1);
	expect_message(op, SMALL, 1);
	return op->source;
}

TEST(user_id__given_at_insertion_is_the_source, .setups = LOCAL | TCP,
     .manual = true)
{
	open_endpoint(&(struct config){ .caps = FI_AV_USER_ID });
	barrier();
	me.addr[other] = 0xabcdef;
	assert_returns(fi_av_insert(me.av, name_of(other), 1, &me.addr[other],
				    FI_AV_USER_ID, NULL),
		       1);
	barrier();
	assert_int_equal(source_of_next_message(), 0xabcdef);
}

TEST(user_id__set_later_is_the_source, .setups = LOCAL | TCP, .manual = true)
{
	struct fi_av_attr attr = { .flags = FI_AV_USER_ID };

	open_domain(&(struct config){ .caps = FI_AV_USER_ID });
	assert_ok(fi_av_open(me.domain, &attr, &me.av, NULL));
	keep(&me.av->fid);
	publish_endpoint(me.ep = add_endpoint());
	exchange_addresses();
	assert_int_equal(source_of_next_message(), FI_ADDR_NOTAVAIL);
	assert_ok(fi_av_set_user_id(me.av, me.addr[other], 77, 0));
	assert_int_equal(source_of_next_message(), 77);
}

/* A wildcard listener has the port on both rails. */
TEST(sockaddr__of_two_for_one_peer_outlives_the_other, .setups = TCP,
     .manual = true)
{
	struct op *directed;
	fi_addr_t first;

	open_endpoint(&(struct config){ .port = rank ? "0" : "4713",
					.wildcard = !rank });
	barrier();
	if (!rank) {
		recv_now(ANY, SMALL, 1);
		recv_now(ANY, SMALL, 1);
		hear(1);
		return;
	}
	assert_returns(
		fi_av_insertsvc(me.av, "10.77.0.1", "4713", &first, 0, NULL),
		1);
	me.addr[0] = first;
	send_now(0, SMALL, 1);
	assert_returns(fi_av_insertsvc(me.av, "10.77.1.1", "4713", &me.addr[0],
				       0, NULL),
		       1);
	send_now(0, SMALL, 1);
	assert_ok(fi_av_remove(me.av, &first, 1, 0));
	assert_returns(fi_av_insert(me.av, name_of(1), 1, &me.addr[1], 0, NULL),
		       1);
	directed = start_recv(0, SMALL, 2);
	send_now(1, SMALL, 2);
	UNTIL(stats().unexpected);
	expect_pending(directed);
	tell(0);
}
