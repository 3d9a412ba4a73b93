#include <stdatomic.h>
#include <stdbool.h>

#include "roster.h"

#define MAX_CLIENTS 65536

static bool listed[MAX_CLIENTS];
static atomic_bool gone[MAX_CLIENTS], any_gone;
static fi_addr_t addr_end;

/* It may run on linkx's own thread, and must not call linkx. */
static void note_event(const struct fi_linkx_event *event, void *arg)
{
	if (event->type == FI_LINKX_PEER_DOWN && event->addr < MAX_CLIENTS) {
		gone[event->addr] = true;
		any_gone = true;
	}
}

int roster_open(struct rpc_node *node)
{
	struct fi_linkx_ops *ops;
	int ret = fi_open_ops(&node->ep->fid, FI_LINKX_OPS, 0, (void **) &ops,
			      NULL);

	return ret ?: ops->subscribe(node->ep, note_event, NULL);
}

/* The address vector counts inserts: one is the caller's, and one is ours. */
int roster_insert(struct rpc_node *node, const struct sockaddr_in *client,
		  fi_addr_t *addr)
{
	int ret = rpc_node_insert(node, client, addr);

	if (ret || *addr >= MAX_CLIENTS || listed[*addr])
		return ret;
	listed[*addr] = !rpc_node_insert(node, client, addr);
	if (*addr >= addr_end)
		addr_end = *addr + 1;
	return 0;
}

void roster_sweep(struct rpc_node *node)
{
	if (!atomic_exchange(&any_gone, false))
		return;
	for (fi_addr_t addr = 0; addr < addr_end; addr++) {
		if (!atomic_exchange(&gone[addr], false) || !listed[addr])
			continue;
		listed[addr] = false;
		fi_av_remove(node->av, &addr, 1, 0);
	}
}
