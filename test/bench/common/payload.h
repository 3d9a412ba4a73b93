/* Buffers whose contents show that a fast result was also a right one. */
#ifndef BENCH_PAYLOAD_H
#define BENCH_PAYLOAD_H

#include <stddef.h>

/* Both return whole pages, already resident, to be given to free(). */
void *payload_alloc_blank(size_t size);
void *payload_alloc_filled(size_t size);

/* Quits unless the buffer holds what payload_alloc_filled() gives. */
void payload_check(const void *buffer, size_t size);

#endif
