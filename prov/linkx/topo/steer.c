#include "linkx/topo/steer.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>
#include <rdma/fi_errno.h>

#include "base/log.h"

static hwloc_obj_t home_in_topology(hwloc_topology_t topology, const char *name)
{
	hwloc_obj_t device = NULL;

	while ((device = hwloc_get_next_osdev(topology, device)))
		if (device->name && !strcmp(device->name, name))
			return hwloc_get_non_io_ancestor_obj(topology, device);
	return NULL;
}

/* A virtio device lies one level below its PCI function. */
static hwloc_obj_t home_in_sysfs(hwloc_topology_t topology, const char *class,
				 const char *name)
{
	static const char *const functions[] = { "device", "device/.." };
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
	hwloc_obj_t home = NULL;
	char path[256];

	for (size_t i = 0; i < ARRAY_SIZE(functions) && cpus && !home; i++) {
		snprintf(path, sizeof(path), "/sys/class/%s/%s/%s/local_cpus",
			 class, name, functions[i]);
		if (!hwloc_linux_read_path_as_cpumask(path, cpus))
			home = hwloc_get_obj_covering_cpuset(topology, cpus);
	}
	hwloc_bitmap_free(cpus);
	return home;
}

/* The object that holds the CPUs beside a device, or NULL. */
static hwloc_obj_t home_of(hwloc_topology_t topology, const char *class,
			   const char *name)
{
	hwloc_obj_t home = home_in_topology(topology, name);

	if (!home && *name && hwloc_topology_is_thissystem(topology))
		home = home_in_sysfs(topology, class, name);
	return home;
}

/*
 * How often the CPUs beside the device must be widened to reach the process.
 * Nothing says that a virtual device is far, so it counts as near.
 */
static unsigned int distance_to(const struct lx_rail_spec *rail,
				const struct lx_place *place)
{
	hwloc_obj_t obj = home_of(place->topology, "infiniband", rail->device);
	unsigned int distance = 0;

	if (!obj)
		obj = home_of(place->topology, "net", rail->iface);
	while (obj && obj->parent &&
	       !hwloc_bitmap_intersects(obj->cpuset, place->cpus)) {
		if (!hwloc_bitmap_isequal(obj->cpuset, obj->parent->cpuset))
			distance++;
		obj = obj->parent;
	}
	return distance;
}

/* Returns how many objects of the type the CPUs touch, and the first. */
static unsigned int count_touched(const struct lx_place *place,
				  hwloc_obj_type_t type, hwloc_obj_t *first)
{
	unsigned int count = 0;
	hwloc_obj_t obj = NULL;

	while ((obj = hwloc_get_next_obj_covering_cpuset_by_type(
			place->topology, place->cpus, type, obj)))
		if (!count++)
			*first = obj;
	return count;
}

/*
 * Launchers often deal ranks to sockets in turn, so the ranks beside one NIC
 * can all be even. A binding to some cores is therefore the better guide. One
 * to a whole NUMA node is shared, and there the rank counts rounds of the deal.
 */
static unsigned int turn_of(const struct lx_place *place)
{
	hwloc_obj_t core = NULL, node = NULL;
	unsigned int cores, nodes, all_nodes;

	if (!place->topology)
		return place->local_rank;
	cores = count_touched(place, HWLOC_OBJ_CORE, &core);
	nodes = count_touched(place, HWLOC_OBJ_NUMANODE, &node);
	if (!cores || !nodes)
		return place->local_rank;
	if ((int) cores <
	    hwloc_get_nbobjs_inside_cpuset_by_type(
		    place->topology, node->cpuset, HWLOC_OBJ_CORE))
		return core->logical_index / cores;
	all_nodes =
		hwloc_get_nbobjs_by_type(place->topology, HWLOC_OBJ_NUMANODE);
	return place->local_rank / (all_nodes / nodes);
}

/* Negative if a is the better rail, and 0 if they are equally good. */
static int compare(const struct lx_rail_spec *a, const struct lx_rail_spec *b)
{
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	if (a->speed != b->speed)
		return a->speed > b->speed ? -1 : 1;
	return a->addr.family - b->addr.family;
}

/* Unlike qsort, this keeps equal rails in the order that they were named. */
static void sort_rails(struct lx_link *link)
{
	for (size_t i = 1; i < link->count; i++) {
		struct lx_rail_spec rail = link->rails[i];
		size_t j = i;

		for (; j && compare(&rail, &link->rails[j - 1]) < 0; j--)
			link->rails[j] = link->rails[j - 1];
		link->rails[j] = rail;
	}
}

static void rotate_equals(struct lx_link *link, unsigned int turn)
{
	const struct lx_link sorted = *link;
	size_t count;

	for (size_t first = 0; first < sorted.count; first += count) {
		const struct lx_rail_spec *equals = &sorted.rails[first];

		count = 1;
		while (first + count < sorted.count &&
		       !compare(equals, &equals[count]))
			count++;
		for (size_t i = 0; i < count; i++)
			link->rails[first + i] = equals[(i + turn) % count];
	}
}

static void drop_far_rails(struct lx_link *link)
{
	size_t kept = 0;

	for (size_t i = 0; i < link->count; i++) {
		const struct lx_rail_spec *rail = &link->rails[i];

		if (!kept || rail->kind != link->rails[kept - 1].kind ||
		    rail->distance == link->rails[kept - 1].distance)
			link->rails[kept++] = *rail;
	}
	link->count = kept;
}

void lx_steer_at(struct lx_link *link, const struct lx_place *place,
		 bool near_only)
{
	for (size_t i = 0; i < link->count && place->topology; i++)
		link->rails[i].distance = distance_to(&link->rails[i], place);
	sort_rails(link);
	if (near_only)
		drop_far_rails(link);
	rotate_equals(link, turn_of(place));
}

static hwloc_topology_t machine;

static void load_machine(void)
{
	if (hwloc_topology_init(&machine)) {
		machine = NULL;
		return;
	}
	/* It would move this thread to every CPU in turn. */
	hwloc_topology_set_components(
		machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	hwloc_topology_set_flags(machine,
				 HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
	hwloc_topology_set_cache_types_filter(machine,
					      HWLOC_TYPE_FILTER_KEEP_NONE);
	/* Scanning a live PCI bus takes milliseconds for each function. */
	if (getenv("HWLOC_XMLFILE"))
		hwloc_topology_set_io_types_filter(machine,
						   HWLOC_TYPE_FILTER_KEEP_ALL);
	if (hwloc_topology_load(machine)) {
		LX_WARN("hwloc found no topology, so all rails count as near\n");
		hwloc_topology_destroy(machine);
		machine = NULL;
	}
}

static __attribute__((destructor)) void unload_machine(void)
{
	if (machine)
		hwloc_topology_destroy(machine);
	machine = NULL;
}

static unsigned int local_rank(void)
{
	static const char *const variables[] = {
		"OMPI_COMM_WORLD_LOCAL_RANK",
		"MPI_LOCALRANKID",
		"MV2_COMM_WORLD_LOCAL_RANK",
		"PALS_LOCAL_RANKID",
		"FLUX_TASK_LOCAL_ID",
		"LOCAL_RANK",
		"SLURM_LOCALID",
	};

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i]);

		if (value && *value)
			return strtoul(value, NULL, 10);
	}
	return getpid();
}

/* hwloc itself reports no binding for a topology that came from a file. */
static hwloc_cpuset_t bound_cpus(void)
{
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc_full();
	cpu_set_t affinity;

	if (cpus && !sched_getaffinity(getpid(), sizeof(affinity), &affinity))
		hwloc_cpuset_from_glibc_sched_affinity(machine, cpus, &affinity,
						       sizeof(affinity));
	return cpus;
}

static bool has_choice(const struct lx_link *link)
{
	for (size_t i = 0; i < link->count; i++)
		for (size_t j = 0; j < i; j++)
			if (link->rails[i].kind == link->rails[j].kind &&
			    strcmp(link->rails[i].iface, link->rails[j].iface))
				return true;
	return false;
}

int lx_steer(struct lx_link *link, bool near_only)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct lx_place place = { .local_rank = local_rank() };
	hwloc_cpuset_t cpus = NULL;

	if (has_choice(link) && !pthread_once(&once, load_machine) && machine) {
		place.topology = machine;
		place.cpus = cpus = bound_cpus();
		if (!cpus)
			return -FI_ENOMEM;
	}
	lx_steer_at(link, &place, near_only);
	hwloc_bitmap_free(cpus);
	return 0;
}
