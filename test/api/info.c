/* What fi_getinfo offers and refuses, and the settings that shape it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fi_collective.h>

#include "api/harness/ops.h"

#define ALONE .setups = LOCAL, .hosts = "0"

static const struct config plain;

/* Frees the hints. */
static ssize_t count_entries(struct fi_info *hints)
{
	struct fi_info *list;
	ssize_t count = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list);

	fi_freeinfo(hints);
	if (count)
		return count;
	for (struct fi_info *entry = list; entry; entry = entry->next)
		count++;
	fi_freeinfo(list);
	return count;
}

TEST(getinfo__offers_one_entry_with_all_that_works, ALONE, .manual = true)
{
	const uint64_t works = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC |
			       FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE |
			       FI_LOCAL_COMM | FI_REMOTE_COMM;
	const uint64_t absent = FI_HMEM | FI_COLLECTIVE | FI_TRIGGER | FI_PEER |
				FI_SOURCE_ERR | FI_AV_USER_ID;

	assert_ok(fi_getinfo(API_VERSION, NULL, NULL, 0, NULL, &me.info));
	assert_null(me.info->next);
	assert_string_equal(me.info->fabric_attr->prov_name, "linkx");
	assert_int_equal(me.info->ep_attr->type, FI_EP_RDM);
	assert_int_equal(me.info->caps & (works | absent), works);
	assert_int_equal(me.info->mode, 0);
	assert_int_equal(me.info->domain_attr->mr_mode, 0);
	assert_true(me.info->tx_attr->msg_order & FI_ORDER_SAS);
}

TEST(getinfo__refuses_what_is_not_offered, ALONE, .manual = true)
{
	static const struct config wishes[] = {
		{ .caps = FI_HMEM },	 { .caps = FI_COLLECTIVE },
		{ .caps = FI_TRIGGER },	 { .caps = FI_MULTICAST },
		{ .tx_size = SIZE_MAX },
	};
	struct fi_info *hints;

	for (size_t i = 0; i < ARRAY_SIZE(wishes); i++)
		assert_returns(count_entries(make_hints(&wishes[i])),
			       -FI_ENODATA);
	hints = make_hints(&plain);
	hints->ep_attr->type = FI_EP_MSG;
	assert_returns(count_entries(hints), -FI_ENODATA);
	hints = make_hints(&plain);
	hints->tx_attr->inject_size = 1024 * MIB;
	assert_returns(count_entries(hints), -FI_ENODATA);
}

TEST(calls__that_are_not_offered_are_refused, ALONE)
{
	struct fi_collective_attr attr = { 0 };
	struct fid_av_set *set;
	struct fid_pep *pep;
	struct fid_stx *stx;
	struct fid_mc *mc;

	assert_returns(fi_barrier(me.ep, 0, NULL), -FI_ENOSYS);
	assert_returns(fi_query_collective(me.domain, FI_BARRIER, &attr, 0),
		       -FI_ENOSYS);
	assert_returns(
		fi_av_set(me.av, &(struct fi_av_set_attr){ 0 }, &set, NULL),
		-FI_ENOSYS);
	assert_returns(fi_passive_ep(me.fabric, me.info, &pep, NULL),
		       -FI_ENOSYS);
	assert_returns(fi_stx_context(me.domain, me.info->tx_attr, &stx, NULL),
		       -FI_ENOSYS);
	assert_returns(fi_connect(me.ep, name_of(0), NULL, 0), -FI_ENOSYS);
	assert_returns(fi_join(me.ep, name_of(0), 0, &mc, NULL), -FI_ENOSYS);
	assert_returns(try_send(0, filled_op(8, 1), FI_TRIGGER), -FI_ENOSYS);
}

TEST(mr_regattr__refuses_device_memory, ALONE)
{
	char buf[8];
	struct fi_mr_attr attr = {
		.mr_iov = &(struct iovec){ buf, sizeof(buf) },
		.iov_count = 1,
		.access = FI_SEND,
		.iface = FI_HMEM_CUDA,
	};
	struct fid_mr *mr;

	assert_returns(fi_mr_regattr(me.domain, &attr, 0, &mr), -FI_ENOSYS);
}

TEST(links__are_shm_and_every_interface_by_default, ALONE)
{
	assert_string_equal(rail_stats("shm").name, "shm");
	assert_string_equal(rail_stats("rail0").name, "tcp:rail0");
	assert_string_equal(rail_stats("rail1").name, "tcp:rail1");
}

TEST(links__follow_the_setting, ALONE, .manual = true)
{
	setenv("FI_LINKX_PROV_LINKS", "tcp:rail1|shm+tcp:rail0", 1);
	assert_returns(count_entries(make_hints(&plain)), 2);
	open_endpoint(&plain);
	assert_string_equal(rail_stats("rail1").name, "tcp:rail1");
	assert_string_equal(rail_stats("rail0").name, "");
	assert_string_equal(rail_stats("shm").name, "");
}

VARIANTS(mistakes, "interface", "provider", "grammar", "time");

TEST(settings__that_are_wrong_fail_by_name, ALONE, .manual = true,
     .variants = mistakes)
{
	static const struct {
		const char *variable, *value, *named;
	} wrong[] = {
		{ "FI_LINKX_PROV_LINKS", "shm+tcp:rail0,absent7", "absent7" },
		{ "FI_LINKX_PROV_LINKS", "shm+pigeon:rail0", "pigeon" },
		{ "FI_LINKX_PROV_LINKS", "shm++tcp:", "FI_LINKX_PROV_LINKS" },
		{ "FI_LINKX_TIMEOUT", "soon", "FI_LINKX_TIMEOUT" },
	};
	int terminal = dup(STDERR_FILENO);
	char text[4 * KIB] = "";
	FILE *log = tmpfile();
	ssize_t count;

	assert_non_null(log);
	unsetenv("FI_LOG_LEVEL");
	setenv(wrong[variant].variable, wrong[variant].value, 1);
	dup2(fileno(log), STDERR_FILENO);
	count = count_entries(make_hints(&plain));
	dup2(terminal, STDERR_FILENO);

	assert_true(count < 0);
	assert_true(pread(fileno(log), text, sizeof(text) - 1, 0) > 0);
	assert_non_null(strstr(text, wrong[variant].named));
	fclose(log);
}

static uint64_t get_option(int name)
{
	uint64_t value;
	size_t len = sizeof(value);

	assert_ok(fi_getopt(&me.ep->fid, FI_OPT_ENDPOINT, name, &value, &len));
	return value;
}

VARIANTS(sources, "defaults", "environment");

TEST(options__start_from_the_settings, ALONE, .manual = true,
     .variants = sources)
{
	static const struct {
		int name;
		const char *variable, *text;
		uint64_t values[2];
	} options[] = {
		{ FI_OPT_LINKX_TIMEOUT,
		  "FI_LINKX_TIMEOUT",
		  "300ms",
		  { FI_LINKX_OFF, 300 * MSEC } },
		{ FI_OPT_LINKX_RECV_TIMEOUT,
		  "FI_LINKX_RECV_TIMEOUT",
		  "2s",
		  { FI_LINKX_OFF, 2 * SEC } },
		{ FI_OPT_LINKX_PEER_TIMEOUT,
		  "FI_LINKX_PEER_TIMEOUT",
		  "off",
		  { 30 * SEC, FI_LINKX_OFF } },
		{ FI_OPT_LINKX_LINGER,
		  "FI_LINKX_LINGER",
		  "1s",
		  { 5 * SEC, SEC } },
		{ FI_OPT_LINKX_UNEXPECTED_AGE,
		  "FI_LINKX_UNEXPECTED_AGE",
		  "0",
		  { FI_LINKX_OFF, 0 } },
		{ FI_OPT_LINKX_UNEXPECTED_BYTES,
		  "FI_LINKX_UNEXPECTED_BYTES",
		  "3M",
		  { 64 * MIB, 3 * MIB } },
	};

	for (size_t i = 0; variant && i < ARRAY_SIZE(options); i++)
		setenv(options[i].variable, options[i].text, 1);
	open_endpoint(&plain);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		assert_int_equal(get_option(options[i].name),
				 options[i].values[variant]);
		set_option(options[i].name, 5 * MIB + i);
		assert_int_equal(get_option(options[i].name), 5 * MIB + i);
	}
}
