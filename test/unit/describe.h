/* Addresses from text, and links as text, so that cases read as tables. */
#ifndef TEST_DESCRIBE_H
#define TEST_DESCRIBE_H

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "linkx/rail/spec.h"

#include <cmocka.h>

#define assert_contains(text, part)                              \
	do {                                                     \
		if (!strstr(text, part))                         \
			fail_msg("'%s' lacks '%s'", text, part); \
	} while (0)

static inline struct lx_netaddr netaddr(const char *ip, uint8_t prefix,
					uint16_t port)
{
	struct lx_netaddr addr = { strchr(ip, ':') ? 6 : 4, prefix, port, {} };

	assert_int_equal(
		inet_pton(addr.family == 6 ? AF_INET6 : AF_INET, ip, addr.ip),
		1);
	return addr;
}

/* "shm verbs:ib0 tcp6:eth0 (tcp:ib0)", with standby rails in brackets. */
static inline const char *link_text(const struct lx_link *link)
{
	static const char *const kinds[] = { "self", "shm", "verbs", "rxm",
					     "tcp" };
	static char text[2048];
	char *end = text;

	*end = '\0';
	for (size_t i = 0; i < link->count; i++) {
		const struct lx_rail_spec *rail = &link->rails[i];

		end += sprintf(end, "%s%s%s%s%s%s%s", i ? " " : "",
			       rail->standby ? "(" : "", kinds[rail->kind],
			       rail->addr.family == 6 ? "6" : "",
			       *rail->iface ? ":" : "", rail->iface,
			       rail->standby ? ")" : "");
	}
	return text;
}

#endif
