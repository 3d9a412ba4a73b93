/* Discovery in a new network namespace, while /sys still shows the old one. */
#include "linkx/topo/host.h"
#include "unit/describe.h"
#include "unit/network.h"

static const char network[] =
	"cable own; ip address add 10.1.0.1/20 dev own;"
	"ip address add 10.2.0.1/24 dev own label own:1;"
	"ip address add fd01::1/64 dev own nodad;"
	"cable unplugged; ip link set unplugged-far down;"
	"ip address add fd02::1/64 dev unplugged;"
	"ip link add docker0 up type bridge; cable guest;"
	"ip link set guest master docker0;"
	"ip address add 172.17.0.1/16 dev docker0;"
	"ip link add br0 up type bridge; cable wire;"
	"ip link add uplink link wire up master br0 type macvlan;"
	"ip address add 10.3.0.1/24 dev br0; await own docker0 br0";

static struct lx_host host;

static const struct lx_iface *find(const char *name)
{
	for (size_t i = 0; i < host.count; i++)
		if (!strcmp(host.ifaces[i].name, name))
			return &host.ifaces[i];
	return NULL;
}

static bool has_address(const char *name, const char *ip, uint8_t prefix)
{
	const struct lx_netaddr addr = netaddr(ip, prefix, 0);
	const struct lx_iface *iface = find(name);

	for (size_t i = 0; i < iface->count; i++)
		if (!memcmp(&iface->addrs[i], &addr, sizeof(addr)))
			return true;
	return false;
}

static void lx_host_discover__addresses(void **state)
{
	assert_true(has_address("own", "10.1.0.1", 20));
	assert_true(has_address("own", "10.2.0.1", 24));
	assert_true(has_address("own", "fd01::1", 64));
	assert_null(find("own:1"));
	/* Without a carrier it stays tentative. */
	assert_false(has_address("unplugged", "fd02::1", 64));
}

static void lx_host_discover__state_and_speed(void **state)
{
	assert_true(find("lo")->loopback);
	assert_true(find("own")->up && !find("own")->loopback);
	assert_false(find("unplugged-far")->up);
	assert_int_equal(find("own")->speed, 10000);
	assert_int_equal(find("lo")->speed, 0);
	assert_true(host.has_provider[LX_RAIL_TCP]);
}

static void lx_host_discover__bridges_that_lead_nowhere(void **state)
{
	assert_true(find("docker0")->dead_end);
	assert_false(find("br0")->dead_end);
	assert_false(find("own")->dead_end);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_host_discover__addresses),
		cmocka_unit_test(lx_host_discover__state_and_speed),
		cmocka_unit_test(lx_host_discover__bridges_that_lead_nowhere),
	};
	int failed;

	network_create(network);
	if (lx_host_discover(&host))
		return EXIT_FAILURE;
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	lx_host_free(&host);
	return failed;
}
