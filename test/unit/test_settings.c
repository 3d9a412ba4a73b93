#include <stdlib.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "linkx/topo/settings.h"
#include "unit/capture.h"
#include "unit/describe.h"

static struct lx_settings settings;
static struct capture logged;

static int read_with(const char *name, const char *value)
{
	char variable[64];
	int ret;

	snprintf(variable, sizeof(variable), "FI_LINKX_%s", name);
	setenv(variable, value, 1);
	capture_start(&logged);
	ret = lx_settings_read(&settings);
	capture_end(&logged);
	unsetenv(variable);
	return ret;
}

static void lx_settings_define__warns_of_mistyped_names(void **state)
{
	struct fi_param *params;
	int before, after;

	assert_int_equal(fi_getparams(&params, &before), 0);
	fi_freeparams(params);
	setenv("FI_LINKX_PEER_TIMOUT", "1s", 1);
	setenv("fi_linkx_linger", "1s", 1);
	setenv("FI_LINKX_NEAR_ONLY", "", 1);
	capture_start(&logged);
	lx_settings_define();
	lx_settings_define();
	capture_end(&logged);
	assert_contains(logged.text, "FI_LINKX_PEER_TIMOUT is not a setting");
	assert_contains(logged.text, "nearest is FI_LINKX_PEER_TIMEOUT\n");
	assert_contains(logged.text, "nearest is FI_LINKX_LINGER\n");
	assert_null(strstr(logged.text, "NEAR_ONLY"));
	assert_int_equal(fi_getparams(&params, &after), 0);
	fi_freeparams(params);
	assert_int_equal(after - before, 11);
}

static void lx_settings_read__defaults(void **state)
{
	assert_int_equal(read_with("PROV_LINKS", " '' "), 0);
	assert_null(settings.prov_links);
	assert_int_equal(settings.limits.timeout, NEVER);
	assert_int_equal(settings.limits.recv_timeout, NEVER);
	assert_int_equal(settings.limits.peer_timeout, 30 * SEC);
	assert_int_equal(settings.limits.linger, 5 * SEC);
	assert_int_equal(settings.limits.unexpected_age, NEVER);
	assert_int_equal(settings.limits.unexpected_bytes, 64 * MIB);
	assert_false(settings.near_only || settings.dump_stats);
	assert_int_equal(settings.auth_key_size, 0);
}

static void lx_settings_read__limits_as_people_type_them(void **state)
{
	const struct lx_limits *is = &settings.limits;
	const struct {
		const char *name, *text;
		const uint64_t *field;
		uint64_t value;
	} cases[] = {
		{ "TIMEOUT", "300ms", &is->timeout, 300 * MSEC },
		{ "TIMEOUT", " \"1.5 S\";\r\n", &is->timeout, 1500 * MSEC },
		{ "TIMEOUT", "20\u00b5s", &is->timeout, 20 * USEC },
		{ "RECV_TIMEOUT", ".5min,", &is->recv_timeout, 30 * SEC },
		{ "PEER_TIMEOUT", "OFF", &is->peer_timeout, NEVER },
		{ "PEER_TIMEOUT", "2 hours", &is->peer_timeout, 7200 * SEC },
		{ "LINGER", "0", &is->linger, 0 },
		{ "LINGER", "forever", &is->linger, NEVER },
		{ "UNEXPECTED_AGE", "0", &is->unexpected_age, 0 },
		{ "UNEXPECTED_BYTES", "32MiB", &is->unexpected_bytes,
		  32 * MIB },
		{ "UNEXPECTED_BYTES", "'8 mb'", &is->unexpected_bytes,
		  8 * MIB },
		{ "UNEXPECTED_BYTES", "1.5k", &is->unexpected_bytes, 1536 },
		{ "UNEXPECTED_BYTES", "4096", &is->unexpected_bytes, 4096 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(read_with(cases[i].name, cases[i].text), 0);
		assert_int_equal(*cases[i].field, cases[i].value);
		assert_string_equal(logged.text, "");
	}
}

static void lx_settings_read__switches(void **state)
{
	assert_int_equal(read_with("NEAR_ONLY", " Yes "), 0);
	assert_true(settings.near_only && !settings.dump_stats);
	assert_int_equal(read_with("DUMP_STATS", "1"), 0);
	assert_true(!settings.near_only && settings.dump_stats);
	assert_int_equal(read_with("DUMP_STATS", "'FALSE'"), 0);
	assert_false(settings.dump_stats);
}

static void lx_settings_read__refuses_by_name(void **state)
{
	static const char *const cases[][3] = {
		{ "TIMEOUT", "300", "'300' needs one of the units" },
		{ "TIMEOUT", "5m", "needs one of the units" },
		{ "TIMEOUT", "1,5s", "needs one of the units" },
		{ "TIMEOUT", "0", "ambiguous" },
		{ "RECV_TIMEOUT", "0ms", "ambiguous" },
		{ "PEER_TIMEOUT", "-1s", "does not start with a number" },
		{ "PEER_TIMEOUT", "9999999999h", "too large" },
		{ "LINGER", "off", "ambiguous" },
		{ "UNEXPECTED_AGE", "0.1ns", "too small" },
		{ "UNEXPECTED_BYTES", "1.5", "whole bytes" },
		{ "UNEXPECTED_BYTES", "off", "does not start with a number" },
		{ "UNEXPECTED_BYTES", "99999999999999999999", "many digits" },
		{ "NEAR_ONLY", "%n\n\033[2J", "'%n??[2J' is neither" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(read_with(cases[i][0], cases[i][1]),
				 -FI_EINVAL);
		assert_contains(logged.text, cases[i][0]);
		assert_contains(logged.text, cases[i][2]);
	}
}

static void lx_settings_read__complains_once(void **state)
{
	assert_int_equal(read_with("LINGER", "7"), -FI_EINVAL);
	assert_contains(logged.text, "FI_LINKX_LINGER");
	assert_int_equal(read_with("LINGER", "7"), -FI_EINVAL);
	assert_string_equal(logged.text, "");
}

static void lx_settings_read__keeps_the_key_and_never_logs_it(void **state)
{
	char key[LX_MAX_AUTH_KEY + 2] = "";

	assert_int_equal(read_with("AUTH_KEY", " 'Open Sesame;'\n"), 0);
	assert_int_equal(settings.auth_key_size, 12);
	assert_memory_equal(settings.auth_key, "Open Sesame;", 12);
	memset(key, 'z', LX_MAX_AUTH_KEY);
	assert_int_equal(read_with("AUTH_KEY", key), 0);
	key[LX_MAX_AUTH_KEY] = 'z';
	assert_int_equal(read_with("AUTH_KEY", key), -FI_EINVAL);
	assert_contains(logged.text, "FI_LINKX_AUTH_KEY");
	assert_null(strstr(logged.text, "zz"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_settings_define__warns_of_mistyped_names),
		cmocka_unit_test(lx_settings_read__defaults),
		cmocka_unit_test(lx_settings_read__limits_as_people_type_them),
		cmocka_unit_test(lx_settings_read__switches),
		cmocka_unit_test(lx_settings_read__refuses_by_name),
		cmocka_unit_test(lx_settings_read__complains_once),
		cmocka_unit_test(
			lx_settings_read__keeps_the_key_and_never_logs_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
