#include "linkx/core/address.h"

#include <arpa/inet.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fi_errno.h>

#define MAGIC "LX"

enum {
	MAGIC_SIZE = 2,
	VERSION_AT = 2,
	COUNT_AT = 3,
	LIFE_AT = 4,
	HOST_AT = 12,
	CONTACTS_AT = 20,
	/* Within a contact. */
	PORT_AT = 1,
	IP_AT = 3,
};

/* 0 for a family that is neither, as a peer may send. */
static size_t ip_size(uint8_t family)
{
	if (family == 4)
		return sizeof(struct in_addr);
	return family == 6 ? sizeof(struct in6_addr) : 0;
}

/* Users' addresses lie in byte arrays, so nothing here assumes alignment. */
int lx_netaddr_from_sockaddr(struct lx_netaddr *addr, const void *sockaddr)
{
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	sa_family_t family;

	memset(addr, 0, sizeof(*addr));
	memcpy(&family, sockaddr, sizeof(family));
	if (family == AF_INET) {
		memcpy(&in, sockaddr, sizeof(in));
		addr->family = 4;
		addr->port = ntohs(in.sin_port);
		memcpy(addr->ip, &in.sin_addr, sizeof(in.sin_addr));
	} else if (family == AF_INET6) {
		memcpy(&in6, sockaddr, sizeof(in6));
		addr->family = 6;
		addr->port = ntohs(in6.sin6_port);
		memcpy(addr->ip, &in6.sin6_addr, sizeof(in6.sin6_addr));
	}
	return addr->family ? 0 : -FI_EINVAL;
}

socklen_t lx_netaddr_to_sockaddr(const struct lx_netaddr *addr,
				 struct sockaddr_storage *sockaddr)
{
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6,
				    .sin6_port = htons(addr->port) };
	struct sockaddr_in in = { .sin_family = AF_INET,
				  .sin_port = htons(addr->port) };

	memset(sockaddr, 0, sizeof(*sockaddr));
	if (addr->family == 6) {
		memcpy(&in6.sin6_addr, addr->ip, sizeof(in6.sin6_addr));
		memcpy(sockaddr, &in6, sizeof(in6));
		return sizeof(in6);
	}
	memcpy(&in.sin_addr, addr->ip, sizeof(in.sin_addr));
	memcpy(sockaddr, &in, sizeof(in));
	return sizeof(in);
}

bool lx_netaddr_same_ip(const struct lx_netaddr *a, const struct lx_netaddr *b)
{
	return a->family == b->family &&
	       !memcmp(a->ip, b->ip, ip_size(a->family));
}

/* A subnet of unknown size is taken to hold its one address. */
static unsigned int subnet_bits(const struct lx_netaddr *net)
{
	unsigned int all = 8 * ip_size(net->family);

	return net->prefix ? MIN(net->prefix, all) : all;
}

static struct lx_netaddr masked(const struct lx_netaddr *addr,
				unsigned int bits)
{
	struct lx_netaddr net = { .family = addr->family };

	memcpy(net.ip, addr->ip, bits / 8);
	if (bits % 8)
		net.ip[bits / 8] = addr->ip[bits / 8] & (0xff00 >> bits % 8);
	return net;
}

bool lx_netaddr_within(const struct lx_netaddr *net,
		       const struct lx_netaddr *addr)
{
	unsigned int bits = subnet_bits(net);
	struct lx_netaddr a = masked(net, bits), b = masked(addr, bits);

	return bits && lx_netaddr_same_ip(&a, &b);
}

bool lx_netaddr_is_loopback(const struct lx_netaddr *addr)
{
	if (addr->family == 4)
		return addr->ip[0] == IN_LOOPBACKNET;
	return addr->family == 6 &&
	       !memcmp(addr->ip, &in6addr_loopback, sizeof(addr->ip));
}

static const char *ip_text(const struct lx_netaddr *addr,
			   char text[INET6_ADDRSTRLEN])
{
	if (!ip_size(addr->family))
		return "none";
	return inet_ntop(addr->family == 6 ? AF_INET6 : AF_INET, addr->ip, text,
			 INET6_ADDRSTRLEN);
}

char *lx_netaddr_text(const struct lx_netaddr *addr, char text[LX_NETADDR_TEXT])
{
	char ip[INET6_ADDRSTRLEN];

	snprintf(text, LX_NETADDR_TEXT, addr->family == 6 ? "[%s]:%u" : "%s:%u",
		 ip_text(addr, ip), addr->port);
	return text;
}

char *lx_subnet_text(const struct lx_netaddr *addr, char text[LX_NETADDR_TEXT])
{
	struct lx_netaddr net = masked(addr, subnet_bits(addr));
	char ip[INET6_ADDRSTRLEN];

	snprintf(text, LX_NETADDR_TEXT, "%s/%u", ip_text(&net, ip),
		 subnet_bits(addr));
	return text;
}

static void put_le(uint8_t *raw, uint64_t value, size_t size)
{
	value = htole64(value);
	memcpy(raw, &value, size);
}

static uint64_t get_le(const uint8_t *raw, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, raw, size);
	return le64toh(value);
}

static bool contact_fits(size_t at, uint8_t family)
{
	return ip_size(family) &&
	       at + IP_AT + ip_size(family) <= LX_ADDRESS_SIZE;
}

void lx_address_encode(const struct lx_address *address,
		       uint8_t raw[LX_ADDRESS_SIZE])
{
	size_t at = CONTACTS_AT;

	memset(raw, 0, LX_ADDRESS_SIZE);
	memcpy(raw, MAGIC, MAGIC_SIZE);
	raw[VERSION_AT] = LX_ADDRESS_VERSION;
	put_le(raw + LIFE_AT, address->life, sizeof(address->life));
	put_le(raw + HOST_AT, address->host, sizeof(address->host));
	for (size_t i = 0; i < MIN(address->count, LX_MAX_CONTACTS); i++) {
		const struct lx_netaddr *contact = &address->contacts[i];

		if (!contact_fits(at, contact->family))
			continue;
		raw[at] = contact->family;
		put_le(raw + at + PORT_AT, contact->port, sizeof(uint16_t));
		memcpy(raw + at + IP_AT, contact->ip, ip_size(contact->family));
		at += IP_AT + ip_size(contact->family);
		raw[COUNT_AT]++;
	}
}

static bool decode_contacts(struct lx_address *address, const uint8_t *raw)
{
	static const uint8_t zeros[LX_ADDRESS_SIZE];
	size_t at = CONTACTS_AT;

	if (raw[COUNT_AT] > LX_MAX_CONTACTS)
		return false;
	while (address->count < raw[COUNT_AT]) {
		struct lx_netaddr *contact = &address->contacts[address->count];

		if (at == LX_ADDRESS_SIZE || !contact_fits(at, raw[at]))
			return false;
		contact->family = raw[at];
		contact->port = get_le(raw + at + PORT_AT, sizeof(uint16_t));
		memcpy(contact->ip, raw + at + IP_AT, ip_size(contact->family));
		at += IP_AT + ip_size(contact->family);
		address->count++;
	}
	return !memcmp(raw + at, zeros, LX_ADDRESS_SIZE - at);
}

/* Returns what is wrong, or NULL. */
static const char *decode_native(struct lx_address *address, const uint8_t *raw)
{
	if (memcmp(raw, MAGIC, MAGIC_SIZE))
		return "not a linkx address, nor an IPv4 or IPv6 socket address";
	if (raw[VERSION_AT] != LX_ADDRESS_VERSION)
		return "an address from another version of linkx";
	if (!decode_contacts(address, raw))
		return "a linkx address that is damaged or cut short";
	address->life = get_le(raw + LIFE_AT, sizeof(address->life));
	address->host = get_le(raw + HOST_AT, sizeof(address->host));
	if (!address->life && !address->count)
		return "a linkx address that names no endpoint";
	return NULL;
}

int lx_address_decode(struct lx_address *address, const void *raw,
		      const char **why)
{
	memset(address, 0, sizeof(*address));
	if (!lx_netaddr_from_sockaddr(&address->contacts[0], raw)) {
		address->count = 1;
		return address->contacts[0].family == 4 ?
			       sizeof(struct sockaddr_in) :
			       sizeof(struct sockaddr_in6);
	}
	*why = decode_native(address, raw);
	return *why ? -FI_EINVAL : LX_ADDRESS_SIZE;
}
