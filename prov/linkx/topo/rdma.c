/* Finds the RDMA port under each interface. */
#include "linkx/topo/host.h"

#ifdef HAVE_VERBS

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>
#include <rdma/fi_errno.h>

struct device {
	struct ibv_context *context;
	struct ibv_device_attr attr;
	struct ibv_gid_entry *gids;
	ssize_t gid_count;
};

/* Both fields have one bit set, whose position indexes the table. */
static uint64_t port_speed(const struct ibv_port_attr *port)
{
	static const unsigned int lanes[8] = { 1, 4, 8, 12, 2 };
	static const unsigned int mbits[8] = { 2500,  5000,  10000, 10000,
					       14000, 25000, 50000, 100000 };

	if (!port->active_width || !port->active_speed)
		return 0;
	return (uint64_t) lanes[__builtin_ctz(port->active_width)] *
	       mbits[__builtin_ctz(port->active_speed)];
}

static void describe_port(struct lx_rdma_port *port,
			  const struct device *device, unsigned int number)
{
	struct ibv_port_attr attr;

	if (ibv_query_port(device->context, number, &attr))
		return;
	snprintf(port->device, sizeof(port->device), "%s",
		 ibv_get_device_name(device->context->device));
	port->number = number;
	port->active = attr.state == IBV_PORT_ACTIVE;
	port->speed = port_speed(&attr);
	port->max_cqe = device->attr.max_cqe;
	port->max_wr = device->attr.max_qp_wr;
}

/* A GID on Ethernet names its interface; one on InfiniBand does not. */
static bool gid_is_of(const struct ibv_gid_entry *gid,
		      const struct lx_iface *iface)
{
	if (gid->ndev_ifindex)
		return gid->ndev_ifindex == iface->index;
	return gid->gid.global.interface_id &&
	       !memcmp(&gid->gid.global.interface_id, iface->port_guid,
		       sizeof(iface->port_guid));
}

static int read_gids(struct device *device)
{
	struct ibv_port_attr port;
	size_t most = 1;

	for (int number = 1; number <= device->attr.phys_port_cnt; number++)
		if (!ibv_query_port(device->context, number, &port))
			most += port.gid_tbl_len;
	device->gids = calloc(most, sizeof(*device->gids));
	if (!device->gids)
		return -FI_ENOMEM;
	device->gid_count =
		ibv_query_gid_table(device->context, device->gids, most, 0);
	return 0;
}

static void attach(struct lx_iface *iface, const struct device *device)
{
	for (ssize_t i = 0; i < device->gid_count && !*iface->rdma.device; i++)
		if (gid_is_of(&device->gids[i], iface))
			describe_port(&iface->rdma, device,
				      device->gids[i].port_num);
}

/* A device that this user may not open is as good as absent. */
static int add_device(struct lx_host *host, struct ibv_device *listed)
{
	struct device device = { .context = ibv_open_device(listed) };
	int ret = 0;

	if (!device.context)
		return 0;
	if (!ibv_query_device(device.context, &device.attr))
		ret = read_gids(&device);
	for (size_t i = 0; i < host->count; i++)
		attach(&host->ifaces[i], &device);
	free(device.gids);
	ibv_close_device(device.context);
	return ret;
}

int lx_host_find_rdma_ports(struct lx_host *host)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int ret = 0;

	if (!devices)
		return 0;
	for (size_t i = 0; devices[i] && !ret; i++)
		ret = add_device(host, devices[i]);
	ibv_free_device_list(devices);
	return ret;
}

#else

int lx_host_find_rdma_ports(struct lx_host *host)
{
	host->has_provider[LX_RAIL_VERBS] = false;
	return 0;
}

#endif
