// SPDX-License-Identifier: MIT
/*
 * The kernel's own names for addresses. Write lines to /proc/ksym_oracle, then read it for lines
 * of "ADDRESS name+0x1a/0x90 [module]". A line "ADDRESS" asks for one name, and "ADDRESS SIZE"
 * for each symbol that starts in a range. Numbers are hexadecimal.
 *
 * It is a module of its own, so that it outlives those that it is asked about.
 */
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#define MAX_QUESTIONS (4 << 20)
#define MAX_ANSWERS (16 << 20)
#define MAX_LINE 64

static char *questions;
static size_t questions_size;

static void answer(struct seq_file *out, unsigned long start, unsigned long size)
{
	char name[KSYM_SYMBOL_LEN];
	unsigned long address;

	for (address = start; address < start + size; address++) {
		sprint_symbol(name, address);
		if (address == start || strstr(name, "+0x0/"))
			seq_printf(out, "%lx %s\n", address, name);
		cond_resched();
	}
}

static int oracle_show(struct seq_file *out, void *unused)
{
	/* On the heap, so that every kernel has a module that allocates, for `ksym kmem`. */
	char *line = kmalloc(MAX_LINE, GFP_KERNEL);
	size_t at, len;

	if (!line)
		return -ENOMEM;
	for (at = 0; at < questions_size; at += len + 1) {
		unsigned long start, size = 1;

		len = strcspn(questions + at, "\n");
		strscpy(line, questions + at, min_t(size_t, len + 1, MAX_LINE));
		if (sscanf(line, "%lx %lx", &start, &size) >= 1)
			answer(out, start, size);
	}
	kfree(line);
	return 0;
}

static int oracle_open(struct inode *inode, struct file *file)
{
	if (file->f_mode & FMODE_WRITE) {
		questions_size = 0;
		return single_open(file, oracle_show, NULL);
	}
	return single_open_size(file, oracle_show, NULL, MAX_ANSWERS);
}

static ssize_t oracle_write(struct file *file, const char __user *text, size_t size,
			    loff_t *position)
{
	if (size >= MAX_QUESTIONS - questions_size)
		return -ENOSPC;
	if (copy_from_user(questions + questions_size, text, size))
		return -EFAULT;
	questions_size += size;
	questions[questions_size] = '\0';
	return size;
}

static const struct proc_ops oracle_ops = {
	.proc_open = oracle_open,
	.proc_read = seq_read,
	.proc_write = oracle_write,
	.proc_release = single_release,
};

static int __init oracle_load(void)
{
	questions = vmalloc(MAX_QUESTIONS);
	if (questions && proc_create("ksym_oracle", 0600, NULL, &oracle_ops))
		return 0;
	vfree(questions);
	return -ENOMEM;
}

static void __exit oracle_unload(void)
{
	remove_proc_entry("ksym_oracle", NULL);
	vfree(questions);
}

module_init(oracle_load);
module_exit(oracle_unload);
MODULE_DESCRIPTION("Prints the kernel's names for addresses, for ksym's tests");
MODULE_LICENSE("Dual MIT/GPL");
