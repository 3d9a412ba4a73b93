#include "linkx/api/ends.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

/* Reads no further than size, whatever form the address claims. */
static int read_address(struct lx_ends *ends, struct lx_address *address,
			const void *raw, size_t size,
			struct lx_problem *problem)
{
	uint8_t padded[LX_ADDRESS_SIZE] = { 0 };
	const char *why;
	int needed;

	if (!raw)
		return 0;
	memcpy(padded, raw, MIN(size, sizeof(padded)));
	needed = lx_address_decode(address, padded, &why);
	if (needed < 0)
		return lx_problem_set(problem, "the hints hold %s", why);
	if ((size_t) needed > size)
		return lx_problem_set(problem, "an address has %zu of %d bytes",
				      size, needed);
	if (needed != LX_ADDRESS_SIZE)
		ends->native = false;
	return 0;
}

static int read_format(struct lx_ends *ends, uint32_t format, uint8_t *family,
		       struct lx_problem *problem)
{
	char name[64];

	*family = 0;
	if (format == FI_SOCKADDR_IN)
		*family = 4;
	else if (format == FI_SOCKADDR_IN6)
		*family = 6;
	else if (format != FI_SOCKADDR && format != FI_FORMAT_UNSPEC)
		return lx_problem_set(problem, "%s is not offered",
				      fi_tostr_r(name, sizeof(name), &format,
						 FI_TYPE_ADDR_FORMAT));
	if (format != FI_FORMAT_UNSPEC)
		ends->native = false;
	return 0;
}

/* Both sides of a name that has both families must agree, so IPv4 wins. */
static const struct addrinfo *preferred(const struct addrinfo *list)
{
	for (const struct addrinfo *item = list; item; item = item->ai_next)
		if (item->ai_family == AF_INET)
			return item;
	return list;
}

static int resolve(struct lx_netaddr *addr, const char *node,
		   const char *service, uint64_t flags, uint8_t family,
		   struct lx_problem *problem)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list;
	int ret;

	if (family)
		hints.ai_family = family == 4 ? AF_INET : AF_INET6;
	hints.ai_flags = (flags & FI_SOURCE ? AI_PASSIVE : 0) |
			 (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0);
	ret = getaddrinfo(node, service, &hints, &list);
	if (ret)
		return lx_problem_set(
			problem, "cannot resolve node '%s', service '%s': %s",
			node ? node : "", service ? service : "",
			gai_strerror(ret));
	lx_netaddr_from_sockaddr(addr, preferred(list)->ai_addr);
	freeaddrinfo(list);
	/* A port alone leaves the family to the link. */
	if (!node && (flags & FI_SOURCE))
		addr->family = family;
	return 0;
}

/* With FI_SOURCE, node and service replace the source; else the destination. */
static int read_node(struct lx_ends *ends, const char *node,
		     const char *service, uint64_t flags, uint8_t family,
		     struct lx_problem *problem)
{
	struct lx_netaddr *named = &ends->source;
	struct lx_netaddr *other = &ends->destination.contacts[0];

	if (!(flags & FI_SOURCE)) {
		ends->destination = (struct lx_address){ .count = 1 };
		named = other;
		other = &ends->source;
	}
	ends->native = false;
	return resolve(named, node, service, flags,
		       family ? family : other->family, problem);
}

/* In the sockaddr form, one format describes both ends. */
static int settle_family(struct lx_ends *ends, uint8_t family,
			 struct lx_problem *problem)
{
	const uint8_t families[] = { ends->source.family,
				     ends->destination.contacts[0].family };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (family && families[i] && families[i] != family)
			return lx_problem_set(
				problem, "IPv4 and IPv6 addresses are mixed");
		family = family ? family : families[i];
	}
	ends->source.family = family;
	return 0;
}

int lx_ends_read(struct lx_ends *ends, const char *node, const char *service,
		 uint64_t flags, const struct fi_info *hints,
		 struct lx_problem *problem)
{
	static const struct fi_info no_hints;
	struct lx_address source = { 0 };
	uint8_t family;
	int ret;

	*ends = (struct lx_ends){ .native = true };
	hints = hints ? hints : &no_hints;
	ret = read_format(ends, hints->addr_format, &family, problem);
	if (!ret)
		ret = read_address(ends, &source, hints->src_addr,
				   hints->src_addrlen, problem);
	if (!ret)
		ret = read_address(ends, &ends->destination, hints->dest_addr,
				   hints->dest_addrlen, problem);
	ends->source = source.contacts[0];
	if (!ret && (node || service))
		ret = read_node(ends, node, service, flags, family, problem);
	return ret || ends->native ? ret : settle_family(ends, family, problem);
}

static int write_address(const struct lx_address *address, bool native,
			 void **raw, size_t *size)
{
	union {
		uint8_t native[LX_ADDRESS_SIZE];
		struct sockaddr_storage sockaddr;
	} form;

	*size = LX_ADDRESS_SIZE;
	if (native)
		lx_address_encode(address, form.native);
	else
		*size = lx_netaddr_to_sockaddr(address->contacts,
					       &form.sockaddr);
	*raw = malloc(*size);
	if (!*raw)
		return -FI_ENOMEM;
	memcpy(*raw, &form, *size);
	return 0;
}

int lx_ends_write(const struct lx_ends *ends, struct fi_info *entry)
{
	/* No endpoint exists yet, so the source has no life. */
	struct lx_address source = { .count = 1, .contacts = { ends->source } };
	int ret;

	if (!ends->native)
		entry->addr_format = ends->source.family == 6 ?
					     FI_SOCKADDR_IN6 :
					     FI_SOCKADDR_IN;
	ret = write_address(&source, ends->native, &entry->src_addr,
			    &entry->src_addrlen);
	if (ret || !ends->destination.count)
		return ret;
	return write_address(&ends->destination, ends->native,
			     &entry->dest_addr, &entry->dest_addrlen);
}
