#include "peer/match.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

#define MAX_IDLE_PATTERNS 8

struct peer_pattern {
	struct peer_pattern *next;
	struct peer_table table;
};

static struct peer_key pattern_mask(fi_addr_t source, uint64_t ignore)
{
	return (struct peer_key){
		.tag = ~ignore,
		.source = source == FI_ADDR_UNSPEC ? 0 : UINT64_MAX,
	};
}

static bool has_mask(const struct peer_table *table, struct peer_key mask)
{
	return table->mask.tag == mask.tag && table->mask.source == mask.source;
}

static void free_patterns(struct peer_pattern *pattern)
{
	while (pattern) {
		struct peer_pattern *next = pattern->next;

		peer_table_close(&pattern->table);
		free(pattern);
		pattern = next;
	}
}

void peer_match_init(struct peer_match *match)
{
	*match = (struct peer_match){ 0 };
	TAILQ_INIT(&match->line);
	TAILQ_INIT(&match->arrivals);
	for (size_t i = 0; i < PEER_MATCH_INDEXES; i++)
		peer_table_init(&match->indexes[i],
				offsetof(struct peer_unexpected, links) +
					i * sizeof(struct peer_link) -
					offsetof(struct peer_unexpected, key));
}

void peer_match_close(struct peer_match *match)
{
	free_patterns(match->patterns);
	free_patterns(match->idle_patterns);
	for (size_t i = 0; i < PEER_MATCH_INDEXES; i++)
		peer_table_close(&match->indexes[i]);
}

/* An empty table suits any mask, so any idle pattern will do. */
static struct peer_pattern *take_idle_pattern(struct peer_match *match)
{
	struct peer_pattern *pattern = match->idle_patterns;

	if (likely(pattern)) {
		match->idle_patterns = pattern->next;
		match->idle_count--;
		return pattern;
	}
	pattern = malloc(sizeof(*pattern));
	if (pattern)
		peer_table_init(&pattern->table,
				offsetof(struct peer_posted, link) -
					offsetof(struct peer_posted, key));
	return pattern;
}

static struct peer_pattern *get_pattern(struct peer_match *match,
					struct peer_key mask)
{
	struct peer_pattern *pattern;

	for (pattern = match->patterns; pattern; pattern = pattern->next) {
		if (has_mask(&pattern->table, mask))
			return pattern;
	}
	pattern = take_idle_pattern(match);
	if (unlikely(!pattern))
		return NULL;
	pattern->table.mask = mask;
	pattern->next = match->patterns;
	match->patterns = pattern;
	return pattern;
}

static void retire_pattern(struct peer_match *match,
			   struct peer_pattern *pattern)
{
	struct peer_pattern **place = &match->patterns;

	while (*place != pattern)
		place = &(*place)->next;
	*place = pattern->next;

	if (unlikely(match->idle_count == MAX_IDLE_PATTERNS)) {
		pattern->next = NULL;
		free_patterns(pattern);
		return;
	}
	pattern->next = match->idle_patterns;
	match->idle_patterns = pattern;
	match->idle_count++;
}

SIDE_PATH void peer_match_unindex(struct peer_match *match,
				  struct peer_posted *posted)
{
	struct peer_pattern *pattern = posted->pattern;

	peer_table_remove(&pattern->table, &posted->link);
	if (!pattern->table.queues)
		retire_pattern(match, pattern);
}

static struct peer_posted *find_indexed(const struct peer_match *match,
					struct peer_key key)
{
	struct peer_posted *earliest = NULL, *posted;
	struct peer_pattern *pattern;

	for (pattern = match->patterns; pattern; pattern = pattern->next) {
		struct peer_link *link = peer_table_first(&pattern->table, key);

		if (!link)
			continue;
		posted = container_of(link, struct peer_posted, link);
		if (!earliest || posted->order < earliest->order)
			earliest = posted;
	}
	return earliest;
}

/* Without the memory for a new pattern, the receive just stays in line. */
static void index_posted(struct peer_match *match, struct peer_posted *posted)
{
	posted->pattern = get_pattern(
		match, pattern_mask(posted->source, posted->ignore));
	if (unlikely(!posted->pattern))
		return;
	TAILQ_REMOVE(&match->line, posted, in_line);
	posted->order = match->next_order++;
	peer_table_append(&posted->pattern->table, &posted->link);
}

SIDE_PATH struct peer_posted *peer_match_search_posted(struct peer_match *match,
						       fi_addr_t source,
						       uint64_t tag)
{
	struct peer_posted *posted, *next;

	posted = find_indexed(match, (struct peer_key){ tag, source });
	if (posted)
		return posted;
	TAILQ_FOREACH_SAFE(posted, &match->line, in_line, next) {
		if (peer_posted_takes(posted, source, tag))
			return posted;
		if (posted == TAILQ_FIRST(&match->line))
			index_posted(match, posted);
	}
	return NULL;
}

void peer_match_queue(struct peer_match *match, struct peer_unexpected *msg)
{
	TAILQ_INSERT_TAIL(&match->arrivals, msg, arrival);
	for (size_t i = 0; i < match->index_count; i++)
		peer_table_append(&match->indexes[i], &msg->links[i]);
}

void peer_match_dequeue(struct peer_match *match, struct peer_unexpected *msg)
{
	TAILQ_REMOVE(&match->arrivals, msg, arrival);
	for (size_t i = 0; i < match->index_count; i++)
		peer_table_remove(&match->indexes[i], &msg->links[i]);
	if (TAILQ_EMPTY(&match->arrivals))
		match->index_count = 0;
}

/* Returns PEER_MATCH_INDEXES if other patterns have taken them all. */
static size_t get_index(struct peer_match *match, struct peer_key mask)
{
	struct peer_unexpected *msg;
	size_t i = 0;

	while (i < match->index_count && !has_mask(&match->indexes[i], mask))
		i++;
	if (i < match->index_count || i == PEER_MATCH_INDEXES)
		return i;

	match->index_count++;
	match->indexes[i].mask = mask;
	TAILQ_FOREACH(msg, &match->arrivals, arrival)
		peer_table_append(&match->indexes[i], &msg->links[i]);
	return i;
}

SIDE_PATH static struct peer_unexpected *
search_unexpected(struct peer_match *match, struct peer_key key,
		  struct peer_key mask)
{
	size_t i = get_index(match, mask);
	struct peer_unexpected *msg;
	struct peer_link *link;

	if (likely(i < PEER_MATCH_INDEXES)) {
		link = peer_table_first(&match->indexes[i], key);
		if (!link)
			return NULL;
		return container_of(link - i, struct peer_unexpected, links);
	}
	TAILQ_FOREACH(msg, &match->arrivals, arrival) {
		if (peer_key_equal(msg->key, key, mask))
			return msg;
	}
	return NULL;
}

struct peer_unexpected *peer_match_find_unexpected(struct peer_match *match,
						   fi_addr_t source,
						   uint64_t tag,
						   uint64_t ignore)
{
	struct peer_unexpected *oldest = TAILQ_FIRST(&match->arrivals);
	struct peer_key key = { .tag = tag, .source = source };
	struct peer_key mask = pattern_mask(source, ignore);

	/* A program that receives in order of arrival never needs an index. */
	if (!oldest || peer_key_equal(oldest->key, key, mask))
		return oldest;
	return search_unexpected(match, key, mask);
}

void peer_match_set_source(struct peer_match *match,
			   struct peer_unexpected *msg, fi_addr_t source)
{
	for (size_t i = 0; i < match->index_count; i++) {
		if (match->indexes[i].mask.source)
			peer_table_remove(&match->indexes[i], &msg->links[i]);
	}
	msg->source = source;
	for (size_t i = 0; i < match->index_count; i++) {
		if (match->indexes[i].mask.source)
			peer_table_append(&match->indexes[i], &msg->links[i]);
	}
}
