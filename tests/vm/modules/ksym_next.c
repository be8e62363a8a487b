// SPDX-License-Identifier: MIT
/*
 * Takes as many pages as ksym_hot, so it gets that module's addresses once they are free.
 * Write a number to /proc/ksym_next to spin in next_text() for so many milliseconds.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>

#include "spin.h"

HOT_LOOP(next_text, ".text", 11)

static ssize_t next_write(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	unsigned int ms;

	if (kstrtouint_from_user(text, size, 10, &ms))
		return -EINVAL;
	spin_for(next_text, ms);
	return size;
}

static const struct proc_ops next_ops = { .proc_write = next_write };

static int __init next_load(void)
{
	return proc_create("ksym_next", 0222, NULL, &next_ops) ? 0 : -ENOMEM;
}

static void __exit next_unload(void)
{
	remove_proc_entry("ksym_next", NULL);
}

module_init(next_load);
module_exit(next_unload);
MODULE_DESCRIPTION("Takes the addresses of ksym_hot, for ksym's tests");
MODULE_LICENSE("Dual MIT/GPL");
