/* Where this process is, by what the kernel says and not by its hostname. */
#ifndef LX_IDENTITY_H
#define LX_IDENTITY_H

#include <stdint.h>

/* Equal for processes that have the same network interfaces. */
uint64_t lx_host_id(void);

/* Equal for processes that can use shm with each other. */
uint64_t lx_shm_reach(void);

#endif
