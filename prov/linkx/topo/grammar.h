/*
 * The links setting:
 *
 *	links    = link { "|" link }
 *	link     = term { "+" term }
 *	term     = provider [ ":" selector { "," selector } ]
 *	selector = [ "^" ] ( name | pattern | address | subnet )
 */
#ifndef LX_GRAMMAR_H
#define LX_GRAMMAR_H

#include "linkx/core/address.h"
#include "linkx/core/limits.h"
#include "linkx/topo/problem.h"

#define LX_MAX_LINKS 32
#define LX_MAX_SELECTORS 64
#define LX_LINK_NAME_SIZE 512

enum lx_selector_type {
	LX_SELECT_ALL, /* a term that has only exclusions, or nothing */
	LX_SELECT_NAME,
	LX_SELECT_PATTERN,
	LX_SELECT_ADDRESS,
	LX_SELECT_SUBNET,
};

struct lx_selector {
	enum lx_rail_kind kind;
	enum lx_selector_type type;
	bool excludes;
	char text[72];
	struct lx_netaddr net; /* a subnet's prefix of 0 is the whole family */
};

/* One link as it was asked for. Its name parses to the same recipe. */
struct lx_recipe {
	char name[LX_LINK_NAME_SIZE];
	size_t count;
	struct lx_selector selectors[LX_MAX_SELECTORS];
};

/* Returns how many links there are, in an array for the caller to free. */
int lx_recipes_parse(const char *text, struct lx_recipe **recipes,
		     struct lx_problem *problem);

#endif
