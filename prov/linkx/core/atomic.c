#include "linkx/core/atomic.h"

#define OP(name) (1U << FI_##name)

#define COMPARE_OPS                                               \
	(OP(CSWAP) | OP(CSWAP_NE) | OP(CSWAP_LE) | OP(CSWAP_LT) | \
	 OP(CSWAP_GE) | OP(CSWAP_GT) | OP(MSWAP))

/* Complex numbers have no order, and only integers have bits. */
#define COMPLEX_OPS                                                      \
	(OP(SUM) | OP(DIFF) | OP(PROD) | OP(LOR) | OP(LAND) | OP(LXOR) | \
	 OP(ATOMIC_READ) | OP(ATOMIC_WRITE) | OP(CSWAP) | OP(CSWAP_NE))
#define REAL_OPS                                                         \
	(COMPLEX_OPS | OP(MIN) | OP(MAX) | OP(CSWAP_LE) | OP(CSWAP_LT) | \
	 OP(CSWAP_GE) | OP(CSWAP_GT))
#define INTEGER_OPS (REAL_OPS | OP(BOR) | OP(BAND) | OP(BXOR) | OP(MSWAP))

#define STORE(name, value)                         \
	case FI_##name:                            \
		for (size_t i = 0; i < count; i++) \
			dst[i] = (value);          \
		break;

#define SWAP_IF(name, condition)                     \
	case FI_##name:                              \
		for (size_t i = 0; i < count; i++) { \
			if (condition)               \
				dst[i] = src[i];     \
		}                                    \
		break;

#define COMPLEX_CASES                               \
	STORE(SUM, (wide) dst[i] + (wide) src[i])   \
	STORE(DIFF, (wide) dst[i] - (wide) src[i])  \
	STORE(PROD, (wide) dst[i] * (wide) src[i])  \
	STORE(LOR, dst[i] != 0 || src[i] != 0)      \
	STORE(LAND, dst[i] != 0 && src[i] != 0)     \
	STORE(LXOR, (dst[i] != 0) != (src[i] != 0)) \
	STORE(ATOMIC_WRITE, src[i])                 \
	SWAP_IF(CSWAP, cmp[i] == dst[i])            \
	SWAP_IF(CSWAP_NE, cmp[i] != dst[i])

#define REAL_CASES                          \
	COMPLEX_CASES                       \
	SWAP_IF(MIN, src[i] < dst[i])       \
	SWAP_IF(MAX, src[i] > dst[i])       \
	SWAP_IF(CSWAP_LE, cmp[i] <= dst[i]) \
	SWAP_IF(CSWAP_LT, cmp[i] < dst[i])  \
	SWAP_IF(CSWAP_GE, cmp[i] >= dst[i]) \
	SWAP_IF(CSWAP_GT, cmp[i] > dst[i])

#define INTEGER_CASES                \
	REAL_CASES                   \
	STORE(BOR, dst[i] | src[i])  \
	STORE(BAND, dst[i] & src[i]) \
	STORE(BXOR, dst[i] ^ src[i]) \
	STORE(MSWAP, (src[i] & cmp[i]) | (dst[i] & ~cmp[i]))

#ifdef __SIZEOF_INT128__
#define INT128_TYPES(X)                             \
	X(INT128, INTEGER, __int128_t, __uint128_t) \
	X(UINT128, INTEGER, __uint128_t, __uint128_t)
#else
#define INT128_TYPES(X)
#endif

/*
 * The last column is the type that does the arithmetic. For integers it is
 * unsigned and no narrower than int, so that overflow wraps.
 */
#define TYPES(X)                                                     \
	X(INT8, INTEGER, int8_t, uint32_t)                           \
	X(UINT8, INTEGER, uint8_t, uint32_t)                         \
	X(INT16, INTEGER, int16_t, uint32_t)                         \
	X(UINT16, INTEGER, uint16_t, uint32_t)                       \
	X(INT32, INTEGER, int32_t, uint32_t)                         \
	X(UINT32, INTEGER, uint32_t, uint32_t)                       \
	X(INT64, INTEGER, int64_t, uint64_t)                         \
	X(UINT64, INTEGER, uint64_t, uint64_t)                       \
	INT128_TYPES(X)                                              \
	X(FLOAT, REAL, float, float)                                 \
	X(DOUBLE, REAL, double, double)                              \
	X(LONG_DOUBLE, REAL, long double, long double)               \
	X(FLOAT_COMPLEX, COMPLEX, float _Complex, float _Complex)    \
	X(DOUBLE_COMPLEX, COMPLEX, double _Complex, double _Complex) \
	X(LONG_DOUBLE_COMPLEX, COMPLEX, long double _Complex,        \
	  long double _Complex)

#define DEFINE_APPLY(name, kind, type, arithmetic)                           \
	static void apply_##name(unsigned int op, void *target,              \
				 const void *operand, const void *compare,   \
				 size_t count)                               \
	{                                                                    \
		typedef type element __attribute__((aligned(1), may_alias)); \
		typedef arithmetic wide;                                     \
		const element *src = operand, *cmp = compare;                \
		element *dst = target;                                       \
                                                                             \
		switch (op) {                                                \
			kind##_CASES                                         \
		}                                                            \
	}

#define DESCRIBE(name, kind, type, arithmetic) \
	[FI_##name] = { apply_##name, sizeof(type), kind##_OPS },

TYPES(DEFINE_APPLY)

static const struct {
	void (*apply)(unsigned int op, void *target, const void *operand,
		      const void *compare, size_t count);
	unsigned int size;
	unsigned int ops;
} datatypes[] = { TYPES(DESCRIBE) };

size_t lx_atomic_size(enum lx_atomic_form form, unsigned int datatype,
		      unsigned int op)
{
	static const unsigned int form_ops[] = {
		[LX_ATOMIC_WRITE] = ~(COMPARE_OPS | OP(ATOMIC_READ)),
		[LX_ATOMIC_FETCH] = ~COMPARE_OPS,
		[LX_ATOMIC_COMPARE] = COMPARE_OPS,
	};

	if (form >= ARRAY_SIZE(form_ops) || datatype >= ARRAY_SIZE(datatypes) ||
	    op > FI_DIFF)
		return 0;
	if (!(form_ops[form] & datatypes[datatype].ops & (1U << op)))
		return 0;
	return datatypes[datatype].size;
}

void lx_atomic_apply(unsigned int datatype, unsigned int op, void *target,
		     const void *operand, const void *compare, size_t count)
{
	datatypes[datatype].apply(op, target, operand, compare, count);
}
