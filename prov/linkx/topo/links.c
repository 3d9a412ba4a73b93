#include "linkx/topo/links.h"

#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "linkx/topo/choose.h"
#include "linkx/topo/contact.h"
#include "linkx/topo/settings.h"
#include "linkx/topo/steer.h"

static int build_link(struct lx_named_link *named,
		      const struct lx_recipe *recipe,
		      const struct lx_host *host, bool near_only,
		      struct lx_problem *problem)
{
	int ret = lx_link_choose(&named->asked, recipe, host, problem);

	if (ret == -FI_ETOOSMALL)
		return lx_problem_set(problem,
				      "%s has more than %d rails; name fewer",
				      recipe->name, LX_MAX_RAILS);
	if (ret)
		return ret;
	memcpy(named->name, recipe->name, sizeof(named->name));
	named->link = named->asked;
	ret = lx_steer(&named->link, near_only);
	return ret ? ret : lx_link_add_standbys(&named->link, host, problem);
}

static bool has_every_rail(const struct lx_links *links,
			   const struct lx_link *link)
{
	for (size_t i = 0; i < links->count; i++) {
		const struct lx_link *other = &links->all[i].asked;

		for (size_t j = 0; j < other->count; j++)
			if (!lx_link_find(link, other->rails[j].kind,
					  &other->rails[j].addr))
				return false;
	}
	return true;
}

/* Applications take the first entry that suits them. */
static void put_fullest_first(struct lx_links *links)
{
	for (size_t i = 0; i < links->count; i++) {
		struct lx_named_link fullest = links->all[i];

		if (!has_every_rail(links, &fullest.asked))
			continue;
		memmove(&links->all[1], &links->all[0], i * sizeof(fullest));
		links->all[0] = fullest;
		return;
	}
}

int lx_links_build(struct lx_links *links, const char *text, bool near_only,
		   struct lx_problem *problem)
{
	struct lx_recipe *recipes;
	int count, ret;

	count = lx_recipes_parse(text ? text : lx_default_links(&links->host),
				 &recipes, problem);
	if (count < 0)
		return count;
	links->all = calloc(count, sizeof(*links->all));
	ret = links->all ? 0 : -FI_ENOMEM;
	for (int i = 0; i < count && !ret; i++)
		ret = build_link(&links->all[i], &recipes[i], &links->host,
				 near_only, problem);
	free(recipes);
	links->count = ret ? 0 : count;
	put_fullest_first(links);
	return ret;
}

static void report(const char *subject, const char *what)
{
	struct lx_problem problem;

	lx_problem_set(&problem, "%s: %s", subject, what);
	lx_problem_report(&problem);
}

int lx_links_load(struct lx_links *links, const char *text)
{
	struct lx_settings settings;
	struct lx_problem problem;
	int ret;

	memset(links, 0, sizeof(*links));
	ret = lx_settings_read(&settings);
	if (ret)
		return ret;
	ret = lx_host_discover(&links->host);
	if (ret) {
		report("cannot list the interfaces", fi_strerror(-ret));
		return ret;
	}
	ret = lx_links_build(links, text ? text : settings.prov_links,
			     settings.near_only, &problem);
	if (ret == -FI_EINVAL)
		report("FI_LINKX_PROV_LINKS", problem.text);
	if (ret)
		lx_links_free(links);
	return ret;
}

void lx_links_free(struct lx_links *links)
{
	lx_host_free(&links->host);
	free(links->all);
	links->all = NULL;
	links->count = 0;
}

bool lx_link_uses(const struct lx_link *link, const char *iface)
{
	for (size_t i = 0; i < link->count; i++)
		if (*iface && !strcmp(link->rails[i].iface, iface))
			return true;
	return false;
}

static const char *reason_left_out(const struct lx_named_link *named,
				   const struct lx_iface *iface)
{
	const char *objection = lx_iface_objection(iface, LX_RAIL_TCP);

	if (lx_link_uses(&named->asked, iface->name))
		return "it is far from this process, and FI_LINKX_NEAR_ONLY is on";
	return objection ? objection : "FI_LINKX_PROV_LINKS does not choose it";
}

void lx_survey(const struct lx_named_link *named, const struct lx_iface *iface,
	       struct lx_survey *survey)
{
	const struct lx_link *link = &named->link;

	survey->count = 0;
	for (size_t i = 0; i < link->count; i++)
		if (!strcmp(link->rails[i].iface, iface->name))
			survey->rails[survey->count++] = &link->rails[i];
	survey->reason = survey->count ? NULL : reason_left_out(named, iface);
}
