/* What every libFuzzer target here needs. Include it once in each. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

/* The api layer, which defines this, is not linked in. */
struct fi_provider lx_prov = { .name = "linkx" };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
