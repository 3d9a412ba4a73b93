/* The names of endpoints and of rails, and their forms for users. */
#ifndef LX_ADDRESS_H
#define LX_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/util.h"

#define LX_ADDRESS_VERSION 1
#define LX_ADDRESS_SIZE 64
#define LX_MAX_CONTACTS 6
/* Room for the text of any lx_netaddr or subnet. */
#define LX_NETADDR_TEXT 56

/* An IP address with its subnet and port. It travels as it is. */
struct lx_netaddr {
	uint8_t family; /* 4, 6, or 0 for none */
	uint8_t prefix; /* bits of the subnet; 0 where unknown */
	uint16_t port;	/* host order */
	uint8_t ip[16]; /* network order, padded with zeros */
};

/* A life of 0 is the sockaddr form: whoever listens at the one contact. */
struct lx_address {
	uint64_t life;
	uint64_t host; /* the kernel and network namespace */
	unsigned int count;
	struct lx_netaddr contacts[LX_MAX_CONTACTS];
};

/* Returns -FI_EINVAL unless the family is AF_INET or AF_INET6. */
int lx_netaddr_from_sockaddr(struct lx_netaddr *addr, const void *sockaddr);
socklen_t lx_netaddr_to_sockaddr(const struct lx_netaddr *addr,
				 struct sockaddr_storage *sockaddr);
bool lx_netaddr_same_ip(const struct lx_netaddr *a, const struct lx_netaddr *b);
/* Whether addr lies in the subnet of net. */
bool lx_netaddr_within(const struct lx_netaddr *net,
		       const struct lx_netaddr *addr);
bool lx_netaddr_is_loopback(const struct lx_netaddr *addr);
/* "10.0.0.1:4711" or "[fd00::1]:4711". Returns text. */
char *lx_netaddr_text(const struct lx_netaddr *addr,
		      char text[LX_NETADDR_TEXT]);
/* "10.0.0.0/24". Returns text. */
char *lx_subnet_text(const struct lx_netaddr *addr, char text[LX_NETADDR_TEXT]);

/*
 * The native form, little-endian:
 *
 *	0  "LX"   2  version   3  count   4  life   12  host
 *	20 contacts: family (1), port (2), ip (4 or 16); then zeros
 *
 * Contacts that do not fit are left out.
 */
void lx_address_encode(const struct lx_address *address,
		       uint8_t raw[LX_ADDRESS_SIZE]);
/*
 * Reads the native form, a sockaddr_in or a sockaddr_in6, told apart by their
 * first two bytes, and reads no further than that form goes. Returns its size,
 * or -FI_EINVAL with *why set to a static string.
 */
int lx_address_decode(struct lx_address *address, const void *raw,
		      const char **why);

#endif
