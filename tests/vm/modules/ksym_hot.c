// SPDX-License-Identifier: MIT
/*
 * Code to sample, probe and crash. Write "COMMAND NUMBER" to /proc/ksym_hot:
 *
 *   text, noinstr, unlikely, custom   spin in hot_COMMAND() for NUMBER milliseconds
 *   call                              call hot_target(), with NUMBER as its count
 *   warn, oops                        raise one; after an oops the module cannot be unloaded
 *
 * With init_ms=NUMBER, loading spins in hot_init() first. Tests find lines by their "mark:".
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/uaccess.h>

#include "spin.h"

struct hot_owner {
	short id;
	char tag[8];
};

struct hot_request {
	unsigned int flags;
	const char *name;
	long values[3];
	unsigned int mode : 3, level : 5;
	struct hot_owner *owner;
};

static unsigned int init_ms;
module_param(init_ms, uint, 0);

static long hot_total;
static int *volatile hot_nowhere;

HOT_LOOP(hot_text, ".text", 1)
HOT_LOOP(hot_noinstr, ".noinstr.text", 3)
HOT_LOOP(hot_unlikely, ".text.unlikely", 5)
HOT_LOOP(hot_custom, ".ksym.text", 7)
HOT_LOOP(hot_init, ".init.text", 9)

static __always_inline void hot_account(long amount)
{
	WRITE_ONCE(hot_total, READ_ONCE(hot_total) + amount); /* mark: account */
}

static __attribute__((noipa)) long hot_double(long value)
{
	return 2 * value;
}

/* Returns 2 * count + 20. */
static __attribute__((noipa)) long hot_target(struct hot_request *request, int count,
					      const char *label)
{
	long doubled = hot_double(count); /* mark: target-first */

	hot_account(doubled);
	doubled += request->values[1]; /* mark: target-middle */
	hot_account(label[0]);
	return doubled;
}

static __always_inline void hot_check(int value)
{
	WARN(value >= 0, "ksym_hot: a warning on request\n"); /* mark: warn */
}

static __attribute__((noipa)) void hot_warn(int value)
{
	hot_check(value); /* mark: warn-caller */
	hot_total++;
}

static __always_inline void hot_store(int *place, int value)
{
	*place = value; /* mark: oops */
}

static __attribute__((noipa)) void hot_oops(int value)
{
	hot_store(hot_nowhere, value); /* mark: oops-caller */
	hot_total++;
}

static ssize_t hot_write(struct file *file, const char __user *text, size_t size, loff_t *position)
{
	struct hot_owner owner = { -7, "keeper" };
	struct hot_request request = { 0x1234, "a request", { 10, 20, 30 }, 5, 17, &owner };
	char line[32] = "", command[16];
	unsigned int number = 0;

	if (size >= sizeof(line) || copy_from_user(line, text, size) ||
	    sscanf(line, "%15s %u", command, &number) < 1)
		return -EINVAL;

	if (!strcmp(command, "text"))
		spin_for(hot_text, number);
	else if (!strcmp(command, "noinstr"))
		spin_for(hot_noinstr, number);
	else if (!strcmp(command, "unlikely"))
		spin_for(hot_unlikely, number);
	else if (!strcmp(command, "custom"))
		spin_for(hot_custom, number);
	else if (!strcmp(command, "call"))
		hot_target(&request, number, "a label");
	else if (!strcmp(command, "warn"))
		hot_warn(number); /* mark: call-warn */
	else if (!strcmp(command, "oops"))
		hot_oops(number); /* mark: call-oops */
	else
		return -EINVAL;
	return size;
}

static const struct proc_ops hot_ops = { .proc_write = hot_write };

static int __init hot_load(void)
{
	/* Init code is gone before anyone can ask the oracle about it. */
	pr_info("ksym_hot: init loop at %px %pS\n", hot_init, hot_init);
	spin_for(hot_init, init_ms);
	return proc_create("ksym_hot", 0222, NULL, &hot_ops) ? 0 : -ENOMEM;
}

static void __exit hot_unload(void)
{
	remove_proc_entry("ksym_hot", NULL);
}

module_init(hot_load);
module_exit(hot_unload);
MODULE_DESCRIPTION("Code for ksym's tests to sample, probe and crash");
MODULE_LICENSE("Dual MIT/GPL");
