// SPDX-License-Identifier: MIT
/* On loading, allocates three objects through each wrapper of the allocators, and frees one. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/vmalloc.h>

enum {
	LARGE = 32 << 10,
	HUGE = 5 << 20, /* more than the page allocator gives at once */
};

/* The compiler picks another function for a size that it knows. */
static volatile size_t large = LARGE;
static char text[] = "a string of more than thirty-two bytes";

#define CALLER(name, call)                    \
	static noinline void *by_##name(void) \
	{                                     \
		return call;                  \
	}

CALLER(kmalloc_large, kmalloc(LARGE, GFP_KERNEL))
CALLER(kmalloc, kmalloc(large, GFP_KERNEL))
CALLER(kvmalloc, kvmalloc(large, GFP_KERNEL))
CALLER(krealloc, krealloc(kmalloc(8, GFP_KERNEL), large, GFP_KERNEL))
CALLER(kmemdup, kmemdup(text, sizeof(text), GFP_KERNEL))
CALLER(kstrdup, kstrdup(text, GFP_KERNEL))
CALLER(kstrdup_const, (void *)kstrdup_const(text, GFP_KERNEL))
CALLER(kasprintf, kasprintf(GFP_KERNEL, "%s%d", text, 1))
CALLER(vmalloc, vmalloc(large))
CALLER(vzalloc, vzalloc(large + 1))
CALLER(vcalloc, vcalloc(2, large))
CALLER(huge_kvmalloc, kvmalloc(HUGE, GFP_KERNEL))

static void *(*const volatile callers[])(void) = {
	by_kmalloc_large, by_kmalloc,	by_kvmalloc, by_krealloc, by_kmemdup, by_kstrdup,
	by_kstrdup_const, by_kasprintf, by_vmalloc,  by_vzalloc,  by_vcalloc, by_huge_kvmalloc,
};

static void *volatile leaked;

static noinline void open_path(size_t caller)
{
	leaked = callers[caller]();
}

static noinline void error_path(size_t caller)
{
	WRITE_ONCE(leaked, callers[caller]());
	barrier();
	text[0] = 'a'; /* keeps the compiler from merging the two paths */
}

/* Takes addresses of the vmalloc area, but no memory. */
static noinline void by_vmap(void)
{
	struct page *page = ZERO_PAGE(0);

	leaked = vmap(&page, 1, VM_MAP, PAGE_KERNEL_RO);
}

static int __init wrappers_load(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		open_path(i);
		kvfree(leaked);
		open_path(i);
		error_path(i);
	}
	by_vmap();
	return 0;
}

module_init(wrappers_load);
MODULE_DESCRIPTION("Leaks memory through the allocators' wrappers, for ksym's tests");
MODULE_LICENSE("Dual MIT/GPL");
