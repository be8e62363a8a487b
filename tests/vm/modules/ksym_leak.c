// SPDX-License-Identifier: MIT
/* On loading, leaks a few objects, and frees many more in the ways that have no tracepoint. */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/slab.h>

enum {
	LEAKS = 20,
	ROUNDS = 40,
	BATCH = 50,
};

struct object {
	char before[200];
	struct rcu_head rcu;
};

static void *leaked[LEAKS];
static unsigned int pause_ms = 6000;
module_param(pause_ms, uint, 0);

static noinline void leak_forever(void)
{
	for (int i = 0; i < LEAKS; i++)
		WRITE_ONCE(leaked[i], kmalloc(1024, GFP_KERNEL));
}

static noinline void free_by_rcu(void)
{
	for (int i = 0; i < BATCH; i++) {
		struct object *object = kmalloc(sizeof(*object), GFP_KERNEL);

		kfree_rcu(object, rcu);
	}
}

static noinline void free_in_bulk(void)
{
	void *objects[BATCH];

	for (int i = 0; i < BATCH; i++)
		objects[i] = kmalloc(2048, GFP_KERNEL);
	kfree_bulk(BATCH, objects);
}

static int __init leak_load(void)
{
	leak_forever();
	for (int round = 0; round < ROUNDS; round++) {
		free_by_rcu();
		free_in_bulk();
		/* The kernel may hold kfree_rcu()'s objects for 5 s before it frees them. */
		if (round == ROUNDS / 2)
			msleep(pause_ms);
	}
	return 0;
}

static void __exit leak_unload(void)
{
	for (int i = 0; i < LEAKS; i++)
		kfree(leaked[i]);
}

module_init(leak_load);
module_exit(leak_unload);
MODULE_DESCRIPTION("Leaks memory, for ksym's tests");
MODULE_LICENSE("Dual MIT/GPL");
