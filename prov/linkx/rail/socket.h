/* What the tcp rails need of plain sockets, because libfabric hides it. */
#ifndef LX_SOCKET_H
#define LX_SOCKET_H

#include "linkx/core/net.h"

/* Knocks, as struct lx_rail_ops has them, are watched by an epoll set. */
int lx_knock_start(int epoll, struct lx_lane *lane,
		   const struct lx_netaddr *source,
		   const struct lx_netaddr *addr, void **handle);
void lx_knock_end(int epoll, void *handle);
void lx_knocks_poll(int epoll);

/*
 * Finds the socket that listens at addr, and keeps it from outliving an exec
 * and its callers from blocking us. Returns the descriptor, or -1.
 */
int lx_listener_harden(const struct lx_netaddr *addr);
/* Ends all the connections that were accepted at addr. */
void lx_listener_shut(const struct lx_netaddr *addr);
/* Ends its connections that have yet to say anything: knocks, mostly. */
void lx_listener_shut_silent(const struct lx_netaddr *addr);

/*
 * Whether what is sent to the interface's address arrives there, though another
 * interface is on its subnet.
 */
bool lx_interface_keeps_its_own(const char *iface, uint8_t family);
/* Has a connection use only that interface, whatever the routes say. */
void lx_connection_confine(const struct lx_netaddr *own,
			   const struct lx_netaddr *remote, const char *iface);

/*
 * Whether the process is about to run out of descriptors. fd is any open one.
 */
bool lx_descriptors_are_scarce(int fd);

#endif
