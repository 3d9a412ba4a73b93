#include "session.h"

#include <err.h>
#include <string.h>

#include <rdma/fi_rma.h>

#include "output.h"

#define API_VERSION FI_VERSION(2, 1)

static bool provider_is_loaded(void)
{
	struct fi_info *list = NULL;
	bool found = false;

	fi_getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list);
	for (struct fi_info *entry = list; entry; entry = entry->next)
		found |= !strcmp(entry->fabric_attr->prov_name, "linkx");
	fi_freeinfo(list);
	return found;
}

struct fi_info *find_entries(const char *node, const char *port, uint64_t flags)
{
	struct fi_info *hints = fi_allocinfo(), *entries = NULL;
	int ret = -FI_ENOMEM;

	if (hints) {
		hints->fabric_attr->prov_name = strdup("linkx");
		hints->caps = FI_RMA | FI_TAGGED;
		hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
		ret = fi_getinfo(API_VERSION, node, port, flags, hints,
				 &entries);
	}
	fi_freeinfo(hints);
	if (ret && !provider_is_loaded())
		warnx("libfabric does not find linkx; set FI_PROVIDER_PATH to the folder of liblinkx-fi.so");
	else if (ret)
		warnx("linkx has no link%s%s with these settings",
		      node ? " toward " : "", node ?: "");
	return entries;
}

static int open_queues(struct session *session)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT,
				      .wait_obj = FI_WAIT_UNSPEC };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	int ret = fi_fabric(session->info->fabric_attr, &session->fabric, NULL);

	ret = ret   ?:
		      fi_domain(session->fabric, session->info,
				&session->domain, NULL);
	ret = ret ?: fi_av_open(session->domain, &av_attr, &session->av, NULL);
	return ret ?: fi_cq_open(session->domain, &cq_attr, &session->cq, NULL);
}

static bool open_endpoint(struct session *session, const char *node,
			  const char *port, uint64_t flags)
{
	int ret;

	*session = (struct session){ .info = find_entries(node, port, flags),
				     .bulk = allocate(BULK_SIZE) };
	if (!session->info)
		return false;
	ret = open_queues(session);
	ret = ret   ?:
		      fi_endpoint(session->domain, session->info, &session->ep,
				  NULL);
	ret = ret ?: fi_ep_bind(session->ep, &session->av->fid, 0);
	ret = ret   ?:
		      fi_ep_bind(session->ep, &session->cq->fid,
				 FI_SEND | FI_RECV);
	ret = ret   ?:
		      fi_open_ops(&session->ep->fid, FI_LINKX_OPS, 0,
				  (void **) &session->ops, NULL);
	ret = ret ?: fi_enable(session->ep);
	if (ret)
		warnx("cannot open an endpoint: %s", fi_strerror(-ret));
	return !ret;
}

bool session_listen(struct session *session, const char *port)
{
	return open_endpoint(session, NULL, port, FI_SOURCE);
}

static int set_limit(struct session *session, int name, uint64_t time)
{
	return fi_setopt(&session->ep->fid, FI_OPT_ENDPOINT, name, &time,
			 sizeof(time));
}

bool session_dial(struct session *session, const char *ip, const char *port,
		  uint64_t timeout)
{
	int ret;

	if (!open_endpoint(session, ip, port, 0))
		return false;
	/* A peer's failure says more than an expiry, so it must come first. */
	ret = set_limit(session, FI_OPT_LINKX_PEER_TIMEOUT, timeout);
	ret = ret ?: set_limit(session, FI_OPT_LINKX_TIMEOUT, 2 * timeout);
	ret = ret ?: set_limit(session, FI_OPT_LINKX_LINGER, 0);
	if (!ret && fi_av_insert(session->av, session->info->dest_addr, 1,
				 &session->server, 0, NULL) != 1)
		ret = -FI_EADDRNOTAVAIL;
	if (ret)
		warnx("cannot dial %s: %s", ip, fi_strerror(-ret));
	return !ret;
}

void session_close(struct session *session)
{
	/* Each of these begins with its fid. */
	void *objects[] = { session->ep, session->cq, session->av,
			    session->domain, session->fabric };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		if (objects[i])
			fi_close(objects[i]);
	}
	fi_freeinfo(session->info);
	free(session->bulk);
}

static int note_error(struct session *session, int ret)
{
	if (ret)
		snprintf(session->error, sizeof(session->error), "%s",
			 fi_strerror(-ret));
	return ret;
}

int session_start_read(struct session *session, enum region region, void *buf,
		       size_t len)
{
	return note_error(session, fi_read(session->ep, buf, len, NULL,
					   session->server, 0, region, buf));
}

int session_await(struct session *session, void **buf)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_entry entry;
	ssize_t ret;

	while ((ret = fi_cq_sread(session->cq, &entry, 1, NULL, -1)) ==
	       -FI_EAGAIN)
		;
	if (ret == 1) {
		*buf = entry.op_context;
		return 0;
	}
	if (ret != -FI_EAVAIL || fi_cq_readerr(session->cq, &error, 0) != 1)
		return note_error(session, ret);
	fi_cq_strerror(session->cq, error.prov_errno, error.err_data,
		       session->error, sizeof(session->error));
	return -error.err;
}

int session_read(struct session *session, enum region region, void *buf,
		 size_t len)
{
	return session_start_read(session, region, buf, len) ?:
		       session_await(session, &buf);
}
