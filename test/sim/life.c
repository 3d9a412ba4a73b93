#include <stdio.h>

#include "sim/model.h"
#include "sim/rail.h"

#define LONGEST_WAKE (20 * USEC)
#define LARGEST_DRIFT 100

struct world world;

const struct outfit plain_outfit = {
	.tcp_reads = true,
	.eager_limit = 16 * KIB,
	.batch = 16 * KIB,
	.tx_size = LX_DEFAULT_TX_SIZE,
	.rx_size = LX_DEFAULT_RX_SIZE,
	.min_multi_recv = 64,
	.limits = { .timeout = NEVER,
		    .recv_timeout = NEVER,
		    .peer_timeout = 30 * SEC,
		    .linger = SEC,
		    .unexpected_age = NEVER,
		    .unexpected_bytes = 64 * MIB },
};

uint64_t life_clock(const struct life *life)
{
	return life->clock_offset + sim.now +
	       (int64_t) sim.now * life->drift / 1000000;
}

static void wake_by(struct life *life, uint64_t due)
{
	due = MAX(due, life->frozen_until);
	if (life->state != LIFE_OVER &&
	    due + LONGEST_WAKE < event_due(&life->wake))
		event_at(&life->wake, due + 1 + below(LONGEST_WAKE));
}

void life_wake(struct life *life)
{
	wake_by(life, sim.now);
}

void life_enter(struct life *life, bool fresh_time)
{
	heap.payer = &life->account;
	life->entered = ++sim.serial;
	if (fresh_time)
		life->core.now = life_clock(life);
}

void life_leave(struct life *life)
{
	uint64_t due = lx_core_next_due(&life->core), now = life_clock(life);

	model_check_step(life);
	if (due != NEVER)
		wake_by(life, sim.now + (due - MIN(due, now)));
	if (life->state == LIFE_CLOSING)
		wake_by(life, life->linger_until);
	heap.payer = NULL;
}

static void end(struct life *life)
{
	life->state = LIFE_OVER;
	event_cancel(&life->wake);
	lx_core_close(&life->core);
	rails_close(life);
	require(!life->cq.claimed, "%s keeps %zu places in its queue",
		life->name, life->cq.claimed);
	lx_core_free(&life->core);
	peer_cq_close(&life->cq);
	lx_directory_close(&life->directory);
	peer_table_close(&life->regions.table);
	require(!life->account.bytes, "%s leaks %zu bytes", life->name,
		life->account.bytes);
	model_abandon(life);
	heap.payer = NULL;
}

static void take_turn(struct event *event)
{
	struct life *life = container_of(event, struct life, wake);

	life_enter(life, true);
	rails_poll(life);
	lx_core_progress(&life->core);
	life_leave(life);
	require(timers_next_due(&life->deadlines) > life->core.now,
		"%s lets a deadline pass", life->name);
	life->polled_at = sim.now;
	if (life->state != LIFE_CLOSING)
		return;
	life->settled = lx_core_settled(&life->core);
	if (life->settled || sim.now >= life->linger_until) {
		trace("%s has closed%s", life->name,
		      life->settled ? "" : ", unsettled");
		life_enter(life, true);
		end(life);
	}
}

static void open_core(struct life *life)
{
	const struct outfit *outfit = &life->node->outfit;
	struct lx_core_config config = {
		.life = mix64(++sim.serial),
		.host = life->node->host->id,
		.pid = sim.serial,
		.secret = below(UINT64_MAX),
		.limits = outfit->limits,
		.tx_size = outfit->tx_size,
		.order = outfit->order,
		.regions = &life->regions,
		.rx_port_count = RX_CONTEXTS,
		.rx_size = outfit->rx_size,
	};

	while (lx_core_init(&life->core, &config))
		require(life->account.refusals, "%s cannot open", life->name);
	life->core.directory = &life->directory;
	life->core.on_event = cause_check_event;
	life->core.event_arg = life;
}

static void open_ports(struct life *life)
{
	static const uint64_t counted[] = { FI_SEND, FI_READ, FI_WRITE };

	peer_cq_init(&life->cq, FI_CQ_FORMAT_TAGGED);
	life->tx_port.cq = &life->cq;
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
		life->tx_port.cntrs[lx_counter_index(counted[i])] =
			&life->transmit_count;
	for (size_t i = 0; i < RX_CONTEXTS; i++) {
		life->core.rx_ports[i].cq = &life->cq;
		life->core.rx_ports[i].min_multi_recv =
			life->node->outfit.min_multi_recv;
	}
}

static void take_name(struct life *life)
{
	struct sockaddr_storage sockaddr;
	struct lx_address address;

	lx_core_address(&life->core, &address);
	if (life->node->outfit.by_sockaddr)
		memcpy(life->core.card.name, &sockaddr,
		       lx_netaddr_to_sockaddr(address.contacts, &sockaddr));
	else
		lx_address_encode(&address, life->core.card.name);
}

struct life *life_start(struct node *node)
{
	struct life *life = heap_new(sizeof(*life));

	life->node = node;
	life->previous = node->life;
	node->life = life;
	life->clock_offset = spread(MSEC, 1000000 * SEC);
	life->drift = (int64_t) below(2 * LARGEST_DRIFT + 1) - LARGEST_DRIFT;
	life->wake.fire = take_turn;
	TAILQ_INIT(&life->jobs);
	peer_keyed_init(&life->regions.table);
	life_enter(life, false);
	open_core(life);
	snprintf(life->name, sizeof(life->name), "n%u.%u", node->index,
		 life->core.card.pid);
	life->core.now = life_clock(life);
	open_ports(life);
	rails_open(life);
	take_name(life);
	trace("%s starts on host %u%s", life->name, node->host->id,
	      node->outfit.by_sockaddr ? ", known by sockaddr" : "");
	life_leave(life);
	return life;
}

struct node *node_new(struct host *host, const struct outfit *outfit)
{
	struct node *node = heap_new(sizeof(*node));

	node->index = world.node_count;
	node->host = host;
	node->outfit = *outfit;
	TAILQ_INIT(&node->inbound);
	world.nodes[world.node_count++] = node;
	life_start(node);
	return node;
}

void life_freeze(struct life *life, uint64_t span)
{
	uint64_t due = event_due(&life->wake);

	trace("%s freezes for %.3f ms", life->name, (double) span / MSEC);
	life->frozen_until = fault_until(span);
	if (due < life->frozen_until)
		event_at(&life->wake, life->frozen_until);
}

/* The core is closed with its pipes already cut, which shows any leak. */
void life_crash(struct life *life)
{
	trace("%s crashes", life->name);
	life_enter(life, false);
	rails_sever(life);
	end(life);
}

void life_close(struct life *life)
{
	trace("%s closes", life->name);
	life_enter(life, true);
	life->state = LIFE_CLOSING;
	life->linger_until = fault_until(life->core.limits.linger);
	lx_core_abandon(&life->core);
	model_abandon(life);
	life_leave(life);
	life_wake(life);
}

struct contact *life_contact(const struct life *life, const struct life *other)
{
	struct contact *contact;

	SLIST_FOREACH(contact, &life->contacts, sibling) {
		if (contact_names(contact, other))
			break;
	}
	return contact;
}

static int insert(struct life *life, const uint8_t *name, fi_addr_t *addr)
{
	struct lx_address address;
	const char *why;
	int size = lx_address_decode(&address, name, &why);
	int ret = lx_directory_insert(&life->directory, &address, name, size,
				      addr);

	if (ret)
		return ret;
	ret = lx_core_address_added(&life->core, *addr, &address);
	if (ret)
		lx_directory_remove(&life->directory, *addr);
	return ret;
}

struct contact *life_insert(struct life *life, struct node *node)
{
	struct contact *contact = life_contact(life, node->life);
	fi_addr_t addr;

	if (contact)
		return contact;
	life_enter(life, one_in(2));
	if (!insert(life, node->life->core.card.name, &addr)) {
		trace("%s inserts %s", life->name, node->life->name);
		contact = heap_new(sizeof(*contact));
		contact->node = node;
		contact->life = node->outfit.by_sockaddr ? NULL : node->life;
		contact->addr = addr;
		SLIST_INSERT_HEAD(&life->contacts, contact, sibling);
	}
	life_leave(life);
	return contact;
}

void life_remove(struct life *life, struct contact *contact)
{
	trace("%s removes n%u", life->name, contact->node->index);
	life_enter(life, one_in(2));
	contact->removed = true;
	cause_note_removal(life, contact);
	lx_core_address_removed(&life->core, contact->addr);
	lx_directory_remove(&life->directory, contact->addr);
	life_leave(life);
	SLIST_REMOVE(&life->contacts, contact, contact, sibling);
	model_check_removal(life, contact);
}

void life_park_one(struct life *life)
{
	life_enter(life, true);
	if (lx_core_park_one(&life->core))
		trace("%s parks a peer", life->name);
	life_leave(life);
}
