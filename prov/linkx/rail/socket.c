#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "linkx/rail/socket.h"

#define KEEPALIVE_SECONDS 1
#define IDLE_KEEPALIVE_SECONDS 60
#define KEEPALIVE_PROBES 2
#define REQUEST_WAIT_MICROSECONDS 1000
#define SPARE_DESCRIPTORS 64
#define SILENCE_MILLISECONDS 100

struct knock {
	int fd;
	struct lx_lane *lane;
};

static int set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int get_int(int fd, int name)
{
	socklen_t size = sizeof(int);
	int value = 0;

	getsockopt(fd, SOL_SOCKET, name, &value, &size);
	return value;
}

static int keep_alive(int fd, int seconds)
{
	return set_int(fd, SOL_SOCKET, SO_KEEPALIVE, 1) ||
	       set_int(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds) ||
	       set_int(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds) ||
	       set_int(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

/*
 * The provider loses track of a silent connection that ends in good order, and
 * never closes it. One that is reset, it closes.
 */
static int reset_on_close(int fd)
{
	return setsockopt(fd, SOL_SOCKET, SO_LINGER,
			  &(struct linger){ .l_onoff = 1 },
			  sizeof(struct linger));
}

static void reset_now(int fd)
{
	if (connect(fd, &(struct sockaddr){ .sa_family = AF_UNSPEC },
		    sizeof(struct sockaddr)))
		shutdown(fd, SHUT_RDWR);
}

/* Keepalives go on asking the kernel, and fill no queue of a stopped peer. */
static int dial(int fd, const struct lx_netaddr *source,
		const struct lx_netaddr *addr)
{
	struct sockaddr_storage from, to;
	socklen_t size = lx_netaddr_to_sockaddr(source, &from);

	lx_netaddr_to_sockaddr(addr, &to);
	if (keep_alive(fd, KEEPALIVE_SECONDS) || reset_on_close(fd) ||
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

		if (event.events != EPOLLOUT) {
			lx_lane_knocked(knock->lane,
					get_int(knock->fd, SO_ERROR) ?:
						FI_ECONNRESET);
			continue;
		}
		event.events = EPOLLRDHUP;
		epoll_ctl(epoll, EPOLL_CTL_MOD, knock->fd, &event);
		lx_lane_knocked(knock->lane, 0);
	}
}

static bool is_name_of(const struct sockaddr_storage *name,
		       const struct lx_netaddr *addr)
{
	struct lx_netaddr found;

	return !lx_netaddr_from_sockaddr(&found, name) &&
	       found.port == addr->port && lx_netaddr_same_ip(&found, addr);
}

/* Whether fd is a TCP socket with that local address. */
static bool is_bound_to(int fd, const struct lx_netaddr *addr)
{
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);

	return get_int(fd, SO_PROTOCOL) == IPPROTO_TCP &&
	       !getsockname(fd, (struct sockaddr *) &name, &size) &&
	       is_name_of(&name, addr);
}

/* The next socket at addr among the process's descriptors, or -1. */
static int next_socket(DIR *descriptors, const struct lx_netaddr *addr)
{
	const struct dirent *entry;

	while (descriptors && (entry = readdir(descriptors))) {
		int fd = strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && is_bound_to(fd, addr))
			return fd;
	}
	return -1;
}

/*
 * Accepted sockets inherit these options. The provider reads a connection
 * request with a blocking call, and keeps a silent connection for ever.
 */
int lx_listener_harden(const struct lx_netaddr *addr)
{
	struct timeval wait = { .tv_usec = REQUEST_WAIT_MICROSECONDS };
	DIR *descriptors = opendir("/proc/self/fd");
	int fd;

	while ((fd = next_socket(descriptors, addr)) >= 0 &&
	       !get_int(fd, SO_ACCEPTCONN))
		;
	if (descriptors)
		closedir(descriptors);
	if (fd >= 0) {
		fcntl(fd, F_SETFD, FD_CLOEXEC);
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
		keep_alive(fd, IDLE_KEEPALIVE_SECONDS);
	}
	return fd;
}

void lx_listener_shut(const struct lx_netaddr *addr)
{
	DIR *descriptors = opendir("/proc/self/fd");

	for (int fd; (fd = next_socket(descriptors, addr)) >= 0;)
		reset_now(fd);
	if (descriptors)
		closedir(descriptors);
}

static bool has_never_spoken(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) &&
	       !info.tcpi_bytes_received &&
	       info.tcpi_last_data_recv >= SILENCE_MILLISECONDS;
}

void lx_listener_shut_silent(const struct lx_netaddr *addr)
{
	/* Listing the descriptors would take one, and nearly all are open. */
	for (int fd = 0, limit = getdtablesize(); fd < limit; fd++) {
		if (has_never_spoken(fd) && is_bound_to(fd, addr) &&
		    !get_int(fd, SO_ACCEPTCONN))
			reset_now(fd);
	}
}

static int read_ipv4_setting(const char *iface, const char *name)
{
	char path[128], digit = '0';
	int fd;

	snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/%s/%s", iface,
		 name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	if (read(fd, &digit, 1) != 1)
		digit = '0';
	close(fd);
	return digit - '0';
}

static int ipv4_setting(const char *iface, const char *name)
{
	return MAX(read_ipv4_setting("all", name),
		   read_ipv4_setting(iface, name));
}

/* By default ARP lets any port speak for any of the host's addresses. */
bool lx_interface_keeps_its_own(const char *iface, uint8_t family)
{
	int ignore = ipv4_setting(iface, "arp_ignore");

	return family == 6 || ((ignore == 1 || ignore == 2) &&
			       ipv4_setting(iface, "arp_announce") == 2);
}

static bool is_connected_to(int fd, const struct lx_netaddr *addr)
{
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);

	return !getpeername(fd, (struct sockaddr *) &name, &size) &&
	       is_name_of(&name, addr);
}

void lx_connection_confine(const struct lx_netaddr *own,
			   const struct lx_netaddr *remote, const char *iface)
{
	DIR *descriptors = opendir("/proc/self/fd");
	int fd;

	while ((fd = next_socket(descriptors, own)) >= 0 &&
	       !is_connected_to(fd, remote))
		;
	if (fd >= 0)
		setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, iface,
			   strlen(iface));
	if (descriptors)
		closedir(descriptors);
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
