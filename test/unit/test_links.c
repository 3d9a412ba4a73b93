/* Links on hosts that are only described. */
#include <stdlib.h>

#include <rdma/fi_errno.h>

#include "linkx/topo/links.h"
#include "unit/describe.h"

static struct lx_links links;
static struct lx_problem problem;

static void add_address(struct lx_iface *iface, const char *ip)
{
	iface->addrs[iface->count++] =
		netaddr(ip, strchr(ip, ':') ? 64 : 24, 0);
}

static struct lx_iface *add_iface(const char *name, const char *ip)
{
	struct lx_iface *iface = &links.host.ifaces[links.host.count++];

	snprintf(iface->name, sizeof(iface->name), "%s", name);
	iface->up = true;
	if (ip)
		add_address(iface, ip);
	return iface;
}

static void add_rdma(const char *name, const char *ip, unsigned int port,
		     bool active)
{
	add_iface(name, ip)->rdma = (struct lx_rdma_port){
		"mlx5_0", port, active, 100000, 4096, 512,
	};
}

static int start_host(void **state)
{
	memset(&links, 0, sizeof(links));
	memset(links.host.has_provider, true, sizeof(links.host.has_provider));
	links.host.ifaces = calloc(64, sizeof(*links.host.ifaces));
	add_iface("lo", "127.0.0.1")->loopback = true;
	add_address(links.host.ifaces, "::1");
	return 0;
}

static int end_host(void **state)
{
	lx_links_free(&links);
	return 0;
}

static void add_ethernet(void)
{
	struct lx_iface *eth0 = add_iface("eth0", "fe80::1");

	add_address(eth0, "169.254.0.1");
	add_address(eth0, "10.0.0.1");
	add_address(eth0, "10.9.0.1");
	add_address(eth0, "2001:db8::1");
	add_iface("eth1", "10.0.1.1");
	add_iface("eth2", "10.0.2.1")->up = false;
	add_iface("docker0", "172.17.0.1")->dead_end = true;
	add_iface("usb0", "169.254.3.1");
	add_iface("veth7", "fe80::7");
	add_iface("bare", NULL);
}

static int build(const char *text)
{
	free(links.all);
	links.all = NULL;
	return lx_links_build(&links, text, false, &problem);
}

static void assert_link(const char *text, const char *rails)
{
	if (build(text))
		fail_msg("%s: %s", text, problem.text);
	assert_string_equal(link_text(&links.all->link), rails);
}

static void assert_refused(const char *text, const char *cause)
{
	assert_int_equal(build(text), -FI_EINVAL);
	assert_contains(problem.text, cause);
}

static void lx_links_build__default_has_every_usable_interface(void **state)
{
	char text[LX_NETADDR_TEXT];

	add_ethernet();
	assert_link(NULL, "shm tcp:eth0 tcp:eth1 tcp6:eth0");
	assert_string_equal(links.all->name, "shm+tcp");
	assert_string_equal(
		lx_subnet_text(&links.all->link.rails[1].addr, text),
		"10.0.0.0/24");
}

static void lx_links_build__default_has_every_active_rdma_port(void **state)
{
	const struct lx_rail_spec *rail;

	add_rdma("ib0", "10.1.0.1", 1, true);
	add_rdma("ib1", "10.1.1.1", 2, true);
	add_rdma("ib2", "10.1.2.1", 3, false);
	add_rdma("ib3", NULL, 4, true);
	assert_link(NULL, "shm verbs:ib0 verbs:ib1 tcp:ib0 tcp:ib1 tcp:ib2");
	rail = &links.all->link.rails[1];
	assert_string_equal(rail->device, "mlx5_0");
	assert_int_equal(rail->speed, 100000);
	assert_int_equal(rail->max_cqe, 4096);
	assert_int_equal(rail->max_wr, 512);
	links.host.has_provider[LX_RAIL_VERBS] = false;
	assert_link(NULL, "shm tcp:ib0 tcp:ib1 tcp:ib2");
}

static void lx_links_build__loopback_is_the_last_resort(void **state)
{
	add_iface("docker0", "172.17.0.1")->dead_end = true;
	assert_link(NULL, "shm tcp:lo");
	add_iface("eth0", "10.0.0.1");
	assert_link(NULL, "shm tcp:eth0");
	assert_refused("tcp:^eth0", "no usable interface is left for tcp");
}

static void lx_links_build__selectors(void **state)
{
	add_ethernet();
	assert_link("tcp:eth1,eth0", "tcp:eth1 tcp:eth0 tcp6:eth0");
	assert_link("tcp:eth*", "tcp:eth0 tcp:eth1 tcp6:eth0");
	assert_link("tcp:eth1,e*1+tcp:eth1", "tcp:eth1");
	assert_link("tcp:10.0.0.0/16", "tcp:eth0 tcp:eth1");
	assert_link("tcp:0.0.0.0/0", "tcp:eth0 tcp:eth1");
	assert_link("tcp:2001:db8::/32", "tcp6:eth0");
	assert_link("tcp:^eth0,^absent", "tcp:eth1");
	assert_link("tcp:eth0,^::/0", "tcp:eth0");
	assert_link("tcp:10.9.0.0/24", "tcp:eth0");
	assert_int_equal(links.all->link.rails[0].addr.ip[1], 9);
}

static void lx_links_build__naming_overcomes_objections(void **state)
{
	add_ethernet();
	assert_link("tcp:lo,eth2,docker0,usb0",
		    "tcp:lo tcp:eth2 tcp:docker0 tcp:usb0");
	assert_link("tcp:172.17.0.1", "tcp:docker0");
}

static void lx_links_build__letter_case_counts_only_if_it_must(void **state)
{
	add_iface("enP1s0", "10.0.0.1");
	assert_link("tcp:enp1s0", "tcp:enP1s0");
	add_iface("enp1s0", "10.0.1.1");
	assert_link("tcp:enp1s0", "tcp:enp1s0");
}

static void lx_links_build__first_contact_has_a_tcp_rail(void **state)
{
	add_rdma("ib0", "10.1.0.1", 1, true);
	add_rdma("ib1", "10.1.1.1", 2, true);
	assert_link("shm", "shm (tcp:lo)");
	assert_link("tcp;ofi_rxm:ib1", "rxm:ib1 (tcp:ib1)");
	assert_link("verbs:ib0", "verbs:ib0 (tcp:ib0)");
	assert_link("verbs:mlx5_0:2", "verbs:ib1 (tcp:ib1)");
	assert_link("tcp:ib1+verbs:mlx5_0",
		    "verbs:ib0 verbs:ib1 tcp:ib1 (tcp:ib0)");
}

static void lx_links_build__never_falls_back(void **state)
{
	add_ethernet();
	assert_refused("shm+tcp:eth0,eth9", "no interface that matches 'eth9'");
	assert_refused("tcp|tcp:ib*", "no interface that matches 'ib*'");
	assert_refused("tcp:192.168.0.0/16", "matches '192.168.0.0/16'");
	assert_refused("tcp:bare", "on bare: it has no IP address");
	assert_refused("tcp:veth7", "only link-local");
	assert_refused("tcp:172.16.0.0/12", "on docker0: it is a bridge");
	assert_refused("tcp:eth1,^eth*", "excluded");
	assert_refused("verbs:eth0", "on eth0: it has no RDMA port");
	assert_refused("shm+verbs", "no usable RDMA port");
	links.host.has_provider[LX_RAIL_SHM] = false;
	assert_refused(NULL, "the provider shm is missing");
	links.host.has_provider[LX_RAIL_TCP] = false;
	assert_refused("tcp;ofi_rxm", "lacks the provider tcp");
}

static void add_dual_stack(int first, int last)
{
	char name[IF_NAMESIZE], v4[32], v6[32];

	for (int i = first; i <= last; i++) {
		snprintf(name, sizeof(name), "eth%d", i);
		snprintf(v4, sizeof(v4), "10.0.%d.1", i);
		snprintf(v6, sizeof(v6), "fd00:%d::1", i);
		add_address(add_iface(name, v4), v6);
	}
}

static void lx_links_build__too_many_rails(void **state)
{
	add_dual_stack(1, 20);
	assert_int_equal(build(NULL), 0);
	assert_int_equal(links.all->link.count, 21);
	assert_null(strstr(link_text(&links.all->link), "tcp6"));
	add_dual_stack(21, 40);
	assert_refused(NULL, "more than 32 rails");
}

static void lx_links_build__fully_linked_comes_first(void **state)
{
	add_ethernet();
	assert_link("tcp:eth1|shm+tcp:eth0", "tcp:eth1");
	assert_int_equal(build("tcp:eth1|shm|shm+tcp"), 0);
	assert_int_equal(links.count, 3);
	assert_string_equal(links.all[0].name, "shm+tcp");
	assert_string_equal(links.all[1].name, "tcp:eth1");
	assert_string_equal(links.all[2].name, "shm");
}

static void lx_survey__gives_rails_or_a_reason(void **state)
{
	static const char *const reasons[] = {
		"loopback", NULL,	  "does not choose", "down",
		"bridge",   "link-local", "link-local",	     "no IP address",
	};
	struct lx_survey survey;

	add_ethernet();
	assert_int_equal(build("shm+tcp:^eth1"), 0);
	for (size_t i = 0; i < links.host.count; i++) {
		lx_survey(links.all, &links.host.ifaces[i], &survey);
		assert_int_equal(survey.count, reasons[i] ? 0 : 2);
		if (reasons[i])
			assert_contains(survey.reason, reasons[i]);
		else
			assert_null(survey.reason);
	}
}

#define on_host(test) \
	cmocka_unit_test_setup_teardown(test, start_host, end_host)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_host(lx_links_build__default_has_every_usable_interface),
		on_host(lx_links_build__default_has_every_active_rdma_port),
		on_host(lx_links_build__loopback_is_the_last_resort),
		on_host(lx_links_build__selectors),
		on_host(lx_links_build__naming_overcomes_objections),
		on_host(lx_links_build__letter_case_counts_only_if_it_must),
		on_host(lx_links_build__first_contact_has_a_tcp_rail),
		on_host(lx_links_build__never_falls_back),
		on_host(lx_links_build__too_many_rails),
		on_host(lx_links_build__fully_linked_comes_first),
		on_host(lx_survey__gives_rails_or_a_reason),
	};

	/* The machine that runs the test must not reorder the rails. */
	setenv("HWLOC_SYNTHETIC", "pu:1", 1);
	setenv("OMPI_COMM_WORLD_LOCAL_RANK", "0", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
