/* fi_linkx serve: exposes memory, and leaves the rest to the provider. */
#include <err.h>
#include <signal.h>
#include <string.h>

#include "session.h"
#include "tool.h"

static void announce(const struct options *options)
{
	json_t *ready = json_pack(
		"{si}", "port", (int) whole_number(options->port, UINT16_MAX));

	if (options->json)
		print_json(ready);
	else
		printf("serving on port %s\n", options->port);
	fflush(stdout);
	json_decref(ready);
}

static void serve_until_signal(const struct options *options)
{
	sigset_t signals;
	int caught;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	announce(options);
	sigwait(&signals, &caught);
}

static enum status serve(struct session *session, char *link,
			 const struct options *options)
{
	uint64_t length = strlen(link);
	const struct iovec regions[REGIONS] = {
		[REGION_LENGTH] = { &length, sizeof(length) },
		[REGION_LINK] = { link, length },
		[REGION_BULK] = { session->bulk, BULK_SIZE },
	};
	struct fid_mr *mrs[REGIONS];
	size_t count = 0;
	int ret = 0;

	/* Untouched pages are all one page, which would flatter the speed. */
	memset(session->bulk, 1, BULK_SIZE);
	while (count < REGIONS &&
	       !(ret = fi_mr_regv(session->domain, &regions[count], 1,
				  FI_REMOTE_READ, 0, count, 0, &mrs[count],
				  NULL)))
		count++;
	if (ret)
		warnx("cannot register memory: %s", fi_strerror(-ret));
	else
		serve_until_signal(options);
	while (count)
		fi_close(&mrs[--count]->fid);
	return ret ? STATUS_FAILED : STATUS_OK;
}

enum status run_serve(const struct options *options)
{
	json_t *links = describe_links();
	enum status status = STATUS_FAILED;
	struct session session;
	char *link;

	if (!links)
		return STATUS_FAILED;
	link = json_dumps(json_array_get(links, 0), JSON_COMPACT);
	if (session_listen(&session, options->port))
		status = serve(&session, link, options);
	session_close(&session);
	free(link);
	json_decref(links);
	return status;
}
