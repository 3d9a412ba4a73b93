#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "linkx/api/info.h"
#include "linkx/rail/lookup.h"
#include "unit/capture.h"
#include "unit/describe.h"
#include "unit/network.h"

static const char network[] =
	"cable a; ip address add 10.1.0.1/24 dev a;"
	"cable b; ip address add 10.2.0.1/24 dev b;"
	"ip address add fd02::1/64 dev b nodad; await a b;"
	"ip route add 10.9.0.0/16 via 10.2.0.254";

static struct fi_info *hints, *info;
static struct lx_link found;
static bool as_sockets;

static int start(void **state)
{
	unsetenv("FI_LINKX_PROV_LINKS");
	as_sockets = false;
	hints = fi_allocinfo();
	info = NULL;
	return !hints;
}

static int end(void **state)
{
	fi_freeinfo(hints);
	fi_freeinfo(info);
	return 0;
}

static int ask_for(const char *node, const char *service, uint64_t flags)
{
	fi_freeinfo(info);
	return lx_getinfo(as_sockets, FI_VERSION(2, 1), node, service,
			  flags | FI_NUMERICHOST, hints, &info);
}

static int ask(void)
{
	return ask_for(NULL, NULL, 0);
}

static const char *rails_of(const struct fi_info *entry)
{
	assert_int_equal(lx_info_link(entry, &found), 0);
	return link_text(&found);
}

static const char *text_of(const void *sockaddr)
{
	static char text[LX_NETADDR_TEXT];
	struct lx_netaddr addr;

	assert_int_equal(lx_netaddr_from_sockaddr(&addr, sockaddr), 0);
	return lx_netaddr_text(&addr, text);
}

static void hint_source(const char *ip, uint16_t port)
{
	struct lx_netaddr addr = netaddr(ip, 0, port);

	free(hints->src_addr);
	hints->src_addr = malloc(sizeof(struct sockaddr_storage));
	hints->src_addrlen = lx_netaddr_to_sockaddr(&addr, hints->src_addr);
}

static void hint_domain(const char *name)
{
	free(hints->domain_attr->name);
	hints->domain_attr->name = strdup(name);
}

static void lx_getinfo__no_hints_show_all_that_works(void **state)
{
	fi_freeinfo(hints);
	hints = NULL;
	assert_int_equal(ask(), 0);
	assert_null(info->next);
	assert_int_equal(info->caps,
			 FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND |
				 FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ |
				 FI_REMOTE_WRITE | FI_DIRECTED_RECV |
				 FI_NAMED_RX_CTX | FI_MULTI_RECV | FI_SOURCE |
				 FI_RMA_EVENT | FI_FENCE | FI_LOCAL_COMM |
				 FI_REMOTE_COMM);
	assert_int_equal(info->tx_attr->msg_order, 0xff000001ff);
	assert_int_equal(info->ep_attr->max_order_waw_size, LX_MAX_MESSAGE);
	assert_int_equal(info->domain_attr->threading, FI_THREAD_SAFE);
	assert_int_equal(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
	assert_int_equal(info->addr_format, FI_FORMAT_UNSPEC);
	assert_int_equal(info->src_addrlen, LX_ADDRESS_SIZE);
	assert_string_equal(info->fabric_attr->name, "linkx");
	assert_null(info->fabric_attr->prov_name);
	assert_string_equal(rails_of(info), "shm tcp:a tcp:b tcp6:b");
}

static void lx_getinfo__hides_from_internal_queries(void **state)
{
	assert_int_equal(ask_for(NULL, NULL, OFI_CORE_PROV_ONLY), -FI_ENODATA);
	assert_int_equal(ask_for(NULL, NULL, OFI_GETINFO_HIDDEN), -FI_ENODATA);
}

static void lx_getinfo__primary_caps_only_as_asked(void **state)
{
	const uint64_t always =
		FI_SOURCE | FI_FENCE | FI_LOCAL_COMM | FI_REMOTE_COMM;

	hints->caps = FI_TAGGED | FI_SEND;
	assert_int_equal(ask(), 0);
	assert_int_equal(info->caps, hints->caps | always);
	hints->caps = FI_MSG | FI_SOURCE_ERR | FI_AV_USER_ID;
	assert_int_equal(ask(), 0);
	assert_int_equal(info->tx_attr->caps, FI_MSG | FI_SEND | FI_FENCE);
	assert_int_equal(info->rx_attr->caps, FI_MSG | FI_RECV | FI_MULTI_RECV |
						      FI_SOURCE |
						      FI_SOURCE_ERR);
	assert_true(info->caps & info->domain_attr->caps & FI_AV_USER_ID);
}

static void lx_getinfo__order_only_as_asked(void **state)
{
	assert_int_equal(ask(), 0);
	assert_int_equal(info->tx_attr->msg_order, FI_ORDER_SAS);
	hints->tx_attr->msg_order = FI_ORDER_ATOMIC_RAW;
	assert_int_equal(ask(), 0);
	assert_int_equal(info->rx_attr->msg_order,
			 FI_ORDER_SAS | FI_ORDER_ATOMIC_RAW);
	assert_int_equal(info->ep_attr->max_order_raw_size, LX_MAX_MESSAGE);
	assert_int_equal(info->ep_attr->max_order_waw_size, 0);
}

#define assert_honoured(field, value)                   \
	do {                                            \
		hints->field = (value);                 \
		assert_int_equal(ask(), 0);             \
		assert_int_equal(info->field, (value)); \
	} while (0)

static void lx_getinfo__honours_hints(void **state)
{
	struct fid_domain domain;
	struct fid_fabric fabric;

	assert_honoured(tx_attr->size, 7);
	assert_honoured(rx_attr->size, LX_MAX_RX_SIZE);
	assert_honoured(tx_attr->op_flags, FI_DELIVERY_COMPLETE);
	assert_honoured(rx_attr->op_flags, FI_MULTI_RECV);
	assert_honoured(ep_attr->mem_tag_format, 0x00ff00ff);
	assert_honoured(ep_attr->rx_ctx_cnt, LX_MAX_CONTEXTS);
	assert_honoured(domain_attr->threading, FI_THREAD_DOMAIN);
	assert_honoured(domain_attr->data_progress, FI_PROGRESS_AUTO);
	assert_honoured(domain_attr->av_type, FI_AV_MAP);
	assert_honoured(domain_attr->mr_mode, 1);
	assert_honoured(domain_attr->domain, &domain);
	assert_honoured(fabric_attr->fabric, &fabric);
	hints->domain_attr->mr_mode = ~0;
	hints->ep_attr->auth_key = (uint8_t *) strdup("key");
	assert_honoured(ep_attr->auth_key_size, 3);
	assert_memory_equal(info->ep_attr->auth_key, "key", 3);
	assert_int_equal(info->domain_attr->mr_mode, 0);
}

#define assert_refused(field, value)                  \
	do {                                          \
		hints->field = (value);               \
		assert_int_equal(ask(), -FI_ENODATA); \
		hints->field = 0;                     \
	} while (0)

static void lx_getinfo__refuses_what_it_lacks(void **state)
{
	assert_refused(caps, FI_MSG | FI_HMEM);
	assert_refused(caps, FI_COLLECTIVE);
	assert_refused(tx_attr->caps, FI_TRIGGER);
	assert_refused(domain_attr->caps, FI_SHARED_AV);
	assert_refused(addr_format, FI_ADDR_STR);
	assert_refused(ep_attr->type, FI_EP_MSG);
	assert_refused(ep_attr->protocol, FI_PROTO_SOCK_TCP);
	assert_refused(ep_attr->tx_ctx_cnt, FI_SHARED_CONTEXT);
	assert_refused(ep_attr->auth_key_size, LX_MAX_AUTH_KEY + 1);
	assert_refused(tx_attr->op_flags, FI_COMMIT_COMPLETE);
	assert_refused(tx_attr->comp_order, 1);
	assert_refused(tx_attr->inject_size, LX_INJECT_SIZE + 1);
	assert_refused(tx_attr->size, LX_MAX_TX_SIZE + 1);
	assert_refused(tx_attr->tclass, fi_tc_dscp_set(46));
	assert_refused(domain_attr->cq_data_size, 9);
	assert_refused(domain_attr->max_ep_srx_ctx, 1);
	assert_int_equal(ask(), 0);
}

static void lx_getinfo__a_bad_link_is_seen_once(void **state)
{
	struct capture logged;
	int first, second;

	setenv("FI_LINKX_PROV_LINKS", "shm+tcp:a,eth9", 1);
	capture_start(&logged);
	first = ask();
	second = ask();
	capture_end(&logged);
	assert_true(first == -FI_EINVAL && second == -FI_EINVAL);
	assert_contains(logged.text, "FI_LINKX_PROV_LINKS");
	assert_contains(logged.text, "'eth9'");
	assert_string_equal(strchr(logged.text, '\n'), "\n");
}

static void lx_getinfo__an_entry_for_each_link(void **state)
{
	setenv("FI_LINKX_PROV_LINKS", "shm+tcp:a | TCP:b", 1);
	assert_int_equal(ask(), 0);
	assert_null(info->next->next);
	unsetenv("FI_LINKX_PROV_LINKS");
	assert_string_equal(rails_of(info), "shm tcp:a");
	assert_string_equal(rails_of(info->next), "tcp:b tcp6:b");
}

static void lx_getinfo__domain_names_a_link_or_an_interface(void **state)
{
	setenv("FI_LINKX_PROV_LINKS", "shm+tcp:a|tcp:a,b", 1);
	hint_domain("tcp:a,b");
	assert_int_equal(ask(), 0);
	assert_null(info->next);
	assert_string_equal(rails_of(info), "tcp:a tcp:b tcp6:b");
	hint_domain("b");
	assert_int_equal(ask(), 0);
	assert_string_equal(info->domain_attr->name, "b");
	assert_string_equal(rails_of(info), "tcp:b tcp:a tcp6:b");
	assert_int_equal(ask_for("10.1.0.1", NULL, FI_SOURCE), -FI_ENODATA);
	hint_domain("lo");
	assert_int_equal(ask(), -FI_ENODATA);
}

static void lx_getinfo__an_entry_serves_as_hints(void **state)
{
	assert_int_equal(ask(), 0);
	fi_freeinfo(hints);
	hints = fi_dupinfo(info);
	assert_int_equal(ask(), 0);
	assert_int_equal(info->caps, hints->caps);
	assert_int_equal(info->addr_format, FI_FORMAT_UNSPEC);
	assert_memory_equal(info->src_addr, hints->src_addr, LX_ADDRESS_SIZE);
}

static void lx_getinfo__source_suits_the_destination(void **state)
{
	static const char *const cases[][3] = {
		{ "10.2.0.7", "10.2.0.1:0", "shm tcp:b tcp:a tcp6:b" },
		{ "10.9.0.7", "10.2.0.1:0", "shm tcp:b tcp:a tcp6:b" },
		{ "10.8.0.7", "10.1.0.1:0", "shm tcp:a tcp:b tcp6:b" },
		{ "fd02::7", "[fd02::1]:0", "shm tcp6:b tcp:a tcp:b" },
		{ "127.0.0.1", "127.0.0.1:0",
		  "shm (tcp:lo) tcp:a tcp:b tcp6:b" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(ask_for(cases[i][0], "4711", 0), 0);
		assert_int_equal(info->addr_format,
				 i == 3 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN);
		assert_contains(text_of(info->dest_addr), cases[i][0]);
		assert_contains(text_of(info->dest_addr), ":4711");
		assert_string_equal(text_of(info->src_addr), cases[i][1]);
		assert_string_equal(rails_of(info), cases[i][2]);
	}
}

static void lx_getinfo__source_is_the_first_tcp_rail(void **state)
{
	char text[LX_NETADDR_TEXT];

	assert_int_equal(ask_for("10.2.0.1", "4711", FI_SOURCE), 0);
	assert_string_equal(rails_of(info), "shm tcp:b tcp:a tcp6:b");
	assert_int_equal(found.rails[1].addr.port, 4711);
	assert_int_equal(found.rails[2].addr.port, 0);
	hint_source("127.0.1.1", 80);
	assert_int_equal(ask(), 0);
	assert_string_equal(rails_of(info), "shm (tcp:lo) tcp:a tcp:b tcp6:b");
	assert_string_equal(lx_netaddr_text(&found.rails[1].addr, text),
			    "127.0.1.1:80");
}

static void lx_getinfo__a_port_alone_is_for_every_tcp_rail(void **state)
{
	assert_int_equal(ask_for(NULL, "4711", FI_SOURCE), 0);
	assert_string_equal(text_of(info->src_addr), "0.0.0.0:4711");
	assert_string_equal(rails_of(info), "shm tcp:a tcp:b tcp6:b (tcp:lo)");
	for (size_t i = 1; i < found.count; i++)
		assert_int_equal(found.rails[i].addr.port, 4711);
}

static void lx_getinfo__refuses_addresses_it_cannot_have(void **state)
{
	assert_int_equal(ask_for("10.1.0.2", NULL, FI_SOURCE), -FI_ENODATA);
	assert_int_equal(ask_for("no number", "1", 0), -FI_ENODATA);
	hint_source("10.1.0.1", 0);
	assert_int_equal(ask_for("fd02::7", "1", 0), -FI_ENODATA);
	assert_refused(addr_format, FI_SOCKADDR_IN6);
	hints->src_addrlen--;
	assert_int_equal(ask(), -FI_ENODATA);
}

static void lx_getinfo__as_sockets_has_an_entry_per_interface(void **state)
{
	as_sockets = true;
	assert_int_equal(ask(), 0);
	assert_int_equal(info->ep_attr->protocol, FI_PROTO_SOCK_TCP);
	assert_int_equal(info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	assert_int_equal(info->addr_format, FI_SOCKADDR_IN);
	assert_int_equal(info->src_addrlen, sizeof(struct sockaddr_in));
	assert_string_equal(info->domain_attr->name, "a");
	assert_string_equal(info->next->domain_attr->name, "b");
	assert_null(info->next->next);
	assert_string_equal(rails_of(info->next), "shm tcp:b tcp:a tcp6:b");
	hint_source("127.0.0.1", 4711);
	assert_int_equal(ask(), 0);
	assert_null(info->next);
	assert_string_equal(info->domain_attr->name, "lo");
	assert_string_equal(rails_of(info), "shm (tcp:lo) tcp:a tcp:b tcp6:b");
}

#define with_hints(test) cmocka_unit_test_setup_teardown(test, start, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_hints(lx_getinfo__no_hints_show_all_that_works),
		with_hints(lx_getinfo__hides_from_internal_queries),
		with_hints(lx_getinfo__primary_caps_only_as_asked),
		with_hints(lx_getinfo__order_only_as_asked),
		with_hints(lx_getinfo__honours_hints),
		with_hints(lx_getinfo__refuses_what_it_lacks),
		with_hints(lx_getinfo__a_bad_link_is_seen_once),
		with_hints(lx_getinfo__an_entry_for_each_link),
		with_hints(lx_getinfo__domain_names_a_link_or_an_interface),
		with_hints(lx_getinfo__an_entry_serves_as_hints),
		with_hints(lx_getinfo__source_suits_the_destination),
		with_hints(lx_getinfo__source_is_the_first_tcp_rail),
		with_hints(lx_getinfo__a_port_alone_is_for_every_tcp_rail),
		with_hints(lx_getinfo__refuses_addresses_it_cannot_have),
		with_hints(lx_getinfo__as_sockets_has_an_entry_per_interface),
	};

	network_create(network);
	/* The machine that runs the test must not reorder the rails. */
	setenv("HWLOC_SYNTHETIC", "pu:1", 1);
	setenv("OMPI_COMM_WORLD_LOCAL_RANK", "0", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
