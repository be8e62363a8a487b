// SPDX-License-Identifier: MIT
/* Variables to watch. Each write to /proc/ksym_data changes one element, and CPU 1's tally. */
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/proc_fs.h>

struct slot {
	long hits;
	spinlock_t lock;
	short tags[3];
};

struct tally {
	long packets, bytes;
};

static struct slot slots[8];
static DEFINE_PER_CPU(struct tally, tallies);

static ssize_t data_write(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	WRITE_ONCE(slots[3].hits, size);
	WRITE_ONCE(per_cpu(tallies, 1).bytes, size);
	return size;
}

static const struct proc_ops data_ops = { .proc_write = data_write };

static int __init data_load(void)
{
	pr_info("ksym_data: %px %px\n", &slots[3].hits, &per_cpu(tallies, 1).bytes);
	return proc_create("ksym_data", 0222, NULL, &data_ops) ? 0 : -ENOMEM;
}

static void __exit data_unload(void)
{
	remove_proc_entry("ksym_data", NULL);
}

module_init(data_load);
module_exit(data_unload);
MODULE_DESCRIPTION("Variables for the tests of ksym");
MODULE_LICENSE("Dual MIT/GPL");
