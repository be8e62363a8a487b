// SPDX-License-Identifier: MIT
/* Compiled by the tests. Nearly all of its time goes to one line. */
volatile unsigned long divisor = 3, sink;

__attribute__((noipa)) void seldom(void)
{
	sink = 0;
}

static inline __attribute__((always_inline)) unsigned long divide(unsigned long value)
{
	return ~value / divisor / divisor / divisor / divisor / divisor / divisor; /* mark: hot */
}

__attribute__((noipa)) void hot(void)
{
	unsigned long value = 0;

	for (int i = 0; i < 4000000; i++)
		value = divide(value); /* mark: caller */
	seldom();
	sink = value;
}

int main(void)
{
	hot();
	return 0;
}
