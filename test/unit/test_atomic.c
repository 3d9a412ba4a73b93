#include <complex.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "linkx/core/atomic.h"
#include "unit/seeded.h"

#include <cmocka.h>

#define COUNT 5
#define LARGEST sizeof(long double complex)

/* A value of any type: integers use bits, extended by their sign. */
struct value {
	__uint128_t bits;
	long double complex number;
};

enum kind {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

static const struct type {
	enum kind kind;
	size_t size;
} types[] = {
	[FI_INT8] = { SIGNED, 1 },
	[FI_UINT8] = { UNSIGNED, 1 },
	[FI_INT16] = { SIGNED, 2 },
	[FI_UINT16] = { UNSIGNED, 2 },
	[FI_INT32] = { SIGNED, 4 },
	[FI_UINT32] = { UNSIGNED, 4 },
	[FI_INT64] = { SIGNED, 8 },
	[FI_UINT64] = { UNSIGNED, 8 },
	[FI_INT128] = { SIGNED, 16 },
	[FI_UINT128] = { UNSIGNED, 16 },
	[FI_FLOAT] = { REAL, sizeof(float) },
	[FI_DOUBLE] = { REAL, sizeof(double) },
	[FI_LONG_DOUBLE] = { REAL, sizeof(long double) },
	[FI_FLOAT_COMPLEX] = { COMPLEX, 2 * sizeof(float) },
	[FI_DOUBLE_COMPLEX] = { COMPLEX, 2 * sizeof(double) },
	[FI_LONG_DOUBLE_COMPLEX] = { COMPLEX, 2 * sizeof(long double) },
};

union scalar {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	__uint128_t u128;
	float f;
	double d;
	long double ld;
};

static long double load_real(const char *from, size_t size)
{
	union scalar s;

	memcpy(&s, from, size);
	return size == sizeof(s.f) ? s.f : size == sizeof(s.d) ? s.d : s.ld;
}

static __uint128_t extend(const struct type *type, __uint128_t bits)
{
	size_t spare = 128 - CHAR_BIT * type->size;

	if (type->kind == SIGNED)
		return (__int128_t) (bits << spare) >> spare;
	return bits << spare >> spare;
}

static __uint128_t load_bits(const char *from, size_t size)
{
	union scalar s;

	memcpy(&s, from, size);
	if (size <= 2)
		return size == 1 ? s.u8 : s.u16;
	return size == 4 ? s.u32 : size == 8 ? s.u64 : s.u128;
}

static struct value load(const struct type *type, const char *from)
{
	struct value value = { 0 };
	size_t half = type->size / 2;

	if (type->kind == COMPLEX)
		value.number = load_real(from, half) +
			       I * load_real(from + half, half);
	else if (type->kind == REAL)
		value.number = load_real(from, type->size);
	else
		value.bits = extend(type, load_bits(from, type->size));
	return value;
}

/* Small halves, on which every floating type computes exactly. */
static void randomise_real(char *to, size_t size, uint64_t *seed)
{
	double number = ((int) seeded_below(seed, 7) - 3) / 2.0;
	union scalar s = { 0 };

	if (size == sizeof(s.f))
		s.f = number;
	else if (size == sizeof(s.d))
		s.d = number;
	else
		s.ld = number;
	memcpy(to, &s, size);
}

/* Half of the integers are 0 or -1, so that operands are often equal. */
static void randomise(const struct type *type, char *to, uint64_t *seed)
{
	size_t part = type->kind == COMPLEX ? type->size / 2 : type->size;
	int choice = seeded_below(seed, 4);

	if (type->kind >= REAL) {
		for (size_t at = 0; at < type->size; at += part)
			randomise_real(to + at, part, seed);
		return;
	}
	for (size_t i = 0; i < type->size; i++)
		to[i] = choice < 2 ? -choice : (char) seeded_next(seed);
}

static bool equal(struct value a, struct value b)
{
	return a.bits == b.bits && a.number == b.number;
}

static bool less(const struct type *type, struct value a, struct value b)
{
	if (type->kind == SIGNED)
		return (__int128_t) a.bits < (__int128_t) b.bits;
	return a.bits < b.bits || creall(a.number) < creall(b.number);
}

static struct value truth(const struct type *type, bool holds)
{
	return (struct value){ holds && type->kind < REAL,
			       holds && type->kind >= REAL };
}

static struct value model(const struct type *type, unsigned int op,
			  struct value old, struct value src, struct value cmp)
{
	const struct value zero = { 0 };
	bool was = !equal(old, zero), is = !equal(src, zero);
	const struct value results[] = {
		[FI_MIN] = less(type, src, old) ? src : old,
		[FI_MAX] = less(type, old, src) ? src : old,
		[FI_SUM] = { old.bits + src.bits, old.number + src.number },
		[FI_DIFF] = { old.bits - src.bits, old.number - src.number },
		[FI_PROD] = { old.bits * src.bits, old.number * src.number },
		[FI_LOR] = truth(type, was || is),
		[FI_LAND] = truth(type, was && is),
		[FI_LXOR] = truth(type, was != is),
		[FI_BOR] = { .bits = old.bits | src.bits },
		[FI_BAND] = { .bits = old.bits & src.bits },
		[FI_BXOR] = { .bits = old.bits ^ src.bits },
		[FI_ATOMIC_READ] = old,
		[FI_ATOMIC_WRITE] = src,
		[FI_CSWAP] = equal(cmp, old) ? src : old,
		[FI_CSWAP_NE] = equal(cmp, old) ? old : src,
		[FI_CSWAP_LE] = less(type, old, cmp) ? old : src,
		[FI_CSWAP_LT] = less(type, cmp, old) ? src : old,
		[FI_CSWAP_GE] = less(type, cmp, old) ? old : src,
		[FI_CSWAP_GT] = less(type, old, cmp) ? src : old,
		[FI_MSWAP] = { .bits = old.bits ^
				       ((old.bits ^ src.bits) & cmp.bits) },
	};
	struct value result = results[op];

	if (type->kind < REAL)
		result.bits = extend(type, result.bits);
	return result;
}

static bool compares(unsigned int op)
{
	return op >= FI_CSWAP && op <= FI_MSWAP;
}

static void check_apply(unsigned int datatype, unsigned int op, uint64_t *seed)
{
	const struct type *type = &types[datatype];
	char space[3][(COUNT + 2) * LARGEST] = { 0 };
	char *dst = space[0] + seeded_below(seed, LARGEST);
	char *src = space[1] + 1, *cmp = space[2] + 3;
	struct value wanted[COUNT + 1];

	for (size_t i = 0, at = 0; i <= COUNT; i++, at += type->size) {
		randomise(type, dst + at, seed);
		randomise(type, src + at, seed);
		randomise(type, cmp + at, seed);
		wanted[i] = model(type, i < COUNT ? op : FI_ATOMIC_READ,
				  load(type, dst + at), load(type, src + at),
				  load(type, cmp + at));
	}
	lx_atomic_apply(datatype, op, dst, op == FI_ATOMIC_READ ? NULL : src,
			compares(op) ? cmp : NULL, COUNT);
	for (size_t i = 0; i <= COUNT; i++) {
		if (!equal(load(type, dst + i * type->size), wanted[i]))
			fail_msg("type %u, op %u, element %zu", datatype, op,
				 i);
	}
}

static bool has_meaning(unsigned int datatype, unsigned int op)
{
	bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR ||
		       op == FI_MSWAP;
	bool ordered = op == FI_MIN || op == FI_MAX ||
		       (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);

	if (datatype >= ARRAY_SIZE(types) || op > FI_DIFF)
		return false;
	return !(bitwise && types[datatype].kind >= REAL) &&
	       !(ordered && types[datatype].kind == COMPLEX);
}

static void lx_atomic_apply__agrees_with_wide_arithmetic(void **state)
{
	uint64_t seed = 1;

	for (unsigned int type = 0; type < ARRAY_SIZE(types); type++) {
		for (unsigned int op = 0; op <= FI_DIFF; op++) {
			for (int i = 0; i < 100 && has_meaning(type, op); i++)
				check_apply(type, op, &seed);
		}
	}
}

static void check_sizes(unsigned int type, unsigned int op)
{
	size_t size = has_meaning(type, op) ? types[type].size : 0;

	assert_int_equal(lx_atomic_size(LX_ATOMIC_WRITE, type, op),
			 compares(op) || op == FI_ATOMIC_READ ? 0 : size);
	assert_int_equal(lx_atomic_size(LX_ATOMIC_FETCH, type, op),
			 compares(op) ? 0 : size);
	assert_int_equal(lx_atomic_size(LX_ATOMIC_COMPARE, type, op),
			 compares(op) ? size : 0);
	assert_int_equal(lx_atomic_size(LX_ATOMIC_COMPARE + 1, type, op), 0);
}

static void lx_atomic_size__offers_what_has_a_meaning(void **state)
{
	for (unsigned int type = 0; type <= FI_VOID; type++) {
		for (unsigned int op = 0; op <= FI_NOOP; op++)
			check_sizes(type, op);
	}
	check_sizes(UINT_MAX, UINT_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lx_atomic_apply__agrees_with_wide_arithmetic),
		cmocka_unit_test(lx_atomic_size__offers_what_has_a_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
