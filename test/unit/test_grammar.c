#include <stdlib.h>

#include <rdma/fi_errno.h>

#include "linkx/topo/grammar.h"
#include "unit/describe.h"

static struct lx_recipe *recipes;
static struct lx_problem problem;

static int parse(const char *text)
{
	free(recipes);
	return lx_recipes_parse(text, &recipes, &problem);
}

static void lx_recipes_parse__as_people_type_it(void **state)
{
	static const char *const cases[][2] = {
		{ "shm+tcp:eth0,eth1", "shm+tcp:eth0,eth1" },
		{ " \"SHM + Tcp : eth0 , eth1,\" \n", "shm+tcp:eth0,eth1" },
		{ "tcp:'eth0,eth1',+shm+|", "tcp:eth0,eth1+shm" },
		{ "TCP ; OFI_RXM:eth0;", "tcp;ofi_rxm:eth0" },
		{ "verbs:mlx5_0:1", "verbs;ofi_rxm:mlx5_0:1" },
		{ "tcp:! eth0,fd00::/8", "tcp:^eth0,fd00::/8" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(cases[i][0]), 1);
		assert_string_equal(recipes->name, cases[i][1]);
	}
}

static void lx_recipes_parse__bars_separate_links(void **state)
{
	assert_int_equal(parse("shm+tcp:a | shm+tcp:b"), 2);
	assert_string_equal(recipes[0].name, "shm+tcp:a");
	assert_string_equal(recipes[1].name, "shm+tcp:b");
}

static void lx_recipes_parse__tells_selectors_apart(void **state)
{
	static const enum lx_selector_type types[] = {
		LX_SELECT_NAME,	  LX_SELECT_PATTERN, LX_SELECT_ADDRESS,
		LX_SELECT_SUBNET, LX_SELECT_NAME,    LX_SELECT_ALL,
	};
	const struct lx_netaddr subnet = netaddr("fd00::", 8, 0);

	assert_int_equal(parse("tcp:a.5,e[01],10.0.0.1,fd00::/8+verbs:^b"), 1);
	assert_int_equal(recipes->count, ARRAY_SIZE(types));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		const struct lx_selector *selector = &recipes->selectors[i];

		assert_int_equal(selector->type, types[i]);
		assert_int_equal(selector->excludes, i == 4);
		assert_int_equal(selector->kind,
				 i < 4 ? LX_RAIL_TCP : LX_RAIL_VERBS);
	}
	assert_memory_equal(&recipes->selectors[3].net, &subnet,
			    sizeof(subnet));
}

static void lx_recipes_parse__names_what_is_malformed(void **state)
{
	static const char *const cases[][2] = {
		{ "shm+cxi:cxi0", "'cxi' is not a provider" },
		{ "shm,tcp", "'shm,tcp' is not a provider" },
		{ "shm++tcp", "'' is not a provider" },
		{ "shm||tcp", "'' is not a provider" },
		{ "shm+tcp:", "after 'shm+tcp' stands where an interface" },
		{ "tcp:a,,b", "after 'tcp:a' stands where an interface" },
		{ "tcp:eth0 eth1", "'eth0 eth1' after 'tcp' is not" },
		{ "shm:eth0", "shm takes no interfaces" },
		{ "tcp:10.0.0.0/33", "'10.0.0.0/33' after 'tcp' is not a sub" },
		{ "tcp:10.0/8", "is not a subnet" },
		{ "tcp:10.0.0.0/", "is not a subnet" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(cases[i][0]), -FI_EINVAL);
		assert_contains(problem.text, cases[i][1]);
		assert_null(recipes);
	}
}

static void lx_recipes_parse__states_its_limits(void **state)
{
	static const char *const cases[][2] = {
		{ "x", "too long for an interface" },
		{ ",x", "more than 64 parts" },
		{ ",interface", "longer than 511 characters" },
		{ "|shm", "more than 32 links" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[2048], *end = stpcpy(text, "tcp:x");

		for (int repeat = 0; repeat < 100; repeat++)
			end = stpcpy(end, cases[i][0]);
		assert_int_equal(parse(text), -FI_EINVAL);
		assert_contains(problem.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_recipes_parse__as_people_type_it),
		cmocka_unit_test(lx_recipes_parse__bars_separate_links),
		cmocka_unit_test(lx_recipes_parse__tells_selectors_apart),
		cmocka_unit_test(lx_recipes_parse__names_what_is_malformed),
		cmocka_unit_test(lx_recipes_parse__states_its_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
