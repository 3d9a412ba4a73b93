#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/harness/ops.h"

struct endpoint me;

void check_return(ssize_t got, ssize_t wanted, const char *call,
		  const char *file, int line)
{
	if (got != wanted)
		fail_msg("%s:%d: %s returned %zd (%s), not %zd", file, line,
			 call, got, fi_strerror(got < 0 ? -got : 0), wanted);
}

struct fi_info *make_hints(const struct config *config)
{
	const char *provider = getenv("FI_PROVIDER");
	struct fi_info *hints = fi_allocinfo();

	assert_non_null(hints);
	hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE |
		      config->caps;
	hints->addr_format = config->port ? FI_SOCKADDR_IN : FI_FORMAT_UNSPEC;
	hints->fabric_attr->prov_name = strdup(provider ? provider : "linkx");
	hints->domain_attr->threading = config->threading ?: FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = config->progress;
	hints->domain_attr->av_type = config->av_type;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->size = config->tx_size;
	hints->tx_attr->msg_order = FI_ORDER_SAS | config->order;
	hints->rx_attr->msg_order = FI_ORDER_SAS | config->order;
	if (config->auth_key) {
		hints->ep_attr->auth_key = (uint8_t *) strdup(config->auth_key);
		hints->ep_attr->auth_key_size = strlen(config->auth_key);
	}
	return hints;
}

void keep(struct fid *fid)
{
	assert_true(me.kept_count < MAX_KEPT);
	me.kept[me.kept_count++] = fid;
}

static void find_info(const struct config *config)
{
	struct fi_info *hints = make_hints(config);
	char node[32];

	snprintf(node, sizeof(node), "10.77.0.%d", host_of(rank) + 1);
	assert_ok(fi_getinfo(
		API_VERSION, config->port && !config->wildcard ? node : NULL,
		config->port, config->port ? FI_SOURCE : 0, hints, &me.info));
	fi_freeinfo(hints);
}

void open_domain(const struct config *config)
{
	struct fi_av_attr av_attr = { .type = config->av_type };
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_attr cq_attr = {
		.format = config->format ?: FI_CQ_FORMAT_TAGGED,
		.wait_obj = config->wait,
	};

	me.config = *config;
	find_info(config);
	assert_ok(fi_fabric(me.info->fabric_attr, &me.fabric, NULL));
	keep(&me.fabric->fid);
	assert_ok(fi_domain(me.fabric, me.info, &me.domain, NULL));
	keep(&me.domain->fid);
	assert_ok(fi_av_open(me.domain, &av_attr, &me.av, NULL));
	keep(&me.av->fid);
	assert_ok(fi_cq_open(me.domain, &cq_attr, &me.cq, NULL));
	keep(&me.cq->fid);
	for (int i = 0; config->counters && i < COUNTERS; i++) {
		assert_ok(fi_cntr_open(me.domain, &cntr_attr, &me.counters[i],
				       NULL));
		keep(&me.counters[i]->fid);
	}
}

struct fid_ep *add_endpoint(void)
{
	static const uint64_t events[COUNTERS] = {
		FI_SEND, FI_RECV,	  FI_WRITE,
		FI_READ, FI_REMOTE_WRITE, FI_REMOTE_READ,
	};
	struct fid_ep *ep;

	assert_ok(fi_endpoint(me.domain, me.info, &ep, NULL));
	keep(&ep->fid);
	assert_ok(fi_ep_bind(ep, &me.av->fid, 0));
	assert_ok(fi_ep_bind(ep, &me.cq->fid,
			     FI_TRANSMIT | FI_RECV | me.config.cq_flags));
	for (int i = 0; me.config.counters && i < COUNTERS; i++)
		assert_ok(fi_ep_bind(ep, &me.counters[i]->fid, events[i]));
	assert_ok(fi_enable(ep));
	return ep;
}

void open_endpoint(const struct config *config)
{
	open_domain(config);
	me.ep = add_endpoint();
	publish_endpoint(me.ep);
	if (!strcmp(me.info->fabric_attr->prov_name, "linkx"))
		assert_ok(fi_open_ops(&me.ep->fid, FI_LINKX_OPS, 0,
				      (void **) &me.ops, NULL));
}

void close_endpoint(void)
{
	while (me.kept_count)
		assert_ok(fi_close(me.kept[--me.kept_count]));
	if (me.info)
		fi_freeinfo(me.info);
	me = (struct endpoint){ 0 };
	free_all_ops();
}

void publish_endpoint(struct fid_ep *ep)
{
	char name[MAX_ADDRESS];
	size_t len = sizeof(name);

	assert_ok(fi_getname(&ep->fid, name, &len));
	publish_name(name, len);
}

void insert_rank(int of_rank)
{
	assert_returns(fi_av_insert(me.av, name_of(of_rank), 1,
				    &me.addr[of_rank], 0, NULL),
		       1);
}

void exchange_addresses(void)
{
	barrier();
	for (int i = 0; i < ranks; i++)
		insert_rank(i);
	barrier();
}

static struct fi_linkx_ops *linkx_ops(void)
{
	if (!me.ops)
		fail_msg("this test needs the extensions of linkx");
	return me.ops;
}

void set_option(int name, uint64_t value)
{
	assert_ok(fi_setopt(&me.ep->fid, FI_OPT_ENDPOINT, name, &value,
			    sizeof(value)));
}

struct fi_linkx_stats stats(void)
{
	struct fi_linkx_stats result;

	assert_ok(linkx_ops()->stats(me.ep, &result));
	return result;
}

const char *rail_name(int rail)
{
	if (setup == TCP)
		return rail ? "tcp:rail1" : "tcp:rail0";
	return rail ? "ofi_rxm:rail1" : "ofi_rxm:rail0";
}

struct fi_linkx_rail_stats rail_stats(const char *text)
{
	struct fi_linkx_rail_stats sum = { 0 }, rail;

	for (size_t i = 0; !linkx_ops()->rail_stats(me.ep, i, &rail); i++) {
		if (!strstr(rail.name, text))
			continue;
		memcpy(sum.name, rail.name, sizeof(sum.name));
		sum.sent_bytes += rail.sent_bytes;
		sum.received_bytes += rail.received_bytes;
		sum.pulled_bytes += rail.pulled_bytes;
		sum.lanes_up += rail.lanes_up;
		sum.lane_failures += rail.lane_failures;
	}
	return sum;
}
