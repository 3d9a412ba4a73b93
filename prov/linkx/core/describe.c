/* Words for people: peers' names, the texts of errors, and events. */
#include <stdarg.h>
#include <stdio.h>

#include "linkx/core/peer.h"

PRINTF_LIKE(2, 3)
static void append(char text[LX_MAX_ERR_DATA], const char *format, ...)
{
	size_t len = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + len, LX_MAX_ERR_DATA - len, format, args);
	va_end(args);
}

void lx_peer_name(struct lx_peer *peer, const struct lx_address *address)
{
	char text[LX_NETADDR_TEXT] = "no address";
	struct lx_address own;
	const char *why;

	if (!address) {
		lx_address_decode(&own, peer->card->name, &why);
		address = &own;
	}
	if (address->count)
		lx_netaddr_text(address->contacts, text);
	if (peer->card)
		snprintf(peer->name, sizeof(peer->name), "%s (pid %u)", text,
			 peer->card->pid);
	else
		snprintf(peer->name, sizeof(peer->name), "%s", text);
}

static void list_networks(const struct lx_peer *peer, char *text)
{
	const struct lx_card *card = &peer->core->card;
	const struct lx_entry *entry =
		lx_directory_entry(peer->core->directory, peer->addr);
	char net[LX_NETADDR_TEXT];
	struct lx_address address;

	append(text, "; our networks:");
	for (size_t i = 0; i < card->rail_count; i++) {
		if (card->rails[i].kind == LX_RAIL_TCP)
			append(text, " %s",
			       lx_subnet_text(&card->rails[i].addr, net));
	}
	if (!entry)
		return;
	lx_entry_decode(entry, &address);
	append(text, "; its addresses:");
	for (size_t i = 0; i < address.count; i++)
		append(text, " %s", lx_netaddr_text(&address.contacts[i], net));
}

const char *lx_lane_failure(const struct lx_lane *lane)
{
	if (lane->err)
		return fi_strerror(lane->err);
	return lane->cause ? lx_cause_text(lane->cause) : "no answer";
}

static void describe_failure(const struct lx_peer *peer, enum lx_cause cause,
			     char *text, int *rail_err)
{
	const struct lx_lane *lane;

	append(text, "%s", lx_cause_text(cause));
	if (cause < LX_REFUSED)
		return;
	if (cause == LX_WRONG_VERSION)
		append(text, " (ours is %d, the peer's %d)",
		       LX_PROTOCOL_VERSION, peer->remote_version);
	TAILQ_FOREACH(lane, &peer->lanes, sibling) {
		append(text, "; %s: %s", lane->rail->stats.name,
		       lx_lane_failure(lane));
		*rail_err = lane->err ?: *rail_err;
	}
	if (cause == LX_UNREACHABLE && !peer->card)
		list_networks(peer, text);
}

void lx_peer_explain(const struct lx_peer *peer, enum lx_cause cause,
		     char text[LX_MAX_ERR_DATA], int *rail_err)
{
	/*
	 * Many operations can expire at once, so the usual case avoids printf.
	 */
	char *end = stpcpy(stpcpy(stpcpy(text, "peer "), peer->name), ": ");

	if (cause < LX_REFUSED)
		stpcpy(end, lx_cause_text(cause));
	else
		describe_failure(peer, cause, text, rail_err);
}

static void announce(const struct lx_peer *peer, enum fi_linkx_event_type type,
		     const char *rail, const char *cause)
{
	struct fi_linkx_event event = { type, peer->addr, peer->name, rail,
					cause };

	if (peer->core->on_event)
		peer->core->on_event(&event, peer->core->event_arg);
}

void lx_peer_announce(const struct lx_peer *peer, enum lx_cause cause)
{
	char text[LX_MAX_ERR_DATA] = "";
	int rail_err = 0;

	if (cause == LX_OK) {
		announce(peer, FI_LINKX_PEER_UP, NULL, "met");
		return;
	}
	describe_failure(peer, cause, text, &rail_err);
	announce(peer, FI_LINKX_PEER_DOWN, NULL, text);
}

void lx_lane_announce(const struct lx_lane *lane)
{
	char text[LX_MAX_ERR_DATA] = "";

	if (lane->state == LX_LANE_UP) {
		announce(lane->peer, FI_LINKX_LANE_UP, lane->rail->stats.name,
			 "answered");
		return;
	}
	append(text, "%s", lx_cause_text(lane->cause));
	if (lane->err)
		append(text, ": %s", fi_strerror(lane->err));
	announce(lane->peer, FI_LINKX_LANE_DOWN, lane->rail->stats.name, text);
}
