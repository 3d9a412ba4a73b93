/* fi_linkx: reads the command line, and runs the command. */
#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>

#include "linkx/core/limits.h"
#include "linkx/topo/value.h"
#include "tool.h"

#define DEFAULT_PORT "7471"
#define LONGEST_TIME (86400 * SEC)

static const char help[] =
	"usage: fi_linkx COMMAND [OPTION]...\n"
	"\n"
	"  rails       show this host's rails, and why others are left out\n"
	"  serve       answer route and bench from other hosts\n"
	"  route HOST  test each lane to HOST, and name what is wrong\n"
	"  bench HOST  measure each lane to HOST alone, and all together\n"
	"  stat PID    show a process's traffic, health and queues\n"
	"\n"
	"  -j, --json          print JSON\n"
	"  -p, --port PORT     the port of serve (" DEFAULT_PORT ")\n"
	"  -t, --time TIME     how long to measure, or how often to watch\n"
	"  -T, --timeout TIME  how long to wait for an answer (2s)\n"
	"  -w, --watch         repeat stat until the process ends\n"
	"  -h, --help          print this\n"
	"  -V, --version       print the versions\n"
	"\n"
	"Exit status: 0 all is well, 1 a problem was found, 2 wrong usage,\n"
	"3 the command could not run.\n";

static const struct command {
	const char *name;
	const char *operand;
	const char *options; /* beside --json */
	enum status (*run)(const struct options *options);
} commands[] = {
	{ "rails", NULL, "", run_rails },
	{ "serve", NULL, "p", run_serve },
	{ "route", "HOST", "ptT", run_route },
	{ "bench", "HOST", "ptT", run_bench },
	{ "stat", "PID", "tTw", run_stat },
};

static const struct option long_options[] = {
	{ "json", no_argument, NULL, 'j' },
	{ "port", required_argument, NULL, 'p' },
	{ "time", required_argument, NULL, 't' },
	{ "timeout", required_argument, NULL, 'T' },
	{ "watch", no_argument, NULL, 'w' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ NULL, 0, NULL, 0 },
};

static uint64_t parse_time(const char *option, char *text)
{
	uint64_t time = 0;
	const char *wrong;

	text = lx_trim(text, "");
	wrong = lx_parse_time(text, &time);
	if (!wrong && (time < MSEC || time > LONGEST_TIME))
		wrong = "is not between 1ms and 24h";
	if (wrong)
		errx(STATUS_USAGE, "%s: '%s' %s", option, text, wrong);
	return time;
}

static const char *parse_port(char *text)
{
	text = lx_trim(text, "");
	if (!whole_number(text, UINT16_MAX))
		errx(STATUS_USAGE, "--port: '%s' is not between 1 and 65535",
		     text);
	return text;
}

static void print_version(void)
{
	printf("fi_linkx %s, protocol %d, libfabric %u.%u\n", PACKAGE_VERSION,
	       LX_PROTOCOL_VERSION, FI_MAJOR(fi_version()),
	       FI_MINOR(fi_version()));
}

static void take_option(int letter, struct options *options)
{
	switch (letter) {
	case 'j':
		options->json = true;
		break;
	case 'p':
		options->port = parse_port(optarg);
		break;
	case 't':
		options->time = parse_time("--time", optarg);
		break;
	case 'T':
		options->timeout = parse_time("--timeout", optarg);
		break;
	case 'w':
		options->watch = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(STATUS_OK);
	case 'V':
		print_version();
		exit(STATUS_OK);
	default:
		errx(STATUS_USAGE, "--help lists the options");
	}
}

static const struct command *find_command(const char *name)
{
	if (!name) {
		fputs(help, stderr);
		exit(STATUS_USAGE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	}
	errx(STATUS_USAGE, "'%s' is not a command; --help lists them", name);
}

static void check_usage(const struct command *command, const bool *given,
			int operands)
{
	for (const struct option *option = long_options; option->name;
	     option++) {
		if (given[option->val] && option->val != 'j' &&
		    !strchr(command->options, option->val))
			errx(STATUS_USAGE, "%s has no --%s", command->name,
			     option->name);
	}
	if (operands != !!command->operand)
		errx(STATUS_USAGE, "%s takes %s%s", command->name,
		     command->operand ? "one " : "no operand",
		     command->operand ?: "");
}

int main(int argc, char **argv)
{
	struct options options = { .port = DEFAULT_PORT, .timeout = 2 * SEC };
	const struct command *command;
	bool given[UINT8_MAX] = { false };
	enum status status;
	int letter;

	while ((letter = getopt_long(argc, argv, "jp:t:T:whV", long_options,
				     NULL)) != -1) {
		take_option(letter, &options);
		given[letter] = true;
	}
	command = find_command(argv[optind]);
	check_usage(command, given, argc - optind - 1);
	options.operand = argv[optind + 1];
	json_set_alloc_funcs(allocate, free);
	/* The shell may be set up for another provider. */
	setenv("FI_PROVIDER", "linkx", 1);
	status = command->run(&options);
	if (fflush(stdout) || ferror(stdout))
		err(STATUS_FAILED, "cannot write the output");
	return status;
}
