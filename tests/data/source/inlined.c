// SPDX-License-Identifier: MIT
/* Compiled by the tests. Each label marks an instruction whose inline chain is known. */
#define INLINE static inline __attribute__((always_inline))
#define SPOT(label) __asm__ volatile(#label ": nop" ::: "memory")

extern volatile int sink;
void work(int count);

INLINE void innermost(int count)
{
	sink = count;
	SPOT(spot_deep); /* mark: innermost */
}

INLINE void middle(int count)
{
	work(count);
	innermost(count + 1); /* mark: middle */
	work(count);
}

__attribute__((noinline, used)) void outer(int count)
{
	work(count);
	middle(count * 3); /* mark: outer */
	work(count);
}

__attribute__((noinline, used, section(".noinstr.text"))) void elsewhere(int count)
{
	work(count);
	SPOT(spot_elsewhere); /* mark: elsewhere */
	outer(count);
	sink = 0;
}

#ifdef PROGRAM
volatile int sink;

/* With --gc-sections its lines stay, at addresses from 0 that reach over the code that is kept. */
#define TEN(code) code code code code code code code code code code
void discarded(void)
{
	TEN(TEN(TEN(sink++; sink--;)))
}

__attribute__((noinline)) void work(int count)
{
	sink += count;
}

int main(int count, char **words)
{
	__attribute__((noinline)) void nested(void)
	{
		SPOT(spot_nested); /* mark: nested */
	}

	nested();
	elsewhere(count);
	return !words;
}
#endif
