// SPDX-License-Identifier: MIT
#include "toy.h"

static KEEP long twin(long value)
{
	total = total * 3 + value; /* mark: second-twin */
	total = total * 5 + value;
	return total;
}

KEEP long other_entry(long value)
{
	account(value);
	return twin(value) + 1;
}

#if __STDC_HOSTED__
int main(void)
{
	struct inode inode = { 77, { 0644 } };
	struct file file = { -3, 0x1234, &inode, "a file", { { 1, 2, 3 }, { 4, 5, 6 } }, 5, 17 };

	total = 1000;
	toy_read(&file, 42, "a label");
	return 0;
}
#else
const char linux_banner[] = "Linux version 6.1.0-toy (toy@toy) (cc) #1 SMP\n";

KEEP __attribute__((section(".init.text"))) void toy_setup(void)
{
	total = 1;
}

KEEP __attribute__((section(".noinstr.text"))) void toy_idle(void)
{
	total = 2;
}
#endif
