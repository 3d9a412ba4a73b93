/* What the API tests that run only in guests have in common. */
#ifndef VERBS_H
#define VERBS_H

#include "api/harness/stream.h"

#define IN_GUESTS .setups = VERBS

/* Returns in both ranks once each has every verbs lane up. */
void await_verbs(void);
#define await_verbs() MARKED(await_verbs())

#endif
