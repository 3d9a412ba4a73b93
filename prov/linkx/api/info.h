/* What linkx offers, and the way from an fi_info back to a link. */
#ifndef LX_INFO_H
#define LX_INFO_H

#include <rdma/fabric.h>

#include "linkx/rail/spec.h"

/* With as_sockets, entries have what Mercury expects of that provider. */
int lx_getinfo(bool as_sockets, uint32_t version, const char *node,
	       const char *service, uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info);

/*
 * The link that an entry stands for. Where the entry has a source address in
 * the sockaddr form, the first tcp rail has that IP address and port.
 */
int lx_info_link(const struct fi_info *info, struct lx_link *link);

#endif
