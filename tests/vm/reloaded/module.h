/* SPDX-License-Identifier: MIT */
/*
 * The source of two modules of one size, which take each other's addresses. Every function is named
 * after its module and BUILD. Builds 0 and 1 differ in nothing else; build 2 has other code.
 * Write to /sys/module/NAME/parameters/run to spin in the module.
 */
#include <linux/module.h>

#include "spin.h"

#define PASTE(side, build, what) side##_##build##_##what
#define EXPAND(side, build, what) PASTE(side, build, what)
#define NAME(what) EXPAND(SIDE, BUILD, what)

#if BUILD == 2
HOT_LOOP(NAME(added), ".text", 3)
#endif
HOT_LOOP(NAME(text), ".text", 5)
HOT_LOOP(NAME(cold), ".text.unlikely", 7)

static unsigned long result;

/* Counts rounds and not time, since the recorder may take the CPU away for seconds. */
static __always_inline void repeat(unsigned long (*loop)(unsigned long), int rounds)
{
	while (rounds--) {
		WRITE_ONCE(result, loop(result));
		cond_resched();
	}
}

static int NAME(run)(const char *value, const struct kernel_param *param)
{
#if BUILD == 2
	repeat(NAME(added), 15);
#endif
	repeat(NAME(text), 20);
	repeat(NAME(cold), 15);
	return 0;
}

static const struct kernel_param_ops run_ops = { .set = NAME(run) };
module_param_cb(run, &run_ops, NULL, 0200);

static int __init NAME(load)(void)
{
	for (int i = 0; i < 4; i++)
		WRITE_ONCE(result, churn(result + i, 9));
	return 0;
}

static void __exit NAME(unload)(void)
{
	WRITE_ONCE(result, churn(result, 11));
}

/* These two need their arguments expanded first. */
#define ENTRY_POINTS(load, unload) module_init(load) module_exit(unload)
ENTRY_POINTS(NAME(load), NAME(unload))
MODULE_DESCRIPTION("Is rebuilt and reloaded by ksym's tests");
MODULE_LICENSE("Dual MIT/GPL");
