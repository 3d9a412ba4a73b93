#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "linkx/api/object.h"
#include "linkx/api/stats.h"

/* With the last peer's lines, the answer still fits a socket's buffer. */
#define ANSWER_BUDGET (128 * KIB)
#define BACKLOG 4
#define DEAF_TIME (500 * MSEC)

static bool listen_unseen(struct lx_inspector *inspector)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	uint64_t unique;

	randombytes_buf(&unique, sizeof(unique));
	snprintf(name.sun_path, sizeof(name.sun_path),
		 LX_INSPECT_PREFIX "%" PRIx64, unique);
	/* The file takes its mode from the socket. */
	if (fchmod(inspector->listener, S_IRUSR | S_IWUSR) ||
	    bind(inspector->listener, (struct sockaddr *) &name, sizeof(name)))
		return false;
	inspector->file = open(name.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	unlink(name.sun_path);
	return inspector->file >= 0 && !listen(inspector->listener, BACKLOG);
}

void lx_inspector_open(struct lx_inspector *inspector)
{
	inspector->file = -1;
	inspector->listener =
		socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (inspector->listener >= 0 && listen_unseen(inspector))
		return;
	LX_WARN("fi_linkx stat cannot reach this process: %s\n",
		fi_strerror(errno));
	lx_inspector_close(inspector);
}

void lx_inspector_close(struct lx_inspector *inspector)
{
	if (inspector->listener >= 0)
		close(inspector->listener);
	if (inspector->file >= 0)
		close(inspector->file);
	inspector->listener = inspector->file = -1;
}

struct pollfd lx_inspector_watch(const struct lx_inspector *inspector,
				 uint64_t *until)
{
	if (!inspector->deaf_until || inspector->deaf_until <= clock_now())
		return (struct pollfd){ inspector->listener, POLLIN, 0 };
	*until = MIN(*until, inspector->deaf_until);
	return (struct pollfd){ .fd = -1 };
}

static void send_dump(int reader, struct lx_domain *domain)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	struct lx_ep *ep;

	if (!out)
		return;
	lx_lock(domain);
	LIST_FOREACH(ep, &domain->helper.eps, helper_link)
		lx_dump(&ep->core, out, ANSWER_BUDGET);
	lx_unlock(domain);
	if (!fclose(out))
		send(reader, text, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(text);
}

void lx_inspector_answer(struct lx_inspector *inspector,
			 struct lx_domain *domain)
{
	int reader = accept4(inspector->listener, NULL, NULL, SOCK_CLOEXEC);

	/* With no descriptor to spare, the request would wake us endlessly. */
	if (reader < 0) {
		inspector->deaf_until = clock_now() + DEAF_TIME;
		return;
	}
	send_dump(reader, domain);
	close(reader);
}
