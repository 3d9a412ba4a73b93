/* Times, sizes and switches, as people type them. */
#ifndef LX_VALUE_H
#define LX_VALUE_H

#include "base/util.h"

#define LX_SPACES " \t\r\n"
#define LX_QUOTES "\"'"

/* Cuts spaces and quotes from both ends, and separators from the end. */
char *lx_trim(char *text, const char *separators);

/* Whether text is one of the words, which spaces divide, in any letter case. */
bool lx_is_word(const char *text, const char *words);

/* Each takes trimmed text, and returns what is wrong with it or NULL. */
const char *lx_parse_time(const char *text, uint64_t *nanoseconds);
const char *lx_parse_size(const char *text, uint64_t *bytes);
const char *lx_parse_switch(const char *text, bool *on);

#endif
