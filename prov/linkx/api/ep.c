/* Opens and closes endpoints. */
#include <sodium.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "linkx/api/info.h"
#include "linkx/api/object.h"
#include "linkx/rail/identity.h"
#include "linkx/topo/settings.h"

int lx_ep_bind_av(struct lx_ep *ep, struct lx_av *av)
{
	struct lx_address address;

	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->av)
		return ep->av == av ? 0 : -FI_EINVAL;
	ep->core.directory = &av->directory;
	for (fi_addr_t addr = 0; addr < av->directory.used; addr++) {
		const struct lx_entry *entry =
			lx_directory_entry(&av->directory, addr);

		if (!entry)
			continue;
		lx_entry_decode(entry, &address);
		if (lx_core_address_added(&ep->core, addr, &address))
			return -FI_ENOMEM;
	}
	ep->av = av;
	ep->rx_ctx_bits = av->rx_ctx_bits;
	LIST_INSERT_HEAD(&av->eps, ep, av_link);
	return 0;
}

int lx_ep_start(struct lx_ep *ep)
{
	return ep->av ? lx_helper_add(ep) : -FI_ENOAV;
}

void lx_ep_settle(struct lx_ep *ep)
{
	struct pollfd fds[LX_MAX_RAIL_FDS];
	struct lx_core *core = &ep->core;
	uint64_t pending = UINT64_MAX, limit = 0;

	for (size_t i = 0; i < ep->rails.fd_count; i++)
		fds[i] = (struct pollfd){ ep->rails.fds[i], POLLIN, 0 };
	for (lx_rails_progress(&ep->rails); !lx_core_settled(core);
	     lx_rails_progress(&ep->rails)) {
		uint64_t until = lx_rails_doze(&ep->rails, true);

		/* A receiver that is only slow is waited for. */
		if (core->stats.pending_sends < pending)
			limit = time_after(clock_now(), core->limits.linger);
		pending = core->stats.pending_sends;
		if (core->now >= limit) {
			LX_ERROR(
				"closing with messages that a peer has not taken; "
				"see FI_LINKX_LINGER\n");
			return;
		}
		lx_unlock(ep->domain);
		lx_sleep(fds, ep->rails.fd_count, MIN(until, limit));
		lx_lock(ep->domain);
	}
}

static void ep_free(struct lx_ep *ep)
{
	lx_rails_close(&ep->rails);
	if (ep->core.rx_ports)
		lx_core_free(&ep->core);
	fi_freeinfo(ep->info);
	free(ep);
}

static int ep_close(struct fid *fid)
{
	struct lx_ep *ep = lx_context_of(fid)->ep;
	struct lx_domain *domain = ep->domain;
	bool was_running = ep->running;

	if (ep->open_contexts)
		return -FI_EBUSY;
	if (was_running)
		lx_helper_remove(ep);
	lx_lock(domain);
	ep->subscriber = NULL;
	ep->core.now = clock_now();
	lx_core_abandon(&ep->core);
	lx_context_unbind(&ep->context);
	if (was_running)
		lx_ep_settle(ep);
	if (ep->dump_stats)
		lx_ep_dump_stats(ep);
	lx_core_close(&ep->core);
	if (ep->av)
		LIST_REMOVE(ep, av_link);
	domain->refs--;
	lx_unlock(domain);
	ep_free(ep);
	return 0;
}

static struct fi_ops fid_ops =
	LX_FID_OPS(ep_close, lx_context_bind, lx_context_control, lx_ext_open);

/* The endpoint's key goes before the domain's, and that before the setting. */
static void choose_auth_key(const struct lx_ep *ep,
			    const struct lx_settings *settings,
			    struct lx_core_config *config)
{
	const struct fi_domain_attr *domain = ep->domain->info->domain_attr;
	const struct fi_ep_attr *own = ep->info->ep_attr;

	if (own->auth_key && own->auth_key_size) {
		config->auth_key = own->auth_key;
		config->auth_key_size = own->auth_key_size;
	} else if (domain->auth_key && domain->auth_key_size) {
		config->auth_key = domain->auth_key;
		config->auth_key_size = domain->auth_key_size;
	} else {
		config->auth_key = settings->auth_key;
		config->auth_key_size = settings->auth_key_size;
	}
}

static int init_core(struct lx_ep *ep, size_t rx_contexts)
{
	const struct fi_info *info = ep->info;
	struct lx_core_config config = {
		.host = lx_host_id(),
		.pid = getpid(),
		.tx_size = info->tx_attr->size ?: LX_DEFAULT_TX_SIZE,
		.rx_size = info->rx_attr->size ?: LX_DEFAULT_RX_SIZE,
		.order = info->tx_attr->msg_order,
		.regions = &ep->domain->regions,
		.rx_port_count = rx_contexts,
	};
	struct lx_settings settings;
	int ret = lx_settings_read(&settings);

	if (ret)
		return ret;
	if (config.tx_size > LX_MAX_TX_SIZE ||
	    config.rx_size > LX_MAX_RX_SIZE || rx_contexts > LX_MAX_CONTEXTS)
		return -FI_EINVAL;
	randombytes_buf(&config.life, sizeof(config.life));
	randombytes_buf(&config.secret, sizeof(config.secret));
	config.life |= 1;
	config.limits = settings.limits;
	choose_auth_key(ep, &settings, &config);
	ep->dump_stats = settings.dump_stats;
	ep->rails_are_named = settings.prov_links;
	ret = lx_core_init(&ep->core, &config);
	ep->core.now = clock_now();
	ep->core.on_event = lx_ep_on_event;
	ep->core.event_arg = ep;
	for (size_t i = 0; i < rx_contexts && !ret; i++)
		ep->core.rx_ports[i].source_err = info->caps & FI_SOURCE_ERR;
	return ret;
}

static void take_name(struct lx_ep *ep)
{
	struct sockaddr_storage sockaddr;
	struct lx_address address;

	lx_core_address(&ep->core, &address);
	if (ep->info->addr_format == FI_FORMAT_UNSPEC) {
		lx_address_encode(&address, ep->core.card.name);
		ep->name_size = LX_ADDRESS_SIZE;
	} else {
		ep->name_size =
			lx_netaddr_to_sockaddr(address.contacts, &sockaddr);
		memcpy(ep->core.card.name, &sockaddr, ep->name_size);
	}
}

static int open_rails(struct lx_ep *ep)
{
	struct lx_link link;
	int ret;

	ret = lx_info_link(ep->info, &link);
	return ret ? ret :
		     lx_rails_open(&ep->rails, &ep->core, &link,
				   ep->rails_are_named);
}

static int open_as(size_t fclass, struct fid_domain *domain,
		   const struct fi_info *info, struct fid_ep **result,
		   void *context)
{
	struct lx_ep *ep;
	size_t rx_contexts;
	int ret;

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr ||
	    !info->domain_attr || info->ep_attr->type != FI_EP_RDM)
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->domain = lx_domain_of(&domain->fid);
	ep->caps = info->caps;
	ep->info = fi_dupinfo(info);
	rx_contexts =
		fclass == FI_CLASS_SEP ? MAX(info->ep_attr->rx_ctx_cnt, 1) : 1;
	ret = (ep->info ? init_core(ep, rx_contexts) : -FI_ENOMEM);
	if (!ret)
		ret = open_rails(ep);
	if (ret) {
		ep_free(ep);
		return ret;
	}
	take_name(ep);
	lx_context_init(&ep->context, ep, fclass, &fid_ops, context);
	if (fclass == FI_CLASS_EP) {
		ep->context.tx.port = &ep->context.tx_port;
		ep->context.rx.port = ep->core.rx_ports;
	}
	lx_domain_hold(ep->domain, 1);
	*result = &ep->context.fid;
	return 0;
}

int lx_ep_open(struct fid_domain *domain, struct fi_info *info,
	       struct fid_ep **ep, void *context)
{
	return open_as(FI_CLASS_EP, domain, info, ep, context);
}

int lx_scalable_ep_open(struct fid_domain *domain, struct fi_info *info,
			struct fid_ep **ep, void *context)
{
	return open_as(FI_CLASS_SEP, domain, info, ep, context);
}
