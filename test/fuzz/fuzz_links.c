/* A link's name must give the same link again, and a refusal a reason. */
#include "fuzz/fuzz.h"
#include "linkx/topo/choose.h"

static struct lx_iface ifaces[] = {
	{ .name = "lo",
	  .up = true,
	  .loopback = true,
	  .count = 1,
	  .addrs = { { 4, 8, 0, { 127, 0, 0, 1 } } } },
	{ .name = "eth0",
	  .up = true,
	  .rdma = { .device = "mlx5_0", .number = 1, .active = true },
	  .count = 2,
	  .addrs = { { 4, 24, 0, { 10, 0, 0, 1 } }, { 6, 64, 0, { 0xfd } } } },
	{ .name = "eth1" },
};

static const struct lx_host host = {
	.has_provider = { true, true, true, true, true },
	.count = ARRAY_SIZE(ifaces),
	.ifaces = ifaces,
};

static void check_recipe(const struct lx_recipe *recipe)
{
	struct lx_problem problem = { "" };
	struct lx_recipe *again;
	struct lx_link link;

	assert(lx_recipes_parse(recipe->name, &again, &problem) == 1);
	assert(!strcmp(again->name, recipe->name));
	assert(again->count == recipe->count);
	free(again);
	if (lx_link_choose(&link, recipe, &host, &problem))
		assert(*problem.text);
	else
		assert(link.count > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *) data, size);
	struct lx_problem problem = { "" };
	struct lx_recipe *recipes;
	int count = lx_recipes_parse(text, &recipes, &problem);

	assert(count > 0 || (*problem.text && !strchr(problem.text, '\n')));
	for (int i = 0; i < count; i++)
		check_recipe(&recipes[i]);
	free(recipes);
	free(text);
	return 0;
}
