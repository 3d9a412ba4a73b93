/* Copies standard input to the volume, or the volume to standard output. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client.h"

#define TIMEOUT_MS 10000

static char block[4 << 20];

static int call_once(struct rpc_client *client, enum rpc_verb verb,
		     uint64_t offset, size_t len)
{
	struct rpc_call call = { .verb = verb,
				 .offset = offset,
				 .buf = block,
				 .len = len,
				 .timeout_ms = TIMEOUT_MS };

	rpc_call_start(client, &call);
	return rpc_call_finish(&call);
}

static int put(struct rpc_client *client)
{
	size_t len;
	int ret = 0;

	for (uint64_t at = 0;
	     !ret && (len = fread(block, 1, sizeof(block), stdin)); at += len)
		ret = call_once(client, RPC_PUT, at, len);
	return ferror(stdin) ? -FI_EIO : ret;
}

static int get(struct rpc_client *client, uint64_t size)
{
	int ret = 0;

	for (uint64_t at = 0; !ret && at < size; at += sizeof(block)) {
		size_t len = MIN(size - at, sizeof(block));

		ret = call_once(client, RPC_GET, at, len);
		if (!ret && (!fwrite(block, len, 1, stdout) || fflush(stdout)))
			ret = -FI_EIO;
	}
	return ret;
}

int main(int argc, char **argv)
{
	bool putting = argc == 3 && !strcmp(argv[2], "put");
	struct rpc_client client;
	int ret;

	if (!putting && (argc != 4 || strcmp(argv[2], "get") != 0)) {
		fputs("usage: rpc_copy A.B.C.D:PORT put | get BYTES\n", stderr);
		return 2;
	}
	ret = rpc_client_open(&client, argv[1]);
	if (!ret) {
		ret = putting ? put(&client) :
				get(&client, strtoull(argv[3], NULL, 10));
		rpc_client_close(&client);
	}
	if (ret)
		fprintf(stderr, "rpc_copy: %s\n", fi_strerror(-ret));
	return ret != 0;
}
