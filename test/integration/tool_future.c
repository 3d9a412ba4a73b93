/*
 * usage: tool_future IP PORT
 * Greets whoever connects as a linkx of protocol 9 would.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

static struct fid_domain *domain;
static struct fid_eq *eq;
static struct fid_cq *cq;

#define CHECK(call) check(call, #call)

static void check(ssize_t ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, fi_strerror(-ret));
}

static void listen_at(const char *ip, const char *port)
{
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fi_cq_attr cq_attr = { 0 };
	struct fid_fabric *fabric;
	struct fid_pep *pep;

	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_MSG;
	hints->fabric_attr->prov_name = strdup("tcp");
	CHECK(fi_getinfo(FI_VERSION(2, 1), ip, port, FI_SOURCE, hints, &info));
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK(fi_domain(fabric, info, &domain, NULL));
	CHECK(fi_eq_open(fabric, &eq_attr, &eq, NULL));
	CHECK(fi_cq_open(domain, &cq_attr, &cq, NULL));
	CHECK(fi_passive_ep(fabric, info, &pep, NULL));
	CHECK(fi_pep_bind(pep, &eq->fid, 0));
	CHECK(fi_listen(pep));
}

static void greet(struct fi_info *request)
{
	static const uint8_t packet[24] = { 9 };
	struct fid_ep *ep;

	CHECK(fi_endpoint(domain, request, &ep, NULL));
	CHECK(fi_ep_bind(ep, &eq->fid, 0));
	CHECK(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
	CHECK(fi_enable(ep));
	CHECK(fi_accept(ep, NULL, 0));
	CHECK(fi_inject(ep, packet, sizeof(packet), 0));
}

int main(int argc, char **argv)
{
	union {
		struct fi_eq_cm_entry entry;
		char room[512];
	} event;
	uint32_t type;

	if (argc != 3)
		errx(2, "usage: tool_future IP PORT");
	listen_at(argv[1], argv[2]);
	puts("listening");
	fflush(stdout);
	for (;;) {
		if (fi_eq_sread(eq, &type, &event, sizeof(event), -1, 0) > 0 &&
		    type == FI_CONNREQ)
			greet(event.entry.info);
	}
}
