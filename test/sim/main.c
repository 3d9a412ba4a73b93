/* Runs the protocol core under seeded faults. README.md has the details. */
#include <getopt.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "sim/chaos.h"
#include "sim/scenario.h"

static const char usage[] =
	"usage: sim [OPTION]...\n"
	"  --seed N             the first seed (1)\n"
	"  --count N            how many seeds (1)\n"
	"  --endpoints N        endpoints in each run (2 to 5)\n"
	"  --actions N          operations and faults in each run\n"
	"  --sweep              run each seed once for each allocation, failing it\n"
	"  --fail-allocation N  fail only that one\n"
	"  --scenario NAME      run a scenario instead, or all of them\n"
	"  --trace              print everything that happens\n";

static struct {
	uint64_t seed, count;
	bool sweep;
	const char *scenario;
	struct chaos_options chaos;
} options = { .seed = 1, .count = 1 };

static uint64_t runs, steps;

static bool take_option(int option)
{
	char *end = NULL;
	uint64_t number =
		optarg && option != 'S' ? strtoull(optarg, &end, 10) : 0;

	if (option == 's')
		options.seed = number;
	else if (option == 'c')
		options.count = number;
	else if (option == 'e')
		options.chaos.endpoints = number;
	else if (option == 'a')
		options.chaos.actions = number;
	else if (option == 'f')
		options.chaos.doomed_allocation = number;
	else if (option == 'S')
		options.scenario = optarg;
	options.sweep |= option == 'w';
	sim_tracing |= option == 't';
	return option != '?' && (!end || (end != optarg && !*end));
}

static bool parse(int argc, char **argv)
{
	static const struct option names[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'c' },
		{ "endpoints", required_argument, NULL, 'e' },
		{ "actions", required_argument, NULL, 'a' },
		{ "sweep", no_argument, NULL, 'w' },
		{ "fail-allocation", required_argument, NULL, 'f' },
		{ "scenario", required_argument, NULL, 'S' },
		{ "trace", no_argument, NULL, 't' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", names, NULL)) != -1) {
		if (!take_option(option))
			return false;
	}
	return optind == argc && options.chaos.endpoints <= MAX_NODES;
}

static uint64_t run(uint64_t seed, const struct chaos_options *chaos)
{
	uint64_t allocations;

	sim_name_run("--seed %" PRIu64 " --endpoints %zu --actions %zu"
		     " --fail-allocation %" PRIu64,
		     seed, chaos->endpoints, chaos->actions,
		     chaos->doomed_allocation);
	allocations = chaos_run(seed, chaos);
	runs++;
	steps += sim.steps;
	return allocations;
}

static void run_seed(uint64_t seed)
{
	struct chaos_options chaos = options.chaos;
	uint64_t allocations = run(seed, &chaos);

	for (uint64_t i = 1; options.sweep && i <= allocations; i++) {
		chaos.doomed_allocation = i;
		run(seed, &chaos);
	}
}

int main(int argc, char **argv)
{
	if (!parse(argc, argv)) {
		fputs(usage, stderr);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	sim_catch_signals();
	/* Giving memory back between runs would double their cost. */
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
	mallopt(M_TRIM_THRESHOLD, 1024 * MIB);
	if (options.scenario)
		return scenarios_run(options.scenario) ? 0 : 2;
	for (uint64_t i = 0; i < options.count; i++)
		run_seed(options.seed + i);
	printf("%" PRIu64 " runs, %" PRIu64 " steps, no violation\n", runs,
	       steps);
	return 0;
}
