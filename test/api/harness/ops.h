/*
 * Operations with their buffers. An operation is its own context, and progress
 * files each completion in it; a second one fails the test.
 */
#ifndef API_OPS_H
#define API_OPS_H

#include <errno.h>
#include <time.h>

#include "api/harness/endpoint.h"

#define ANY (-1)	     /* as a rank to receive from */
#define SMALL ((size_t) 200) /* eager on every rail */
#define LARGE (MIB + 3)	     /* eager on none */
#define BLANK 0xee

#if defined(__has_feature)
#define SANITIZED \
	(__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

struct op {
	struct fi_linkx_context context;
	char *buf;
	size_t len;
	uint64_t tag;
	atomic_bool done;
	struct fi_cq_err_entry entry;
	fi_addr_t source;
	char *why; /* fi_cq_strerror of a failure */
	LIST_ENTRY(op) link;
};

/* Completions that have no context, as those of remote CQ data. */
extern struct fi_cq_err_entry last_remote_event;
extern size_t remote_events;

/* A payload whose seed is n higher is the same, 8n bytes further on. */
void fill(void *buf, size_t len, uint64_t seed);
void assert_filled(const void *buf, size_t len, uint64_t seed);
void assert_blank(const void *buf, size_t len);

struct op *blank_op(size_t len, uint64_t tag);
/* The payload's seed is the tag. */
struct op *filled_op(size_t len, uint64_t tag);
/* Gives the operation a timeout, which the post functions ask for. */
struct op *within(uint64_t timeout, struct op *op);
void free_op(struct op *op);
void free_all_ops(void);
/* A blank buffer that peers may reach until the endpoint closes. */
char *expose(size_t len, uint64_t key);

/* Polls the CQ once. Returns whether it held anything. */
bool progress(void);
void progress_for(uint64_t span);

#define UNTIL(condition)                      \
	for (MARKED((void) 0); !(condition);) \
	progress()

/* Repeats a call for as long as it asks for that. */
#define POST(call)                                                    \
	do {                                                          \
		ssize_t post_ret;                                     \
                                                                      \
		while ((post_ret = (call)) == -FI_EAGAIN)             \
			progress();                                   \
		check_return(post_ret, 0, #call, __FILE__, __LINE__); \
	} while (0)

ssize_t try_send(int to, struct op *op, uint64_t flags);
struct op *post_send(int to, struct op *op, uint64_t flags);
struct op *post_recv(int from, struct op *op, uint64_t ignore, uint64_t flags);
struct op *start_send(int to, size_t len, uint64_t tag);
struct op *start_recv(int from, size_t len, uint64_t tag);
/* The flags hold FI_READ or FI_WRITE. */
struct op *post_rma(int to, struct op *op, uint64_t offset, uint64_t key,
		    uint64_t flags);
void cancel(struct op *op);

/* Returns the completion's error, or 0. */
int outcome(struct op *op);
void expect(struct op *op, int err);
void expect_pending(struct op *op);
void expect_peer_dead(struct op *op);
/* The receive succeeds, with what filled_op(len, tag) holds. */
void expect_message(struct op *op, size_t len, uint64_t tag);
void send_now(int to, size_t len, uint64_t tag);
void recv_now(int from, size_t len, uint64_t tag);
/* Two ranks that name each other exchange a message. */
void greet(int peer);

#define outcome(...) MARKED(outcome(__VA_ARGS__))
#define expect(...) MARKED(expect(__VA_ARGS__))
#define expect_pending(...) MARKED(expect_pending(__VA_ARGS__))
#define expect_peer_dead(...) MARKED(expect_peer_dead(__VA_ARGS__))
#define expect_message(...) MARKED(expect_message(__VA_ARGS__))
#define send_now(...) MARKED(send_now(__VA_ARGS__))
#define recv_now(...) MARKED(recv_now(__VA_ARGS__))
#define greet(...) MARKED(greet(__VA_ARGS__))

uint64_t clock_ns(clockid_t clock);
uint64_t now(void);
size_t resident_bytes(void);
size_t open_descriptors(void);
uint64_t tx_bytes(const char *interface);

#endif
