/* Whatever decodes must come out the same when it is encoded again. */
#include "fuzz/fuzz.h"
#include "linkx/core/address.h"

static void check_sockaddr(const struct lx_netaddr *contact, int size)
{
	struct sockaddr_storage name;
	struct lx_netaddr again;

	assert((int) lx_netaddr_to_sockaddr(contact, &name) == size);
	assert(!lx_netaddr_from_sockaddr(&again, &name));
	assert(!memcmp(&again, contact, sizeof(again)));
}

/* A peer's lx_netaddr arrives unchecked. */
static void check_netaddr(const uint8_t *raw)
{
	char text[LX_NETADDR_TEXT];
	struct lx_netaddr addr;

	memcpy(&addr, raw, sizeof(addr));
	assert(strchr(lx_netaddr_text(&addr, text), ':'));
	assert(strchr(lx_subnet_text(&addr, text), '/'));
	assert(lx_netaddr_within(&addr, &addr) ==
	       (addr.family == 4 || addr.family == 6));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t raw[LX_ADDRESS_SIZE] = { 0 }, again[LX_ADDRESS_SIZE];
	struct lx_address address;
	const char *why = NULL;
	int used;

	memcpy(raw, data, MIN(size, sizeof(raw)));
	check_netaddr(raw);
	used = lx_address_decode(&address, raw, &why);
	if (used < 0) {
		assert(why);
	} else if (used == LX_ADDRESS_SIZE) {
		lx_address_encode(&address, again);
		assert(!memcmp(raw, again, sizeof(raw)));
	} else {
		check_sockaddr(address.contacts, used);
	}
	return 0;
}
