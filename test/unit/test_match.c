#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "peer/match.h"
#include "unit/seeded.h"

#include <cmocka.h>

#define SLOTS 300
#define SOURCES 4
#define MANY 100000

/* Each entry's age is the step that added it, or 0 while it is absent. */
struct model {
	struct peer_match match;
	struct peer_posted posted[SLOTS];
	struct peer_unexpected msgs[SLOTS];
	uint64_t posted_age[SLOTS], msg_age[SLOTS];
	uint64_t seed, step, tags, masks;
	unsigned int shift;
	fi_addr_t new_source;
};

static bool takes(const struct peer_posted *posted, fi_addr_t source,
		  uint64_t tag)
{
	return (posted->source == FI_ADDR_UNSPEC || posted->source == source) &&
	       (posted->tag | posted->ignore) == (tag | posted->ignore);
}

static uint64_t random_tag(struct model *model)
{
	return seeded_below(&model->seed, model->tags) << model->shift;
}

static fi_addr_t random_source(struct model *model)
{
	uint64_t back = seeded_below(&model->seed, SOURCES + 1);

	return back ? model->new_source - back : FI_ADDR_UNSPEC;
}

static struct peer_posted random_receive(struct model *model)
{
	struct peer_posted posted = { 0 };
	uint64_t mask = seeded_below(&model->seed, model->masks);

	posted.tag = random_tag(model);
	posted.source = random_source(model);
	posted.ignore = mask == 2 ? UINT64_MAX : mask << model->shift;
	return posted;
}

static void toggle_posted(struct model *model, size_t i)
{
	if (model->posted_age[i]) {
		peer_match_unpost(&model->match, &model->posted[i]);
		model->posted_age[i] = 0;
		return;
	}
	model->posted[i] = random_receive(model);
	peer_match_post(&model->match, &model->posted[i]);
	model->posted_age[i] = ++model->step;
}

static void toggle_message(struct model *model, size_t i)
{
	if (model->msg_age[i]) {
		peer_match_dequeue(&model->match, &model->msgs[i]);
		model->msg_age[i] = 0;
		return;
	}
	model->msgs[i].tag = random_tag(model);
	model->msgs[i].source = random_source(model);
	peer_match_queue(&model->match, &model->msgs[i]);
	model->msg_age[i] = ++model->step;
}

static void match_a_message(struct model *model)
{
	fi_addr_t source = random_source(model);
	uint64_t tag = random_tag(model), *age = model->posted_age;
	size_t best = SLOTS;

	for (size_t i = 0; i < SLOTS; i++) {
		if (age[i] && takes(&model->posted[i], source, tag) &&
		    (best == SLOTS || age[i] < age[best]))
			best = i;
	}
	assert_ptr_equal(peer_match_find_posted(&model->match, source, tag),
			 best < SLOTS ? &model->posted[best] : NULL);
	if (best < SLOTS && seeded_below(&model->seed, 2))
		toggle_posted(model, best);
}

static void match_a_receive(struct model *model)
{
	struct peer_posted posted = random_receive(model);
	struct peer_unexpected *msgs = model->msgs;
	uint64_t *age = model->msg_age;
	size_t best = SLOTS;

	for (size_t i = 0; i < SLOTS; i++) {
		if (age[i] && takes(&posted, msgs[i].source, msgs[i].tag) &&
		    (best == SLOTS || age[i] < age[best]))
			best = i;
	}
	assert_ptr_equal(peer_match_find_unexpected(&model->match,
						    posted.source, posted.tag,
						    posted.ignore),
			 best < SLOTS ? &msgs[best] : NULL);
	if (best < SLOTS && seeded_below(&model->seed, 2))
		toggle_message(model, best);
}

static void name_a_stranger(struct model *model)
{
	struct peer_unexpected *msg;

	TAILQ_FOREACH(msg, &model->match.arrivals, arrival) {
		if (msg->source == FI_ADDR_NOTAVAIL &&
		    seeded_below(&model->seed, 2))
			peer_match_set_source(&model->match, msg,
					      model->new_source);
	}
	model->new_source++;
}

/* Runs with few slots keep emptying the tables; runs with many grow them. */
static void run_model(uint64_t run,
		      void (*toggle)(struct model *model, size_t i),
		      void (*match)(struct model *model))
{
	struct model *model = calloc(1, sizeof(*model));
	size_t slots = run % 3 ? SLOTS : 5;

	assert_non_null(model);
	model->seed = run;
	model->tags = 1 << seeded_below(&model->seed, 9);
	model->masks = 1 << seeded_below(&model->seed, 5);
	model->shift = seeded_below(&model->seed, 56);
	model->new_source = SOURCES;
	peer_match_init(&model->match);
	for (int step = 1; step <= 4000; step++) {
		toggle(model, seeded_below(&model->seed, slots));
		match(model);
		if (step % 500 == 0)
			name_a_stranger(model);
	}
	peer_match_close(&model->match);
	free(model);
}

static void peer_match_find_posted__agrees_with_a_scan(void **state)
{
	for (uint64_t run = 0; run < 100; run++)
		run_model(run, toggle_posted, match_a_message);
}

static void peer_match_find_unexpected__agrees_with_a_scan(void **state)
{
	for (uint64_t run = 0; run < 100; run++)
		run_model(run, toggle_message, match_a_receive);
}

static void peer_match_find_posted__finds_many_in_reverse(void **state)
{
	struct peer_posted *posted = calloc(MANY, sizeof(*posted));
	struct peer_match match;

	assert_non_null(posted);
	peer_match_init(&match);
	for (uint64_t i = 0; i < MANY; i++) {
		posted[i].tag = i << 47;
		peer_match_post(&match, &posted[i]);
	}
	for (uint64_t i = MANY; i--;) {
		assert_ptr_equal(peer_match_find_posted(&match, 0, i << 47),
				 &posted[i]);
		peer_match_unpost(&match, &posted[i]);
	}
	assert_null(match.patterns);
	peer_match_close(&match);
	free(posted);
}

static void peer_match_unpost__keeps_few_idle_patterns(void **state)
{
	struct peer_posted posted[100] = { 0 };
	struct peer_match match;

	peer_match_init(&match);
	for (size_t i = 0; i < ARRAY_SIZE(posted); i++) {
		posted[i].ignore = i;
		peer_match_post(&match, &posted[i]);
	}
	/* A message that passes them all by has them indexed. */
	assert_null(peer_match_find_posted(&match, 0, UINT64_MAX));
	for (size_t i = 0; i < ARRAY_SIZE(posted); i++)
		peer_match_unpost(&match, &posted[i]);
	assert_null(match.patterns);
	assert_in_range(match.idle_count, 1, 16);
	peer_match_close(&match);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(peer_match_find_posted__agrees_with_a_scan),
		cmocka_unit_test(peer_match_find_posted__finds_many_in_reverse),
		cmocka_unit_test(
			peer_match_find_unexpected__agrees_with_a_scan),
		cmocka_unit_test(peer_match_unpost__keeps_few_idle_patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
