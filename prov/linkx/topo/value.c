#include "linkx/topo/value.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *names;
	uint64_t worth;
};

/* A lone "m" is left out: it could be minutes or milliseconds. */
static const struct unit time_units[] = {
	{ "ns nsec nanosecond nanoseconds", 1 },
	{ "us \u00b5s \u03bcs usec microsecond microseconds", USEC },
	{ "ms msec msecs millisecond milliseconds", MSEC },
	{ "s sec secs second seconds", SEC },
	{ "min mins minute minutes", 60 * SEC },
	{ "h hr hour hours", 3600 * SEC },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },
	{ "k kb ki kib", KIB },
	{ "m mb mi mib", MIB },
	{ "g gb gi gib", UINT64_C(1) << 30 },
	{ "t tb ti tib", UINT64_C(1) << 40 },
	{ NULL, 0 },
};

/* digits / divisor, and the text that follows. */
struct quantity {
	uint64_t digits;
	uint64_t divisor;
	const char *unit;
};

char *lx_trim(char *text, const char *separators)
{
	char *end;

	text += strspn(text, LX_SPACES LX_QUOTES);
	end = text + strlen(text);
	while (end > text && (strchr(LX_SPACES LX_QUOTES, end[-1]) ||
			      strchr(separators, end[-1])))
		end--;
	*end = '\0';
	return text;
}

bool lx_is_word(const char *text, const char *words)
{
	while (*words) {
		size_t length = strcspn(words, " ");

		if (!strncasecmp(text, words, length) && !text[length])
			return true;
		words += length + strspn(words + length, " ");
	}
	return false;
}

/* strtod would follow the application's locale, and round large values. */
static const char *read_quantity(const char *text, struct quantity *quantity)
{
	bool in_fraction = false, has_digits = false;

	*quantity = (struct quantity){ .divisor = 1 };
	for (; isdigit((unsigned char) *text) || (*text == '.' && !in_fraction);
	     text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		if (MAX(quantity->digits, quantity->divisor) >= UINT64_MAX / 10)
			return "has too many digits";
		quantity->digits = 10 * quantity->digits + (*text - '0');
		quantity->divisor *= in_fraction ? 10 : 1;
		has_digits = true;
	}
	quantity->unit = text + strspn(text, LX_SPACES);
	return has_digits ? NULL : "does not start with a number";
}

static uint64_t worth_of(const char *name, const struct unit *units)
{
	while (units->names && !lx_is_word(name, units->names))
		units++;
	return units->worth;
}

static const char *scale(const struct quantity *quantity, uint64_t worth,
			 uint64_t *value)
{
	unsigned __int128 product = (unsigned __int128) quantity->digits *
				    worth / quantity->divisor;

	if (product >= NEVER)
		return "is too large";
	if (!product && quantity->digits)
		return "is too small";
	*value = (uint64_t) product;
	return NULL;
}

const char *lx_parse_time(const char *text, uint64_t *nanoseconds)
{
	struct quantity quantity;
	const char *wrong = read_quantity(text, &quantity);
	uint64_t worth;

	if (wrong)
		return wrong;
	worth = worth_of(quantity.unit, time_units);
	if (!worth && (*quantity.unit || quantity.digits))
		return "needs one of the units ns, us, ms, s, min and h";
	return scale(&quantity, worth, nanoseconds);
}

const char *lx_parse_size(const char *text, uint64_t *bytes)
{
	struct quantity quantity;
	const char *wrong = read_quantity(text, &quantity);
	uint64_t worth;

	if (wrong)
		return wrong;
	worth = *quantity.unit ? worth_of(quantity.unit, size_units) : 1;
	if (!worth || (worth == 1 && quantity.digits % quantity.divisor))
		return "needs one of the units K, M, G and T, or whole bytes";
	return scale(&quantity, worth, bytes);
}

const char *lx_parse_switch(const char *text, bool *on)
{
	*on = lx_is_word(text, "1 on yes y true enable enabled");
	if (*on || lx_is_word(text, "0 off no n false disable disabled"))
		return NULL;
	return "is neither on nor off";
}
