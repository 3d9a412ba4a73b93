#include "linkx/topo/grammar.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "linkx/rail/spec.h"
#include "linkx/topo/value.h"

static const char *const spellings[LX_RAIL_KINDS] = {
	[LX_RAIL_SELF] = "",
	[LX_RAIL_SHM] = "shm",
	[LX_RAIL_VERBS] = "verbs verbs;ofi_rxm verbs;rxm",
	[LX_RAIL_RXM] = "tcp;ofi_rxm tcp;rxm",
	[LX_RAIL_TCP] = "tcp",
};

struct parser {
	struct lx_recipe *recipe;
	struct lx_problem *problem;
	enum lx_rail_kind kind; /* of the term at hand */
};

static char *drop_characters(char *text, const char *unwanted)
{
	char *out = text;

	for (const char *in = text; *in; in++)
		if (!strchr(unwanted, *in))
			*out++ = *in;
	*out = '\0';
	return text;
}

static int extend_name(struct parser *parser, const char *separator,
		       const char *text)
{
	char *name = parser->recipe->name;
	size_t used = strlen(name), room = LX_LINK_NAME_SIZE - used;

	if ((size_t) snprintf(name + used, room, "%s%s", separator, text) <
	    room)
		return 0;
	return lx_problem_set(parser->problem,
			      "a link is longer than %d characters",
			      LX_LINK_NAME_SIZE - 1);
}

static int add_selector(struct parser *parser,
			const struct lx_selector *selector)
{
	struct lx_recipe *recipe = parser->recipe;

	if (recipe->count == LX_MAX_SELECTORS)
		return lx_problem_set(parser->problem,
				      "a link has more than %d parts",
				      LX_MAX_SELECTORS);
	recipe->selectors[recipe->count] = *selector;
	recipe->selectors[recipe->count++].kind = parser->kind;
	return 0;
}

static bool parse_ip(const char *text, struct lx_netaddr *addr)
{
	if (inet_pton(AF_INET, text, addr->ip) == 1)
		addr->family = 4;
	else if (inet_pton(AF_INET6, text, addr->ip) == 1)
		addr->family = 6;
	return addr->family != 0;
}

static bool parse_subnet(char *text, struct lx_netaddr *net)
{
	const char *ip = strsep(&text, "/");
	unsigned long bits;

	if (!parse_ip(ip, net) || !*text || text[strspn(text, "0123456789")])
		return false;
	bits = strtoul(text, NULL, 10);
	net->prefix = bits;
	return bits <= (net->family == 4 ? 32 : 128);
}

static bool is_one_word(const char *text)
{
	for (; *text; text++)
		if ((unsigned char) *text <= ' ' || strchr("\x7f;^\\", *text))
			return false;
	return true;
}

/* Returns what is wrong, or NULL. */
static const char *classify(char *text, struct lx_selector *selector)
{
	if (strlen(text) >= sizeof(selector->text))
		return "is too long for an interface";
	memcpy(selector->text, text, strlen(text) + 1);
	if (!*text)
		return "stands where an interface should";
	if (!is_one_word(text) || *text == '!')
		return "is not an interface; commas separate them";
	if (strchr(text, '/')) {
		selector->type = LX_SELECT_SUBNET;
		if (!parse_subnet(text, &selector->net))
			return "is not a subnet such as 10.1.0.0/16";
	} else if (parse_ip(text, &selector->net)) {
		selector->type = LX_SELECT_ADDRESS;
	} else {
		selector->type = strpbrk(text, "*?[") ? LX_SELECT_PATTERN :
							LX_SELECT_NAME;
	}
	return NULL;
}

static int parse_selector(struct parser *parser, char *text,
			  const char *separator)
{
	struct lx_selector selector = { 0 };
	const char *wrong;
	int ret;

	text = lx_trim(text, "");
	selector.excludes = *text == '^' || *text == '!';
	text = lx_trim(text + selector.excludes, "");
	wrong = classify(text, &selector);
	if (wrong)
		return lx_problem_set(parser->problem, "'%.80s' after '%s' %s",
				      *selector.text ? selector.text : text,
				      parser->recipe->name, wrong);
	ret = extend_name(parser, separator, selector.excludes ? "^" : "");
	if (!ret)
		ret = extend_name(parser, "", selector.text);
	return ret ? ret : add_selector(parser, &selector);
}

static int parse_selectors(struct parser *parser, char *list)
{
	const char *separator = ":";
	int ret = 0;

	if (parser->kind == LX_RAIL_SHM)
		return lx_problem_set(
			parser->problem,
			"shm takes no interfaces, but has '%.80s'", list);
	for (list = lx_trim(list, ","); list && !ret; separator = ",")
		ret = parse_selector(parser, strsep(&list, ","), separator);
	return ret;
}

static int parse_provider(struct parser *parser, char *text)
{
	text = lx_trim(text, ",;");
	if (strchr(text, ';'))
		drop_characters(text, LX_SPACES);
	for (int kind = 0; kind < LX_RAIL_KINDS; kind++) {
		if (!lx_is_word(text, spellings[kind]))
			continue;
		parser->kind = kind;
		return extend_name(parser, *parser->recipe->name ? "+" : "",
				   lx_provider_name(kind));
	}
	return lx_problem_set(parser->problem,
			      "'%.80s' is not a provider that linkx links; "
			      "join shm, tcp, tcp;ofi_rxm or verbs with +",
			      text);
}

static int parse_term(struct parser *parser, char *text)
{
	static const struct lx_selector all = { .type = LX_SELECT_ALL };
	const struct lx_recipe *recipe = parser->recipe;
	size_t first = recipe->count;
	int ret;

	ret = parse_provider(parser, strsep(&text, ":"));
	if (!ret && text)
		ret = parse_selectors(parser, text);
	if (ret)
		return ret;
	for (size_t i = first; i < recipe->count; i++)
		if (!recipe->selectors[i].excludes)
			return 0;
	return add_selector(parser, &all);
}

static int parse_link(char *text, struct lx_recipe *recipe,
		      struct lx_problem *problem)
{
	struct parser parser = { .recipe = recipe, .problem = problem };
	int ret = 0;

	for (text = lx_trim(text, "+,;"); text && !ret;)
		ret = parse_term(&parser, strsep(&text, "+"));
	return ret;
}

static int parse_links(char *text, struct lx_recipe **recipes,
		       struct lx_problem *problem)
{
	size_t count = 1;
	int ret = 0;

	for (const char *c = text; *c; c++)
		count += *c == '|';
	if (count > LX_MAX_LINKS)
		return lx_problem_set(problem, "there are more than %d links",
				      LX_MAX_LINKS);
	*recipes = calloc(count, sizeof(**recipes));
	if (!*recipes)
		return -FI_ENOMEM;
	for (size_t i = 0; i < count && !ret; i++)
		ret = parse_link(strsep(&text, "|"), &(*recipes)[i], problem);
	return ret ? ret : (int) count;
}

int lx_recipes_parse(const char *text, struct lx_recipe **recipes,
		     struct lx_problem *problem)
{
	char *copy = strdup(text);
	int ret;

	*recipes = NULL;
	if (!copy)
		return -FI_ENOMEM;
	drop_characters(copy, LX_QUOTES);
	ret = parse_links(lx_trim(copy, "|+,;"), recipes, problem);
	free(copy);
	if (ret < 0) {
		free(*recipes);
		*recipes = NULL;
	}
	return ret;
}
