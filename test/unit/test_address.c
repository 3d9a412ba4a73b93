#include <stdlib.h>

#include <rdma/fi_errno.h>

#include "linkx/core/address.h"
#include "unit/describe.h"

static struct lx_address sample(void)
{
	return (struct lx_address){ 0x0807060504030201,
				    0x1817161514131211,
				    2,
				    { netaddr("10.0.0.1", 0, 0x1234),
				      netaddr("fd00::1", 0, 80) } };
}

static void assert_refused(const void *raw, const char *cause)
{
	struct lx_address address;
	const char *why = "";

	assert_int_equal(lx_address_decode(&address, raw, &why), -FI_EINVAL);
	assert_contains(why, cause);
}

static void lx_address_encode__has_the_documented_layout(void **state)
{
	static const uint8_t expected[LX_ADDRESS_SIZE] =
		"LX\x01\x02"
		"\x01\x02\x03\x04\x05\x06\x07\x08"
		"\x11\x12\x13\x14\x15\x16\x17\x18"
		"\x04\x34\x12\x0a\0\0\x01"
		"\x06\x50\0\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01";
	struct lx_address address = sample();
	uint8_t raw[LX_ADDRESS_SIZE];

	lx_address_encode(&address, raw);
	assert_memory_equal(raw, expected, sizeof(raw));
}

static void lx_address_encode__skips_contacts_that_do_not_fit(void **state)
{
	struct lx_address address = sample(), back;
	uint8_t raw[LX_ADDRESS_SIZE];
	const char *why;

	address.contacts[address.count++] = netaddr("fd00::2", 0, 1);
	address.contacts[address.count++] = netaddr("10.0.0.2", 0, 2);
	lx_address_encode(&address, raw);
	assert_int_equal(lx_address_decode(&back, raw, &why), LX_ADDRESS_SIZE);
	assert_int_equal(back.life, address.life);
	assert_int_equal(back.host, address.host);
	assert_int_equal(back.count, 3);
	assert_memory_equal(back.contacts, address.contacts,
			    2 * sizeof(back.contacts[0]));
	assert_memory_equal(&back.contacts[2], &address.contacts[3],
			    sizeof(back.contacts[0]));
}

/* The sanitizers watch the end of the block, and the odd alignment. */
static void lx_address_decode__reads_only_the_sockaddr(void **state)
{
	const struct lx_address contacts = sample();

	for (size_t i = 0; i < contacts.count; i++) {
		struct sockaddr_storage name;
		int size = lx_netaddr_to_sockaddr(&contacts.contacts[i], &name);
		char *block = malloc(size + 1);
		struct lx_address address;
		const char *why;

		memcpy(block + 1, &name, size);
		assert_int_equal(lx_address_decode(&address, block + 1, &why),
				 size);
		assert_int_equal(address.life, 0);
		assert_int_equal(address.count, 1);
		assert_memory_equal(address.contacts, &contacts.contacts[i],
				    sizeof(address.contacts[0]));
		free(block);
	}
}

static void lx_address_decode__names_the_cause(void **state)
{
	static const size_t damaged[] = { 3, 20, LX_ADDRESS_SIZE - 1 };
	struct lx_address address = sample();
	uint8_t raw[LX_ADDRESS_SIZE];

	assert_refused("fi_shm://1", "not a linkx address");
	assert_refused("LX\x02", "another version");
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		lx_address_encode(&address, raw);
		raw[damaged[i]] = 5;
		assert_refused(raw, "damaged");
	}
	lx_address_encode(&(struct lx_address){ 0 }, raw);
	assert_refused(raw, "names no endpoint");
}

static void lx_netaddr_within__follows_the_prefix(void **state)
{
	static const struct {
		const char *net, *addr;
		uint8_t prefix;
		bool within;
	} cases[] = {
		{ "10.1.16.1", "10.1.31.255", 20, true },
		{ "10.1.16.1", "10.1.32.0", 20, false },
		{ "10.1.16.1", "10.1.16.1", 0, true },
		{ "10.1.16.1", "10.1.16.2", 0, false },
		{ "10.1.16.1", "10.1.16.2", 255, false },
		{ "fd00::1", "fd00::ffff", 64, true },
		{ "fd00::1", "fd00:0:0:1::1", 64, false },
		{ "10.0.0.1", "a00:1::", 8, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct lx_netaddr net =
			netaddr(cases[i].net, cases[i].prefix, 1);
		struct lx_netaddr addr = netaddr(cases[i].addr, 0, 2);

		assert_int_equal(lx_netaddr_within(&net, &addr),
				 cases[i].within);
	}
}

static void lx_netaddr_is_loopback__both_families(void **state)
{
	const struct lx_netaddr addrs[] = { netaddr("127.0.1.1", 0, 0),
					    netaddr("::1", 0, 0),
					    netaddr("128.0.0.1", 0, 0),
					    netaddr("7f00::1", 0, 0) };

	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		assert_int_equal(lx_netaddr_is_loopback(&addrs[i]), i < 2);
}

static void lx_netaddr_text__addresses_and_subnets(void **state)
{
	struct lx_netaddr v4 = netaddr("10.1.17.9", 20, 4711);
	struct lx_netaddr v6 = netaddr("fd00::1", 64, 4711);
	struct lx_netaddr junk = { .family = 9, .prefix = 255 };
	char text[LX_NETADDR_TEXT];

	assert_string_equal(lx_netaddr_text(&v4, text), "10.1.17.9:4711");
	assert_string_equal(lx_netaddr_text(&v6, text), "[fd00::1]:4711");
	assert_string_equal(lx_subnet_text(&v4, text), "10.1.16.0/20");
	assert_string_equal(lx_subnet_text(&v6, text), "fd00::/64");
	assert_string_equal(lx_subnet_text(&junk, text), "none/0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_address_encode__has_the_documented_layout),
		cmocka_unit_test(
			lx_address_encode__skips_contacts_that_do_not_fit),
		cmocka_unit_test(lx_address_decode__reads_only_the_sockaddr),
		cmocka_unit_test(lx_address_decode__names_the_cause),
		cmocka_unit_test(lx_netaddr_within__follows_the_prefix),
		cmocka_unit_test(lx_netaddr_is_loopback__both_families),
		cmocka_unit_test(lx_netaddr_text__addresses_and_subnets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
