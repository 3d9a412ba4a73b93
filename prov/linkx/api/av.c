/* Address vectors. Both types give indexes, and an idle entry costs no more. */
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>

#include "base/log.h"
#include "linkx/api/object.h"

#define INSERT_FLAGS (FI_MORE | FI_SYNC_ERR | FI_AV_USER_ID)

static struct lx_av *av_of(struct fid *fid)
{
	return container_of(fid, struct lx_av, fid.fid);
}

/* The distance from one address to the next in an array. */
static size_t stride_of(const struct lx_av *av, const void *addr)
{
	uint32_t format = av->domain->info->addr_format;
	sa_family_t family;

	memcpy(&family, addr, sizeof(family));
	if (format == FI_SOCKADDR_IN ||
	    (format == FI_SOCKADDR && family == AF_INET))
		return sizeof(struct sockaddr_in);
	return format == FI_FORMAT_UNSPEC ? LX_ADDRESS_SIZE :
					    sizeof(struct sockaddr_in6);
}

static bool names_nobody(const struct lx_address *address)
{
	static const uint8_t any[sizeof(address->contacts[0].ip)];

	return !address->life &&
	       !memcmp(address->contacts[0].ip, any, sizeof(any));
}

static void remove_entry(struct lx_av *av, fi_addr_t addr)
{
	struct lx_ep *ep;

	LIST_FOREACH(ep, &av->eps, av_link) {
		if (av->directory.entries[addr].refs > 1)
			break;
		lx_core_address_removed(&ep->core, addr);
		lx_ep_touch(ep);
	}
	lx_directory_remove(&av->directory, addr);
}

static int insert_one(struct lx_av *av, const void *raw, fi_addr_t *addr)
{
	const char *why = "it is the wildcard address";
	struct lx_address address;
	int size = lx_address_decode(&address, raw, &why), ret;
	struct lx_ep *ep;

	if (size < 0 || names_nobody(&address)) {
		LX_WARN("cannot insert an address: %s\n", why);
		return -FI_EINVAL;
	}
	ret = lx_directory_insert(&av->directory, &address, raw, size, addr);
	if (ret)
		return ret;
	if (av->user_ids && av->directory.entries[*addr].refs == 1)
		av->directory.entries[*addr].user_id = FI_ADDR_NOTAVAIL;
	LIST_FOREACH(ep, &av->eps, av_link)
		ret = ret ?: lx_core_address_added(&ep->core, *addr, &address);
	if (ret)
		remove_entry(av, *addr);
	return ret;
}

static int av_insert(struct fid_av *fid, const void *addrs, size_t count,
		     fi_addr_t *results, uint64_t flags, void *context)
{
	struct lx_av *av = av_of(&fid->fid);
	const char *raw = addrs;
	int inserted = 0;

	if (flags & ~INSERT_FLAGS || (flags & FI_AV_USER_ID && av->user_ids))
		return -FI_EBADFLAGS;
	if ((count && !addrs) || (flags & FI_SYNC_ERR && !context) ||
	    (flags & FI_AV_USER_ID && !results))
		return -FI_EINVAL;
	lx_lock(av->domain);
	for (size_t i = 0; i < count; i++, raw += stride_of(av, raw)) {
		fi_addr_t addr;
		int ret = insert_one(av, raw, &addr);

		inserted += !ret;
		if (!ret && flags & FI_AV_USER_ID)
			av->directory.entries[addr].user_id = results[i];
		if (results)
			results[i] = ret ? FI_ADDR_NOTAVAIL : addr;
		if (flags & FI_SYNC_ERR)
			((int *) context)[i] = -ret;
	}
	lx_unlock(av->domain);
	return inserted;
}

static int av_insertsvc(struct fid_av *fid, const char *node,
			const char *service, fi_addr_t *result, uint64_t flags,
			void *context)
{
	uint32_t format = av_of(&fid->fid)->domain->info->addr_format;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
	int ret;

	if (!node || !service)
		return -FI_EINVAL;
	if (format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6)
		hints.ai_family = format == FI_SOCKADDR_IN ? AF_INET : AF_INET6;
	ret = getaddrinfo(node, service, &hints, &found);
	if (ret) {
		LX_WARN("cannot resolve a node and service: %s\n",
			gai_strerror(ret));
		if (result)
			*result = FI_ADDR_NOTAVAIL;
		return -FI_EADDRNOTAVAIL;
	}
	ret = av_insert(fid, found->ai_addr, 1, result, flags, context);
	freeaddrinfo(found);
	return ret;
}

/* An address may come with the index of a receive context in its top bits. */
static struct lx_entry *entry_at(const struct lx_av *av, fi_addr_t *addr)
{
	*addr &= UINT64_MAX >> av->rx_ctx_bits;
	return lx_directory_entry(&av->directory, *addr);
}

static int av_remove(struct fid_av *fid, fi_addr_t *addrs, size_t count,
		     uint64_t flags)
{
	struct lx_av *av = av_of(&fid->fid);
	int ret = 0;

	if (flags)
		return -FI_EBADFLAGS;
	lx_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t addr = addrs[i];

		if (entry_at(av, &addr))
			remove_entry(av, addr);
		else
			ret = -FI_EINVAL;
	}
	lx_unlock(av->domain);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t addr, void *buf, size_t *len)
{
	struct lx_av *av = av_of(&fid->fid);
	const struct lx_entry *entry;
	struct lx_address address;

	lx_lock(av->domain);
	entry = entry_at(av, &addr);
	if (entry) {
		size_t size = lx_entry_decode(entry, &address);

		if (*len)
			memcpy(buf, entry->raw, MIN(*len, size));
		*len = size;
	}
	lx_unlock(av->domain);
	return entry ? 0 : -FI_EINVAL;
}

static const char *av_straddr(struct fid_av *fid, const void *raw, char *buf,
			      size_t *len)
{
	char contact[LX_NETADDR_TEXT] = "";
	struct lx_address address;
	const char *why;
	int size;

	if (lx_address_decode(&address, raw, &why) < 0) {
		*len = snprintf(buf, *len, "invalid://%s", why) + 1;
		return buf;
	}
	if (address.count)
		lx_netaddr_text(address.contacts, contact);
	if (address.life)
		size = snprintf(buf, *len, "fi_linkx://%s/%016" PRIx64, contact,
				address.life);
	else
		size = snprintf(buf, *len, "fi_sockaddr_in%s://%s",
				address.contacts[0].family == 6 ? "6" : "",
				contact);
	*len = size + 1;
	return buf;
}

static int av_set_user_id(struct fid_av *fid, fi_addr_t addr, fi_addr_t user_id,
			  uint64_t flags)
{
	struct lx_av *av = av_of(&fid->fid);
	struct lx_entry *entry;

	if (flags)
		return -FI_EBADFLAGS;
	lx_lock(av->domain);
	entry = entry_at(av, &addr);
	if (entry)
		entry->user_id = user_id;
	lx_unlock(av->domain);
	return entry ? 0 : -FI_EINVAL;
}

static int av_close(struct fid *fid)
{
	struct lx_av *av = av_of(fid);

	if (!LIST_EMPTY(&av->eps))
		return -FI_EBUSY;
	lx_domain_hold(av->domain, -1);
	lx_directory_close(&av->directory);
	free(av);
	return 0;
}

static struct fi_ops fid_ops =
	LX_FID_OPS(av_close, LX_UNSUPPORTED, LX_UNSUPPORTED, LX_UNSUPPORTED);

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = LX_UNSUPPORTED,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = LX_UNSUPPORTED,
	.insert_auth_key = LX_UNSUPPORTED,
	.lookup_auth_key = LX_UNSUPPORTED,
	.set_user_id = av_set_user_id,
};

int lx_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
	       struct fid_av **result, void *context)
{
	struct lx_av *av;

	if (!attr || attr->type > FI_AV_TABLE || attr->rx_ctx_bits < 0 ||
	    attr->rx_ctx_bits > 32)
		return -FI_EINVAL;
	if (attr->name || attr->flags & ~(FI_SYMMETRIC | FI_AV_USER_ID))
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid =
		(struct fid_av){ { FI_CLASS_AV, context, &fid_ops }, &av_ops };
	av->domain = lx_domain_of(&domain->fid);
	av->rx_ctx_bits = attr->rx_ctx_bits;
	av->user_ids = attr->flags & FI_AV_USER_ID;
	lx_domain_hold(av->domain, 1);
	*result = &av->fid;
	return 0;
}
