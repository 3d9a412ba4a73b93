#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "linkx/rail/socket.h"

#define KEEPALIVE_SECONDS 1
#define KEEPALIVE_PROBES 2
#define REQUEST_WAIT_MICROSECONDS 1000
#define SPARE_DESCRIPTORS 64

struct knock {
	int fd;
	struct lx_lane *lane;
};

static int set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/* Keepalives go on asking the kernel, and fill no queue of a stopped peer. */
static int dial(int fd, const struct lx_netaddr *source,
		const struct lx_netaddr *addr)
{
	struct sockaddr_storage from, to;
	socklen_t size = lx_netaddr_to_sockaddr(source, &from);

	lx_netaddr_to_sockaddr(addr, &to);
	if (set_int(fd, SOL_SOCKET, SO_KEEPALIVE, 1) ||
	    set_int(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS) ||
	    set_int(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS) ||
	    set_int(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES) ||
	    set_int(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1) ||
	    bind(fd, (struct sockaddr *) &from, size))
		return -1;
	if (connect(fd, (struct sockaddr *) &to, size) && errno != EINPROGRESS)
		return -1;
	return 0;
}

int lx_knock_start(int epoll, struct lx_lane *lane,
		   const struct lx_netaddr *source,
		   const struct lx_netaddr *addr, void **handle)
{
	struct knock *knock = malloc(sizeof(*knock));
	struct epoll_event event = { EPOLLOUT | EPOLLRDHUP, { .ptr = knock } };
	int err;

	if (!knock)
		return -FI_ENOMEM;
	knock->lane = lane;
	knock->fd = socket(addr->family == 4 ? AF_INET : AF_INET6,
			   SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (knock->fd >= 0 && !dial(knock->fd, source, addr) &&
	    !epoll_ctl(epoll, EPOLL_CTL_ADD, knock->fd, &event)) {
		*handle = knock;
		return 0;
	}
	err = errno;
	if (knock->fd >= 0)
		close(knock->fd);
	free(knock);
	return -err;
}

void lx_knock_end(int epoll, void *handle)
{
	struct knock *knock = handle;

	/* A forked child's copy would keep it in the set. */
	epoll_ctl(epoll, EPOLL_CTL_DEL, knock->fd, NULL);
	close(knock->fd);
	free(knock);
}

void lx_knocks_poll(int epoll)
{
	struct epoll_event event;

	/* One at a time, since an answer may end other knocks. */
	while (epoll_wait(epoll, &event, 1, 0) == 1) {
		struct knock *knock = event.data.ptr;
		socklen_t size = sizeof(int);
		int err = 0;

		if (event.events != EPOLLOUT) {
			getsockopt(knock->fd, SOL_SOCKET, SO_ERROR, &err,
				   &size);
			lx_lane_knocked(knock->lane, err ?: FI_ECONNRESET);
			continue;
		}
		event.events = EPOLLRDHUP;
		epoll_ctl(epoll, EPOLL_CTL_MOD, knock->fd, &event);
		lx_lane_knocked(knock->lane, 0);
	}
}

static bool listens_at(int fd, const struct lx_netaddr *addr)
{
	struct sockaddr_storage name;
	socklen_t size = sizeof(name), int_size = sizeof(int);
	struct lx_netaddr found;
	int listening;

	return !getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening,
			   &int_size) &&
	       listening &&
	       !getsockname(fd, (struct sockaddr *) &name, &size) &&
	       !lx_netaddr_from_sockaddr(&found, &name) &&
	       found.port == addr->port && lx_netaddr_same_ip(&found, addr);
}

/*
 * The provider reads a connection request with a blocking call, on a socket
 * that inherits the listener's time limit.
 */
int lx_listener_harden(const struct lx_netaddr *addr)
{
	struct timeval wait = { .tv_usec = REQUEST_WAIT_MICROSECONDS };

	for (int fd = 0, limit = getdtablesize(); fd < limit; fd++) {
		if (!listens_at(fd, addr))
			continue;
		fcntl(fd, F_SETFD, FD_CLOEXEC);
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
		return fd;
	}
	return -1;
}

bool lx_descriptors_are_scarce(int fd)
{
	int limit = getdtablesize(), spare = MIN(SPARE_DESCRIPTORS, limit / 8);
	/* The lowest free number is taken first, so the top ones go last. */
	int lowest = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (lowest >= 0)
		close(lowest);
	return lowest < 0 || lowest >= limit - spare;
}
