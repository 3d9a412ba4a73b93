/* Each rank's choice, on machines of two sockets with four cores each. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "linkx/topo/steer.h"
#include "unit/describe.h"

#define CORES 4

struct machine {
	/* For each socket, a digit for each NIC. '/' starts another switch. */
	const char *nics[2];
	int rails; /* nic0 and up */
};

static const struct machine one_nic = { { "0", "" }, 1 };
static const struct machine four_nics = { { "0/1", "2/3" }, 4 };
static const struct machine eight_nics = { { "01/23", "45/67" }, 8 };
static const struct machine no_pci = { { "", "" }, 3 };

static void open_object(FILE *xml, const char *type, int index,
			unsigned int cpus, unsigned int nodes)
{
	fprintf(xml,
		"<object type=\"%s\" os_index=\"%d\" cpuset=\"%#x\" "
		"complete_cpuset=\"%#x\" nodeset=\"%#x\" "
		"complete_nodeset=\"%#x\">\n",
		type, index, cpus, cpus, nodes, nodes);
}

static void write_switch(FILE *xml, const char *nics, int count)
{
	int bus = 16 + nics[0] - '0';

	fprintf(xml,
		"<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
		"bridge_pci=\"0000:[%x-%x]\">\n"
		"<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" "
		"bridge_pci=\"0000:[%x-%x]\" pci_busid=\"0000:%x:00.0\">\n",
		2 * bus, 2 * bus + 1, 2 * bus + 1, 2 * bus + 1, 2 * bus);
	for (int i = 0; i < count; i++)
		fprintf(xml,
			"<object type=\"PCIDev\" pci_busid=\"0000:%x:0%d.0\" "
			"pci_type=\"0200 [15b3:1017] [15b3:0001] 00\">\n"
			"<object type=\"OSDev\" name=\"nic%c\" osdev_type=\"2\"/>\n"
			"<object type=\"OSDev\" name=\"hca%c\" osdev_type=\"3\"/>\n"
			"</object>\n",
			2 * bus + 1, i, nics[i], nics[i]);
	fputs("</object></object>\n", xml);
}

static void write_socket(FILE *xml, int socket, const char *nics)
{
	unsigned int cpus = 0xfU << socket * CORES, node = 1U << socket;

	open_object(xml, "Package", socket, cpus, node);
	open_object(xml, "NUMANode", socket, cpus, node);
	fputs("</object>\n", xml);
	for (int cpu = socket * CORES; cpu < (socket + 1) * CORES; cpu++) {
		open_object(xml, "Core", cpu, 1U << cpu, node);
		open_object(xml, "PU", cpu, 1U << cpu, node);
		fputs("</object></object>\n", xml);
	}
	while (*nics) {
		size_t count = strcspn(nics, "/");

		write_switch(xml, nics, (int) count);
		nics += count + (nics[count] == '/');
	}
	fputs("</object>\n", xml);
}

/* Returns the file's path, which lasts until the next call. */
static const char *write_machine(const struct machine *machine)
{
	int file = memfd_create("machine", MFD_CLOEXEC);
	FILE *xml = fdopen(dup(file), "w");
	static char path[64];

	fputs("<?xml version=\"1.0\"?>\n<topology version=\"2.0\">\n", xml);
	open_object(xml, "Machine", 0, 0xff, 0x3);
	write_socket(xml, 0, machine->nics[0]);
	write_socket(xml, 1, machine->nics[1]);
	fputs("</object></topology>\n", xml);
	fclose(xml);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return path;
}

static struct lx_link link_of(const struct machine *machine)
{
	struct lx_link link = { .count = machine->rails };

	for (int i = 0; i < machine->rails; i++) {
		link.rails[i].kind = LX_RAIL_TCP;
		sprintf(link.rails[i].iface, "nic%c", '0' + i);
	}
	return link;
}

static void steer(struct lx_link *link, const struct machine *machine,
		  unsigned long cpus, unsigned int rank, bool near_only)
{
	hwloc_cpuset_t set = hwloc_bitmap_alloc();
	struct lx_place place = { .cpus = set, .local_rank = rank };

	hwloc_bitmap_from_ulong(set, cpus);
	hwloc_topology_init(&place.topology);
	hwloc_topology_set_io_types_filter(place.topology,
					   HWLOC_TYPE_FILTER_KEEP_ALL);
	assert_int_equal(
		hwloc_topology_set_xml(place.topology, write_machine(machine)),
		0);
	assert_int_equal(hwloc_topology_load(place.topology), 0);
	lx_steer_at(link, &place, near_only);
	hwloc_topology_destroy(place.topology);
	hwloc_bitmap_free(set);
}

/* Rank N is bound to bindings[N], and should choose the NIC choices[N]. */
static void assert_choices(const struct machine *machine,
			   const uint8_t *bindings, const char *choices)
{
	char chosen[16] = "";

	for (size_t rank = 0; choices[rank]; rank++) {
		struct lx_link link = link_of(machine);

		steer(&link, machine, bindings[rank], rank, false);
		assert_int_equal(link.count, machine->rails);
		chosen[rank] = link.rails[0].iface[3];
	}
	assert_string_equal(chosen, choices);
}

static const uint8_t by_core[] = { 1, 2, 4, 8, 16, 32, 64, 128 };
static const uint8_t cores_in_turn[] = { 1, 16, 2, 32, 4, 64, 8, 128 };
static const uint8_t two_cores_each[] = { 0x03, 0x0c, 0x30, 0xc0 };
static const uint8_t sockets_in_turn[] = { 0x0f, 0xf0, 0x0f, 0xf0 };
static const uint8_t unbound[] = { 0xff, 0xff, 0xff, 0xff, 0xff };

static void lx_steer_at__one_nic_serves_both_sockets(void **state)
{
	struct lx_link link = link_of(&one_nic);

	assert_choices(&one_nic, by_core, "00000000");
	steer(&link, &one_nic, 0x10, 0, true);
	assert_string_equal(link_text(&link), "tcp:nic0");
	assert_int_equal(link.rails[0].distance, 1);
}

static void lx_steer_at__four_nics_on_two_sockets(void **state)
{
	assert_choices(&four_nics, by_core, "01012323");
	assert_choices(&four_nics, cores_in_turn, "02130213");
	assert_choices(&four_nics, two_cores_each, "0123");
	assert_choices(&four_nics, sockets_in_turn, "0213");
	assert_choices(&four_nics, unbound, "01230");
}

static void lx_steer_at__eight_nics_behind_switches(void **state)
{
	assert_choices(&eight_nics, by_core, "01234567");
	assert_choices(&eight_nics, cores_in_turn, "04152637");
}

static void lx_steer_at__no_pci_information(void **state)
{
	assert_choices(&no_pci, by_core, "01201201");
	assert_choices(&no_pci, unbound, "01201");
}

static void lx_steer_at__distance_comes_before_speed(void **state)
{
	struct lx_link link = link_of(&four_nics);

	link.rails[1].speed = 100000;
	link.rails[3].speed = 25000;
	steer(&link, &four_nics, 0x10, 0, false);
	assert_string_equal(link_text(&link),
			    "tcp:nic3 tcp:nic2 tcp:nic1 tcp:nic0");
	for (size_t i = 0; i < link.count; i++)
		assert_int_equal(link.rails[i].distance, i >= 2);
}

static void lx_steer_at__near_only_keeps_each_kinds_nearest(void **state)
{
	struct lx_link link = link_of(&four_nics);

	link.rails[link.count++] = (struct lx_rail_spec){ .kind = LX_RAIL_VERBS,
							  .iface = "ib0",
							  .device = "hca0" };
	link.rails[link.count++].kind = LX_RAIL_SHM;
	steer(&link, &four_nics, 0x20, 0, true);
	assert_string_equal(link_text(&link),
			    "shm verbs:ib0 tcp:nic3 tcp:nic2");
	assert_int_equal(link.rails[1].distance, 1);
}

static void lx_steer__follows_the_file_and_the_binding(void **state)
{
	static const struct machine crossed = { { "1", "0" }, 2 };
	struct lx_link link = link_of(&crossed);
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	if (sched_setaffinity(0, sizeof(first), &first))
		skip();
	setenv("HWLOC_XMLFILE", write_machine(&crossed), 1);
	assert_int_equal(lx_steer(&link, true), 0);
	assert_string_equal(link_text(&link), "tcp:nic1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_steer_at__one_nic_serves_both_sockets),
		cmocka_unit_test(lx_steer_at__four_nics_on_two_sockets),
		cmocka_unit_test(lx_steer_at__eight_nics_behind_switches),
		cmocka_unit_test(lx_steer_at__no_pci_information),
		cmocka_unit_test(lx_steer_at__distance_comes_before_speed),
		cmocka_unit_test(
			lx_steer_at__near_only_keeps_each_kinds_nearest),
		cmocka_unit_test(lx_steer__follows_the_file_and_the_binding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
