#include "linkx/topo/host.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_bridge.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "linkx/rail/lookup.h"
#include "linkx/topo/value.h"

#define MAX_BRIDGE_PORTS 1024
/* An IPoIB hardware address ends with its port's GUID. */
#define IPOIB_ADDRESS_SIZE 20

static int ask_device(int sock, const char *name, unsigned long request,
		      void *data)
{
	struct ifreq ifreq = { .ifr_data = data };

	snprintf(ifreq.ifr_name, sizeof(ifreq.ifr_name), "%s", name);
	return ioctl(sock, request, &ifreq);
}

static uint64_t declared_speed(int sock, const char *name)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	uint32_t speed;

	if (ask_device(sock, name, SIOCETHTOOL, &settings))
		return 0;
	/* ethtool_cmd_speed overflows an int where the speed is unknown. */
	speed = (uint32_t) settings.speed_hi << 16 | settings.speed;
	return speed == (uint32_t) SPEED_UNKNOWN ? 0 : speed;
}

static bool has_driver(int sock, const char *name, const char *drivers)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };

	return !ask_device(sock, name, SIOCETHTOOL, &info) &&
	       lx_is_word(info.driver, drivers);
}

static bool is_dead_end(int sock, const char *name)
{
	int ports[MAX_BRIDGE_PORTS] = { 0 };
	unsigned long request[4] = { BRCTL_GET_PORT_LIST, (unsigned long) ports,
				     ARRAY_SIZE(ports) };
	char port[IF_NAMESIZE];

	/* To another driver, the private request would mean something else. */
	if (!has_driver(sock, name, "bridge") ||
	    ask_device(sock, name, SIOCDEVPRIVATE, request) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if (ports[i] && if_indextoname(ports[i], port) &&
		    !has_driver(sock, port, "veth tun dummy netkit"))
			return false;
	return true;
}

static int probe_devices(struct lx_host *host)
{
	int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return -errno;
	for (size_t i = 0; i < host->count; i++) {
		struct lx_iface *iface = &host->ifaces[i];

		if (!iface->count)
			continue;
		iface->speed = declared_speed(sock, iface->name);
		iface->dead_end = is_dead_end(sock, iface->name);
	}
	close(sock);
	return 0;
}

/* An IPv6 address is listed before, and even if never, it proves unique. */
static bool is_tentative(const struct sockaddr *addr)
{
	int sock = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool tentative;

	if (sock < 0)
		return false;
	tentative = bind(sock, addr, sizeof(struct sockaddr_in6)) &&
		    errno == EADDRNOTAVAIL;
	close(sock);
	return tentative;
}

static void add_address(struct lx_iface *iface, const struct ifaddrs *entry)
{
	struct lx_netaddr addr, mask;

	if (iface->count == LX_MAX_IFACE_ADDRS ||
	    lx_netaddr_from_sockaddr(&addr, entry->ifa_addr) ||
	    (addr.family == 6 && is_tentative(entry->ifa_addr)))
		return;
	if (entry->ifa_netmask &&
	    !lx_netaddr_from_sockaddr(&mask, entry->ifa_netmask))
		for (size_t i = 0; i < sizeof(mask.ip); i++)
			addr.prefix += __builtin_popcount(mask.ip[i]);
	iface->addrs[iface->count++] = addr;
}

/* The C library makes room for addresses longer than sll_addr. */
static void add_hardware_address(struct lx_iface *iface, const void *sockaddr)
{
	const struct sockaddr_ll *link = sockaddr;
	const char *end = (const char *) sockaddr +
			  offsetof(struct sockaddr_ll, sll_addr) +
			  link->sll_halen;

	iface->index = link->sll_ifindex;
	if (link->sll_hatype == ARPHRD_INFINIBAND &&
	    link->sll_halen == IPOIB_ADDRESS_SIZE)
		memcpy(iface->port_guid, end - sizeof(iface->port_guid),
		       sizeof(iface->port_guid));
}

/* An address with a label such as eth0:1 belongs to eth0. */
static struct lx_iface *iface_of(struct lx_host *host,
				 const struct ifaddrs *entry)
{
	struct lx_iface *iface;
	char name[IF_NAMESIZE];

	snprintf(name, sizeof(name), "%.*s",
		 (int) strcspn(entry->ifa_name, ":"), entry->ifa_name);
	for (size_t i = 0; i < host->count; i++)
		if (!strcmp(host->ifaces[i].name, name))
			return &host->ifaces[i];
	iface = &host->ifaces[host->count++];
	memcpy(iface->name, name, sizeof(name));
	iface->up =
		(entry->ifa_flags & IFF_UP) && (entry->ifa_flags & IFF_RUNNING);
	iface->loopback = entry->ifa_flags & IFF_LOOPBACK;
	return iface;
}

static int add_interfaces(struct lx_host *host, const struct ifaddrs *list)
{
	const struct ifaddrs *entry;
	size_t most = 1;

	for (entry = list; entry; entry = entry->ifa_next)
		most++;
	host->ifaces = calloc(most, sizeof(*host->ifaces));
	if (!host->ifaces)
		return -FI_ENOMEM;
	for (entry = list; entry; entry = entry->ifa_next) {
		struct lx_iface *iface = iface_of(host, entry);

		if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET)
			add_hardware_address(iface, entry->ifa_addr);
		else if (entry->ifa_addr)
			add_address(iface, entry);
	}
	return 0;
}

int lx_host_discover(struct lx_host *host)
{
	struct ifaddrs *list;
	int ret;

	memset(host, 0, sizeof(*host));
	for (int kind = LX_RAIL_SHM; kind < LX_RAIL_KINDS; kind++)
		host->has_provider[kind] = lx_lookup_has_provider(kind);
	if (getifaddrs(&list))
		return -errno;
	ret = add_interfaces(host, list);
	freeifaddrs(list);
	if (!ret)
		ret = probe_devices(host);
	if (!ret)
		ret = lx_host_find_rdma_ports(host);
	if (ret)
		lx_host_free(host);
	return ret;
}

void lx_host_free(struct lx_host *host)
{
	free(host->ifaces);
	host->ifaces = NULL;
	host->count = 0;
}
