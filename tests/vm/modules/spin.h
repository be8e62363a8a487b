/* SPDX-License-Identifier: MIT */
/* Hot loops for the test modules. */
#ifndef SPIN_H
#define SPIN_H

#include <linux/ktime.h>
#include <linux/sched.h>

/*
 * The emulator takes interrupts only between translated blocks, so a loop needs branches to get
 * samples at several addresses. The barriers keep the branches, and `salt` keeps the compiler
 * from merging two loops.
 */
static __always_inline unsigned long churn(unsigned long value, unsigned long salt)
{
	int i;

	for (i = 0; i < 200000; i++) {
		if (value & 1) {
			value = value * 3 + salt;
			barrier();
		} else {
			barrier();
			value = (value >> 1) ^ i;
		}
	}
	return value;
}

static __always_inline void spin_for(unsigned long (*loop)(unsigned long), unsigned int ms)
{
	ktime_t end = ktime_add_ms(ktime_get(), ms);
	unsigned long value = 27;

	while (ktime_before(ktime_get(), end)) {
		value = loop(value);
		cond_resched();
	}
}

/* A loop that keeps its name and its section, whatever the optimiser thinks of it. */
#define HOT_LOOP(name, place, salt)                            \
	static __attribute__((noipa)) notrace __section(place) \
	unsigned long name(unsigned long value)                \
	{                                                      \
		return churn(value, salt);                     \
	}

#endif
