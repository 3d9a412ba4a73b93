/*
 * Two cores meet and work, and the input meddles with their packets. Altering
 * a genuine packet gets past the proofs, tokens and ids that no fuzzer guesses.
 * Buffers are freed on completion, so the sanitizers see any late use.
 */
#include "fuzz/fuzz.h"
#include "linkx/core/atomic.h"
#include "linkx/core/peer.h"

#define EAGER_LIMIT 64
#define UNEXPECTED_BYTES (8 * KIB)
#define REGION_SIZE (20 * KIB)
#define REGION_KEY 1
#define MOST_BUFFERS 16
#define MOST_LETTERS 64

enum {
	SHM,
	TCP,
	RAILS,
};

struct pipe {
	struct lx_pipe base;
	struct pipe *other;
};

/* A packet on its way. */
struct letter {
	struct pipe *to;
	uint8_t *bytes;
	size_t len;
};

struct side {
	struct lx_core core;
	struct side *other;
	struct lx_rail rails[RAILS];
	struct pipe *shm_pipe, *caller;
	struct lx_directory directory;
	struct lx_regions regions;
	struct lx_region region;
	struct peer_cq cq;
	struct lx_port tx_port;
	void *buffers[MOST_BUFFERS]; /* each is its operation's context */
};

static struct side sides[2];
static struct letter letters[MOST_LETTERS];
static size_t letter_count;
static const uint8_t *input, *input_end;

static uint8_t next_byte(void)
{
	return input < input_end ? *input++ : 0;
}

static struct side *side_of(struct lx_rail *rail)
{
	return container_of(rail->core, struct side, core);
}

static struct pipe *pipe_new(struct lx_rail *rail)
{
	struct pipe *pipe = calloc(1, sizeof(*pipe));

	pipe->base.rail = rail;
	return pipe;
}

static int dial(struct lx_rail *rail, const struct lx_netaddr *addr,
		const struct lx_card *card, struct lx_pipe **result)
{
	struct side *side = side_of(rail);
	struct pipe **place =
		rail->connected ? &side->other->caller : &side->shm_pipe;

	if (*place)
		return -FI_EAGAIN;
	*place = pipe_new(rail);
	*result = &(*place)->base;
	return 0;
}

static void hang_up(struct lx_pipe *base)
{
	struct pipe *pipe = container_of(base, struct pipe, base);
	struct side *side = side_of(base->rail);

	for (size_t i = 0; i < letter_count; i++) {
		if (letters[i].to == pipe)
			letters[i].to = NULL;
	}
	if (pipe->other)
		pipe->other->other = NULL;
	if (side->shm_pipe == pipe)
		side->shm_pipe = NULL;
	if (side->other->caller == pipe)
		side->other->caller = NULL;
	free(pipe);
}

static void send_packet(struct lx_pipe *base, struct lx_packet *packet)
{
	struct pipe *pipe = container_of(base, struct pipe, base);
	struct pipe *to = base->rail->connected ?
				  pipe->other :
				  side_of(base->rail)->other->shm_pipe;

	assert(packet->len <= packet->capacity);
	if (to && letter_count < MOST_LETTERS)
		letters[letter_count++] =
			(struct letter){ to,
					 memcpy(malloc(packet->len),
						packet->bytes, packet->len),
					 packet->len };
}

static int read_at_once(struct lx_pipe *pipe, struct lx_chunk *chunk, void *buf,
			size_t len, const struct lx_remote *remote)
{
	memset(buf, 0, len);
	return LX_READ_DONE;
}

static uint64_t expose(struct lx_rail *rail, const struct iovec *buf,
		       const uint64_t *guard, void **exposure)
{
	return 1;
}

static int knock(struct lx_rail *rail, struct lx_lane *lane,
		 const struct lx_netaddr *addr, void **handle)
{
	return -FI_EMFILE;
}

static void doubt(struct lx_rail *rail)
{
}

static void add_rail(struct side *side, size_t index)
{
	static const struct lx_rail_ops ops = { .dial = dial,
						.hang_up = hang_up,
						.send = send_packet,
						.read = read_at_once,
						.expose = expose,
						.knock = knock,
						.doubt = doubt };

	side->rails[index] = (struct lx_rail){
		.ops = &ops,
		.card = { .kind = index == TCP ? LX_RAIL_TCP : LX_RAIL_SHM,
			  .addr = { 4,
				    8,
				    1 + (side - sides),
				    { 10, 0, 0, 1 } } },
		.read_mode = index == TCP ? LX_READ_NONE : LX_READ_GUARDED,
		.eager_limit = EAGER_LIMIT,
		.batch = KIB,
		.connected = index == TCP,
	};
	lx_core_add_rail(&side->core, &side->rails[index]);
}

static void open_core(struct side *side)
{
	struct lx_core_config config = {
		.life = 1 + (side - sides),
		.pid = 1 + (side - sides),
		.secret = (side - sides) << 32,
		.limits = { NEVER, NEVER, SEC, SEC, 100 * MSEC,
			    UNEXPECTED_BYTES, false },
		.tx_size = LX_DEFAULT_TX_SIZE,
		.order = FI_ORDER_RAW,
		.regions = &side->regions,
		.rx_port_count = 1,
		.rx_size = LX_DEFAULT_RX_SIZE,
	};

	assert(!lx_core_init(&side->core, &config));
	side->core.now = SEC;
	side->core.directory = &side->directory;
	side->core.rx_ports->cq = side->tx_port.cq = &side->cq;
}

static void open_side(struct side *side, struct side *other, bool shm)
{
	struct lx_address address;

	*side = (struct side){ .other = other };
	open_core(side);
	peer_cq_init(&side->cq, FI_CQ_FORMAT_TAGGED);
	for (size_t i = shm ? SHM : TCP; i < RAILS; i++)
		add_rail(side, i);
	lx_core_address(&side->core, &address);
	lx_address_encode(&address, side->core.card.name);
	side->region = (struct lx_region){
		.buf = calloc(1, REGION_SIZE),
		.len = REGION_SIZE,
		.access = FI_REMOTE_READ | FI_REMOTE_WRITE,
	};
	peer_keyed_init(&side->regions.table);
	peer_keyed_add(&side->regions.table, &side->region.by_key, REGION_KEY,
		       0);
}

/* The sockaddr form takes the word of whoever answers. */
static void insert_other(struct side *side, bool by_sockaddr)
{
	const void *raw = side->other->core.card.name;
	struct sockaddr_storage sockaddr;
	struct lx_address address;
	const char *why;
	fi_addr_t addr;
	int size;

	lx_netaddr_to_sockaddr(&side->other->rails[TCP].card.addr, &sockaddr);
	raw = by_sockaddr ? &sockaddr : raw;
	size = lx_address_decode(&address, raw, &why);
	assert(!lx_directory_insert(&side->directory, &address, raw, size,
				    &addr));
	assert(!lx_core_address_added(&side->core, addr, &address));
}

static void read_completions(struct side *side)
{
	struct fi_cq_err_entry entry = { 0 };

	while (peer_cq_read(&side->cq, &entry, 1, NULL) == 1 ||
	       peer_cq_readerr(&side->cq, &entry, FI_VERSION(2, 1)) == 1) {
		void **buffer = entry.op_context;

		if (buffer) {
			assert(*buffer);
			free(*buffer);
			*buffer = NULL;
		}
		entry = (struct fi_cq_err_entry){ 0 };
	}
}

static void progress(struct side *side)
{
	struct pipe *caller = side->caller;

	if (caller) {
		side->caller = NULL;
		caller->other = pipe_new(&side->rails[TCP]);
		caller->other->other = caller;
		assert(lx_pipe_accepted(&caller->other->base));
	}
	lx_core_progress(&side->core);
	read_completions(side);
	assert(side->core.committed <= UNEXPECTED_BYTES);
}

/* Takes a receive's or a transmit's form from the bits of one byte. */
static void shape(struct lx_request *request, uint8_t form)
{
	static const uint64_t flags[] = {
		[LX_OP_SEND] = FI_SEND | FI_TAGGED,
		[LX_OP_WRITE] = FI_WRITE | FI_REMOTE_CQ_DATA,
		[LX_OP_READ] = FI_READ,
		[LX_OP_ATOMIC] = FI_ATOMIC | FI_READ,
		[LX_OP_RECV] = FI_RECV | FI_TAGGED,
	};

	request->type = form % ARRAY_SIZE(flags);
	request->flags = flags[request->type] | FI_COMPLETION;
	request->target_count = !(request->flags & FI_TAGGED);
	request->atomic = (struct lx_atomic_call){ .form = LX_ATOMIC_FETCH,
						   .datatype = FI_UINT8,
						   .op = FI_SUM };
	if (form & 0x80)
		request->deadline = SEC + 50 * MSEC;
	if (form & 0x40 && request->type == LX_OP_RECV)
		request->addr = FI_ADDR_UNSPEC;
}

static void post(struct side *side, void **buffer, uint8_t form, size_t len)
{
	struct lx_target target = { 0, len, REGION_KEY };
	struct lx_request request = { .context = buffer, .targets = &target };
	struct iovec iov;

	if (*buffer) {
		assert(!lx_core_cancel(&side->core, buffer));
		return;
	}
	iov = (struct iovec){ *buffer = calloc(1, len), len };
	shape(&request, form);
	if (request.flags & (FI_SEND | FI_WRITE | FI_ATOMIC))
		request.source = span_of(&iov, 1);
	if (request.flags & (FI_RECV | FI_READ))
		request.sink = span_of(&iov, 1);
	request.port = request.type == LX_OP_RECV ? side->core.rx_ports :
						    &side->tx_port;
	assert(!(request.type == LX_OP_RECV ?
			 lx_core_receive(&side->core, &request) :
			 lx_core_transmit(&side->core, &request)));
}

static void resize(struct letter *letter, size_t len)
{
	uint8_t *bytes = calloc(1, len ?: 1);

	memcpy(bytes, letter->bytes, MIN(len, letter->len));
	free(letter->bytes);
	letter->bytes = bytes;
	letter->len = len;
}

/* Changes some bytes, perhaps the length, and perhaps the records wholesale. */
static void alter(struct letter *letter, uint8_t how)
{
	if (how & 0x80)
		resize(letter, next_byte() * (how & 0x40 ? 8 : 1));
	for (size_t i = sizeof(struct lx_header); how & 0x20 && i < letter->len;
	     i++)
		letter->bytes[i] = next_byte();
	for (size_t edits = how & 7; edits && letter->len; edits--) {
		size_t at = next_byte() % letter->len;

		letter->bytes[at] = next_byte();
	}
}

static void deliver(uint8_t how)
{
	struct letter letter = letters[0];

	if (!letter_count)
		return;
	memmove(letters, letters + 1, --letter_count * sizeof(letter));
	alter(&letter, how);
	if (letter.to)
		lx_pipe_input(&letter.to->base, letter.bytes, letter.len);
	free(letter.bytes);
}

static void close_region(struct side *side)
{
	if (!side->region.buf)
		return;
	peer_keyed_remove(&side->regions.table, &side->region.by_key);
	lx_core_region_closed(&side->core, &side->region);
	assert(!side->region.users);
	free(side->region.buf);
	side->region.buf = NULL;
}

static void progress_both(uint64_t later)
{
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		sides[i].core.now += later;
		progress(&sides[i]);
	}
}

static void deliver_intact(size_t count)
{
	while (count--) {
		deliver(0);
		progress_both(USEC);
	}
}

static void obey(uint8_t command)
{
	struct side *side = &sides[command & 1];
	uint8_t argument = next_byte();
	size_t root;

	switch (command >> 1 & 7) {
	case 0:
		root = next_byte() / 2;
		post(side, &side->buffers[command >> 4], argument, root * root);
		break;
	case 1:
		deliver_intact(argument % 8);
		break;
	case 2:
		progress_both(argument * MSEC);
		break;
	case 3:
		close_region(side);
		break;
	default:
		deliver(argument);
	}
	progress_both(USEC);
}

static void close_side(struct side *side)
{
	lx_core_close(&side->core);
	read_completions(side);
	assert(!side->cq.claimed && !side->core.committed);
	close_region(side);
	lx_core_free(&side->core);
	peer_cq_close(&side->cq);
	lx_directory_close(&side->directory);
	for (size_t i = 0; i < MOST_BUFFERS; i++)
		free(side->buffers[i]);
}

/* One operation of each kind, so that there is something to meddle with. */
static void start_work(void)
{
	for (int type = LX_OP_SEND; type <= LX_OP_ATOMIC; type++)
		post(&sides[0], &sides[0].buffers[type], type,
		     type == LX_OP_ATOMIC ? 16 : 5 * KIB);
	post(&sides[1], sides[1].buffers, LX_OP_RECV, 4 * KIB);
	progress_both(USEC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t setup;

	input = data;
	input_end = data + size;
	setup = next_byte();
	open_side(&sides[0], &sides[1], setup & 0x80);
	open_side(&sides[1], &sides[0], setup & 0x80);
	insert_other(&sides[0], setup & 0x40);
	insert_other(&sides[1], setup & 0x20);
	start_work();
	deliver_intact(setup & 0xf);
	while (input < input_end)
		obey(next_byte());
	close_side(&sides[0]);
	close_side(&sides[1]);
	while (letter_count)
		free(letters[--letter_count].bytes);
	return 0;
}
