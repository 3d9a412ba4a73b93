/* fi_linkx stat: asks each domain of a process for its dump. */
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "linkx/api/inspect.h"
#include "tool.h"

struct reader {
	json_t *process, *endpoint, *peer;
	bool whole; /* no endpoint's lines have begun and not ended */
};

/* The letter that ps shows, or 0 where there is no such process. */
static char state_of(int pid)
{
	char text[256] = "", *name_end;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	if (!file)
		return 0;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	name_end = strrchr(text, ')');
	return name_end && name_end[2] != 'Z' ? name_end[2] : 0;
}

static json_t *parse_fields(char *rest)
{
	json_t *fields = json_object(), *value;
	json_error_t error;
	const char *key;

	while ((key = strsep(&rest, "=")) && rest &&
	       (value = json_loads(rest,
				   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK,
				   &error))) {
		json_object_set_new(fields, key + (*key == ' '), value);
		rest += error.position;
	}
	return fields;
}

static json_t *merge(json_t *into, json_t *more)
{
	json_object_update(into, more);
	json_decref(more);
	return into;
}

static void begin_endpoint(struct reader *reader, json_t *fields)
{
	/* The dump's count of peers gives its name to the list of them. */
	json_object_set(fields, "live_peers", json_object_get(fields, "peers"));
	reader->endpoint = merge(fields, json_pack("{s[] s[] s[]}", "rails",
						   "operations", "peers"));
	reader->peer = NULL;
	reader->whole = false;
	append_at(reader->process, "endpoints", fields);
}

static void take_line(struct reader *reader, char *line)
{
	const char *kind = strsep(&line, " ");
	json_t *fields = parse_fields(line);
	char list[32];

	snprintf(list, sizeof(list), "%ss", kind);
	if (!strcmp(kind, "endpoint")) {
		begin_endpoint(reader, fields);
	} else if (!strcmp(kind, "end")) {
		merge(reader->endpoint, fields);
		reader->whole = true;
	} else if (!strcmp(kind, "peer") && reader->endpoint) {
		reader->peer =
			merge(fields, json_pack("{s[] s[] s[]}", "lanes",
						"messages", "operations"));
		append_at(reader->endpoint, list, fields);
	} else {
		append_at(reader->peer ?: reader->endpoint, list, fields);
	}
}

static FILE *connect_to(const char *path, uint64_t timeout)
{
	struct timeval wait = { timeout / SEC, timeout % SEC / USEC };
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int sock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return NULL;
	snprintf(name.sun_path, sizeof(name.sun_path), "%s", path);
	if (!setsockopt(sock, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait)) &&
	    !setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait)) &&
	    !connect(sock, (struct sockaddr *) &name, sizeof(name)))
		return fdopen(sock, "r");
	close(sock);
	return NULL;
}

/* Returns 0 or an errno. */
static int ask(const char *path, uint64_t timeout, json_t *process)
{
	struct reader reader = { .process = process, .whole = true };
	FILE *answer = connect_to(path, timeout);
	char *line = NULL;
	size_t size;
	int error;

	if (!answer)
		return errno;
	while (getline(&line, &size, answer) > 0)
		take_line(&reader, line);
	error = ferror(answer) ? errno : 0;
	if (!error && !reader.whole)
		warnx("the answer was too long, and its end is missing");
	free(line);
	fclose(answer);
	return error;
}

/* Returns 0, or an errno: ENOENT if the process has no domain. */
static int ask_domains(int pid, uint64_t timeout, json_t *process)
{
	char pattern[32], target[sizeof(LX_INSPECT_PREFIX) - 1];
	bool found = false;
	int error = 0;
	glob_t fds;

	snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", pid);
	if (glob(pattern, GLOB_ERR, NULL, &fds) == GLOB_ABORTED)
		error = errno;
	for (size_t i = 0; i < fds.gl_pathc; i++) {
		ssize_t len = readlink(fds.gl_pathv[i], target, sizeof(target));

		if (len < 0 && errno == EACCES)
			error = EACCES;
		if (len != sizeof(target) ||
		    memcmp(target, LX_INSPECT_PREFIX, len))
			continue;
		found = true;
		error = ask(fds.gl_pathv[i], timeout, process) ?: error;
	}
	globfree(&fds);
	return found || error ? error : ENOENT;
}

static void explain(int pid, int error)
{
	if (error == ENOENT)
		warnx("process %d has no linkx domain open", pid);
	else if (error == EACCES)
		warnx("process %d belongs to another user", pid);
	else if (error == EAGAIN)
		warnx("process %d does not answer: it has no endpoint enabled, is frozen, or is stuck inside a call to linkx",
		      pid);
	else
		warnx("cannot ask process %d: %s", pid, strerror(error));
}

/* Says why if it returns NULL. */
static json_t *inspect(int pid, uint64_t timeout)
{
	char state = state_of(pid);
	json_t *process;
	int error;

	if (!state) {
		warnx("there is no process %d", pid);
		return NULL;
	}
	if (state == 'T' || state == 't') {
		warnx("process %d is stopped%s, and cannot answer until it continues",
		      pid, state == 't' ? " in a debugger" : "");
		return NULL;
	}
	process = json_pack("{si sI s[]}", "pid", pid, "time_ns",
			    (json_int_t) clock_now(), "endpoints");
	error = ask_domains(pid, timeout, process);
	/* A domain that is silent must not hide the others. */
	if (error)
		explain(pid, error);
	if (!error || count_at(process, "endpoints"))
		return process;
	json_decref(process);
	return NULL;
}

static long long traffic_of(const json_t *rail)
{
	return number_at(rail, "sent_bytes") +
	       number_at(rail, "received_bytes") +
	       number_at(rail, "pulled_bytes");
}

static void add_rates(json_t *process, const json_t *earlier)
{
	double time =
		number_at(process, "time_ns") - number_at(earlier, "time_ns");
	json_t *endpoint, *rail;

	FOR_EACH(endpoint, process, "endpoints") {
		const json_t *old = json_array_get(
			json_object_get(earlier, "endpoints"), endpoint_index);

		if (strcmp(text_at(old, "name"), text_at(endpoint, "name")))
			continue;
		FOR_EACH(rail, endpoint, "rails") {
			double bytes = traffic_of(rail) -
				       traffic_of(json_array_get(
					       json_object_get(old, "rails"),
					       rail_index));

			json_object_set_new(rail, "bytes_per_second",
					    json_integer(bytes * SEC / time));
		}
	}
}

static void show(const json_t *process, const struct options *options)
{
	if (options->watch && !options->json && isatty(STDOUT_FILENO))
		fputs("\033[H\033[J", stdout);
	(options->json ? print_json : print_stat)(process);
	fflush(stdout);
}

/* Goes on through a stop of the process, until that ends. */
static void watch(int pid, const struct options *options, json_t **last)
{
	struct timespec pause = timespec_of(options->time ?: SEC);
	json_t *process;

	while (!ferror(stdout) && !nanosleep(&pause, NULL) && state_of(pid)) {
		process = inspect(pid, options->timeout);
		if (!process)
			continue;
		add_rates(process, *last);
		show(process, options);
		json_decref(*last);
		*last = process;
	}
}

enum status run_stat(const struct options *options)
{
	int pid = whole_number(options->operand, INT_MAX);
	json_t *process;

	if (!pid)
		errx(STATUS_USAGE, "'%s' is not a process id",
		     options->operand);
	process = inspect(pid, options->timeout);
	if (!process)
		return STATUS_FAILED;
	show(process, options);
	if (options->watch)
		watch(pid, options, &process);
	json_decref(process);
	return STATUS_OK;
}
