// SPDX-License-Identifier: MIT
/* SDT markers with each kind of operand. One runs only while its semaphore is raised. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	volatile unsigned short toy_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(guarded);
SEMAPHORE(twice);
SEMAPHORE(indexed);

long totals[4] = { 10, 20, 30, 40 };

static __attribute__((noipa)) void work(int level, const char *label, const short *numbers,
					unsigned char small)
{
	if (toy_guarded_semaphore)
		STAP_PROBE6(toy, guarded, level, label, numbers[1], small, -5, totals[2]);
	STAP_PROBE1(toy, twice, level);
	STAP_PROBE1(toy, twice, level + 1);
	STAP_PROBE2(toy, indexed, numbers[small - 200L], level);
}

int main(void)
{
	work(-3, "a label", (const short[]){ 1, -2 }, 200);
	return 0;
}
