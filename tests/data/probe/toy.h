/* SPDX-License-Identifier: MIT */
/* tests/support/toy.py builds this folder as a kernel or a program. Tests find lines by "mark:". */
#define KEEP __attribute__((noinline, used))

struct inode {
	long number;
	union {
		unsigned short mode;
		char tag[4];
	};
};

struct file {
	int count;
	unsigned int flags;
	struct inode *inode;
	const char *name;
	int grid[2][3];
	unsigned int low : 3, high : 5;
	struct secret *secret;
};

extern volatile long total;

long toy_read(struct file *file, long size, const char *label);
void toy_crash(int *place, int value);
long other_entry(long value);

static inline __attribute__((always_inline)) void account(long amount)
{
	total += amount; /* mark: account */
}
