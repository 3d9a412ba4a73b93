/* The provider that libfabric knows us by, and its log. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

extern struct fi_provider lx_prov;

#define LX_WARN(...) FI_WARN(&lx_prov, FI_LOG_CORE, __VA_ARGS__)
#define LX_INFO(...) FI_INFO(&lx_prov, FI_LOG_CORE, __VA_ARGS__)

/* For what the user must fix: libfabric's default level hides warnings. */
#define LX_ERROR(...)                                                  \
	fi_log(&lx_prov, FI_LOG_WARN, FI_LOG_CORE, __func__, __LINE__, \
	       __VA_ARGS__)

#endif
