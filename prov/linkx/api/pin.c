/*
 * Keeps the application's regions registered with the rails that care, so that
 * no transfer within one pays for a registration.
 */
#include "linkx/api/object.h"

/* Nothing smaller is ever read directly. */
#define LEAST_PINNED (4 * KIB)

struct lx_pin {
	LIST_ENTRY(lx_pin) of_mr, of_ep;
	struct lx_rail *rail;
	void *handle;
};

/* A failure costs only speed: each transfer then registers its own part. */
void lx_pins_add(struct lx_mr *mr, struct lx_ep *ep)
{
	struct iovec whole = { mr->region.buf, mr->region.len };

	for (size_t i = 0; i < ep->core.card.rail_count; i++) {
		struct lx_rail *rail = ep->core.rails[i];
		struct lx_pin *pin;

		if (!rail->ops->pin || whole.iov_len < LEAST_PINNED ||
		    !(pin = malloc(sizeof(*pin))))
			continue;
		pin->rail = rail;
		pin->handle = rail->ops->pin(rail, &whole);
		LIST_INSERT_HEAD(&mr->pins, pin, of_mr);
		LIST_INSERT_HEAD(&ep->pins, pin, of_ep);
	}
}

void lx_pins_drop(struct lx_pin_list *pins)
{
	struct lx_pin *pin;

	while ((pin = LIST_FIRST(pins))) {
		LIST_REMOVE(pin, of_mr);
		LIST_REMOVE(pin, of_ep);
		if (pin->handle)
			pin->rail->ops->conceal(pin->rail, pin->handle);
		free(pin);
	}
}
