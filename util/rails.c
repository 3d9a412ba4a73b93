/* fi_linkx rails: what the provider would open on this host. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "linkx/topo/links.h"
#include "session.h"
#include "tool.h"

static int mtu_of(const char *iface)
{
	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };

	if (sock < 0)
		return 0;
	memcpy(request.ifr_name, iface, sizeof(request.ifr_name));
	ioctl(sock, SIOCGIFMTU, &request);
	close(sock);
	return request.ifr_mtu;
}

static json_t *describe_rail(const struct lx_rail_spec *rail)
{
	char ip[INET6_ADDRSTRLEN], subnet[LX_NETADDR_TEXT];

	if (rail->kind == LX_RAIL_SHM)
		return json_pack("{ss}", "provider", "shm");
	inet_ntop(rail->addr.family == 4 ? AF_INET : AF_INET6, rail->addr.ip,
		  ip, sizeof(ip));
	return json_pack("{ss ss so so ss si sI si sb}", "provider",
			 lx_provider_name(rail->kind), "subnet",
			 lx_subnet_text(&rail->addr, subnet), "interface",
			 json_text(rail->iface), "device",
			 json_text(rail->device), "ip", ip, "mtu",
			 mtu_of(rail->iface), "megabits_per_second",
			 (json_int_t) rail->speed, "distance", rail->distance,
			 "standby", rail->standby);
}

static json_t *describe_link(const struct lx_named_link *named,
			     const struct lx_host *host)
{
	json_t *link = json_pack("{so s[] s[]}", "name", json_text(named->name),
				 "rails", "left_out");
	struct lx_survey survey;

	for (size_t i = 0; i < named->link.count; i++)
		append_at(link, "rails", describe_rail(&named->link.rails[i]));
	for (size_t i = 0; i < host->count; i++) {
		lx_survey(named, &host->ifaces[i], &survey);
		if (survey.reason)
			append_at(link, "left_out",
				  json_pack("{so ss}", "interface",
					    json_text(host->ifaces[i].name),
					    "reason", survey.reason));
	}
	return link;
}

/* The names come from the installed provider, which shows that it loads. */
json_t *describe_links(void)
{
	struct fi_info *entries = find_entries(NULL, NULL, 0);
	json_t *all = entries ? json_array() : NULL;
	struct lx_links links;

	for (struct fi_info *entry = entries; entry; entry = entry->next) {
		if (lx_links_load(&links, entry->domain_attr->name)) {
			json_decref(all);
			all = NULL;
			break;
		}
		json_array_append_new(all,
				      describe_link(links.all, &links.host));
		lx_links_free(&links);
	}
	fi_freeinfo(entries);
	return all;
}

static bool same_group(const json_t *a, const json_t *b)
{
	return !strcmp(text_at(a, "provider"), text_at(b, "provider")) &&
	       !strcmp(text_at(a, "subnet"), text_at(b, "subnet"));
}

static void print_rail(const json_t *rail)
{
	printf("    %-10s %-15s ", text_at(rail, "interface"),
	       text_at(rail, "ip"));
	if (*text_at(rail, "device"))
		printf("%s, ", text_at(rail, "device"));
	if (number_at(rail, "megabits_per_second"))
		printf("%lld Mbit/s, ", number_at(rail, "megabits_per_second"));
	printf("MTU %lld, distance %lld%s\n", number_at(rail, "mtu"),
	       number_at(rail, "distance"),
	       flag_at(rail, "standby") ? ", stands by" : "");
}

/* Prints nothing unless the rail is the first of its group. */
static void print_group(const json_t *link, const json_t *first)
{
	bool begun = false;
	const json_t *rail;

	FOR_EACH(rail, link, "rails") {
		if (!same_group(rail, first))
			continue;
		if (!begun && rail != first)
			return;
		if (!begun)
			printf("  %s %s\n", text_at(rail, "provider"),
			       *text_at(rail, "subnet") ?
				       text_at(rail, "subnet") :
				       "within this host");
		begun = true;
		if (*text_at(rail, "ip"))
			print_rail(rail);
	}
}

static void print_link(const json_t *link)
{
	const json_t *rail, *iface;

	printf("link %s\n", text_at(link, "name"));
	FOR_EACH(rail, link, "rails")
		print_group(link, rail);
	if (count_at(link, "left_out"))
		puts("  left out");
	FOR_EACH(iface, link, "left_out")
		printf("    %-10s %s\n", text_at(iface, "interface"),
		       text_at(iface, "reason"));
}

enum status run_rails(const struct options *options)
{
	json_t *result = json_pack("{so}", "links", describe_links());
	const json_t *link;

	if (!result)
		return STATUS_FAILED;
	if (options->json) {
		print_json(result);
	} else {
		FOR_EACH(link, result, "links")
			print_link(link);
	}
	json_decref(result);
	return STATUS_OK;
}
