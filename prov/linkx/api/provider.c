/* What libfabric loads. */
#include <sodium.h>

#include "base/log.h"
#include "linkx/api/info.h"
#include "linkx/api/object.h"
#include "linkx/rail/lookup.h"
#include "linkx/topo/settings.h"

#define SOCKETS_FOLDER "linkx-as-sockets"

static int getinfo(uint32_t version, const char *node, const char *service,
		   uint64_t flags, const struct fi_info *hints,
		   struct fi_info **info)
{
	if (lx_lookup_active())
		return lx_lookup_getinfo(version, node, service, flags, hints,
					 info);
	return lx_getinfo(false, version, node, service, flags, hints, info);
}

static int getinfo_as_sockets(uint32_t version, const char *node,
			      const char *service, uint64_t flags,
			      const struct fi_info *hints,
			      struct fi_info **info)
{
	return lx_getinfo(true, version, node, service, flags, hints, info);
}

static int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
		       void *context)
{
	if (lx_lookup_active())
		return lx_lookup_fabric(attr, fabric, context);
	return lx_fabric_open(attr, fabric, context);
}

struct fi_provider lx_prov = {
	.name = "linkx",
	.version = FI_VERSION(0, 1),
	.getinfo = getinfo,
	.fabric = open_fabric,
};

/* Of two providers with one name, libfabric keeps the higher version. */
static struct fi_provider as_sockets = {
	.name = "sockets",
	.version = FI_VERSION(999, 0),
	.getinfo = getinfo_as_sockets,
	.fabric = lx_fabric_open,
};

ssize_t lx_unsupported(void)
{
	return -FI_ENOSYS;
}

FI_EXT_INI;

/*
 * libfabric calls this once for each name that it finds the library under, and
 * the folder for Mercury holds two.
 */
FI_EXT_INI
{
	const char *path = getenv("FI_PROVIDER_PATH");
	static unsigned int calls;

	if (++calls == 1 && sodium_init() >= 0) {
		lx_prov.fi_version = as_sockets.fi_version = fi_version();
		lx_settings_define();
		return &lx_prov;
	}
	return calls == 2 && path && strstr(path, SOCKETS_FOLDER) ?
		       &as_sockets :
		       NULL;
}
