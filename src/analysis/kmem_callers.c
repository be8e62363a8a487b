// SPDX-License-Identifier: MIT
/* Finds the code that an allocation is charged to: the first frame outside the allocators. */
#include "analysis/kmem.h"

enum role {
	ROLE_UNKNOWN,
	ROLE_CALLER,
	ROLE_WRAPPER, /* passes on what its caller asked for */
	ROLE_VMALLOC, /* the same, for memory that vmalloc() allocates */
	ROLE_PAGE_ALLOCATOR,
};

/* A wrapper's name is a stem and any of the endings, so a driver's kmalloc_test() is none. */
static const char slab_stems[] =
	"kmalloc kzalloc kcalloc krealloc kvmalloc kvzalloc kvcalloc kvrealloc kmemdup kvmemdup "
	"vmemdup memdup kstrdup kstrndup strndup kasprintf kvasprintf kmem_cache_alloc "
	"kmem_cache_zalloc mempool_alloc mempool_kmalloc sock_kmalloc sock_kmemdup bitmap_alloc "
	"bitmap_zalloc alloc_cpumask_var zalloc_cpumask_var alloc_vmap_area get_vm_area "
	"vm_area_alloc_pages module_alloc execmem_alloc execmem_vmalloc";
static const char vmalloc_stems[] = "vmalloc vzalloc vcalloc vrealloc";
static const char endings[] =
	"noprof node array large track caller trace const nul align user 32 huge no range area "
	"order nolock cache lru slab rw";

static bool is_ending(const char *text, size_t length)
{
	ksym_for_each_word(word, len, endings) {
		if (len == length && memcmp(word, text, len) == 0)
			return true;
	}
	return false;
}

/* What follows a dot, such as "constprop.0", is the compiler's. */
static bool has_stem(const char *name, const char *stems)
{
	ksym_for_each_word(stem, len, stems) {
		const char *rest = name;

		if (strncmp(name, stem, len) != 0)
			continue;
		for (rest += len; *rest == '_' && is_ending(rest + 1, strcspn(rest + 1, "_."));)
			rest += 1 + strcspn(rest + 1, "_.");
		if (!*rest || *rest == '.')
			return true;
	}
	return false;
}

static enum role role_of_name(const char *name)
{
	static const char *const page_starts[] = {
		"alloc_page",  "alloc_frozen_page", "get_free_page", "get_zeroed_page",
		"folio_alloc", "vma_alloc_folio",   "perf_trace_",   "traceiter_",
	};

	name += strspn(name, "_.");
	for (size_t i = 0; i < ARRAY_SIZE(page_starts); i++) {
		if (ksym_starts_with(name, page_starts[i]))
			return ROLE_PAGE_ALLOCATOR;
	}
	if (ksym_starts_with(name, "devm_") || ksym_starts_with(name, "drmm_") ||
	    ksym_starts_with(name, "do_"))
		name = strchr(name, '_') + 1;
	if (has_stem(name, vmalloc_stems))
		return ROLE_VMALLOC;
	return has_stem(name, slab_stems) ? ROLE_WRAPPER : ROLE_CALLER;
}

static struct ksym_error *find_role(struct ksym_kmem_decoder *decoder,
				    const struct ksym_frame *frame, enum role *out)
{
	while (decoder->roles.len <= frame->id)
		KSYM_TRY_ALLOC(ksym_vec_push(&decoder->roles, ROLE_UNKNOWN));
	if (unlikely(!decoder->roles.at[frame->id]))
		decoder->roles.at[frame->id] =
			frame->answer.symbol ? role_of_name(frame->answer.symbol) : ROLE_CALLER;
	*out = decoder->roles.at[frame->id];
	return NULL;
}

static void drop_frames(struct ksym_sample *sample, uint32_t count)
{
	if (!count)
		return;
	sample->frames += count;
	sample->addresses += count;
	sample->depth -= count;
}

/* Makes the first frame outside the allocators the leaf, if the call chain has one. */
static struct ksym_error *skip_allocators(struct ksym_kmem_decoder *decoder,
					  struct ksym_sample *sample, struct ksym_kmem_event *event)
{
	bool is_area = event->allocator == KSYM_KMEM_VMALLOC, is_vmalloc = false;

	for (uint32_t i = 0; i < sample->depth && sample->frames[i]->mode == KSYM_MODE_KERNEL;
	     i++) {
		struct ksym_frame *frame = sample->frames[i];
		enum role role;

		KSYM_TRY(find_role(decoder, frame, &role));
		is_vmalloc |= role == ROLE_VMALLOC;
		/* To the other allocators, alloc_pages_exact() and its like are callers. */
		if (role == ROLE_PAGE_ALLOCATOR && event->allocator == KSYM_KMEM_SLAB)
			role = ROLE_CALLER;
		if (role != ROLE_CALLER)
			continue;
		event->is_mapping = is_area && !is_vmalloc && frame->answer.symbol;
		event->lacks_caller = false;
		sample->leaf = frame;
		drop_frames(sample, i);
		break;
	}
	return NULL;
}

struct ksym_error *ksym_kmem_find_caller(struct ksym_kmem_decoder *decoder,
					 const struct ksym_analysis_run *run,
					 struct ksym_worker *worker, struct ksym_frame *site,
					 struct ksym_sample *sample, struct ksym_kmem_event *event)
{
	enum role role = ROLE_WRAPPER;
	uint32_t first = 0;

	if (site) {
		KSYM_TRY(find_role(decoder, site, &role));
		role = role == ROLE_PAGE_ALLOCATOR ? ROLE_CALLER : role;
	}
	event->lacks_caller = event->site_is_wrapper = role != ROLE_CALLER;
	if (role != ROLE_CALLER || run->chain_depth > KSYM_KMEM_ALLOCATOR_FRAMES)
		KSYM_TRY(ksym_analysis_add_chain(run, worker, sample));
	sample->leaf = site ?: sample->leaf;

	while (site && first < sample->depth && sample->frames[first]->address != site->address)
		first++;
	drop_frames(sample, first);
	return role == ROLE_CALLER ? NULL : skip_allocators(decoder, sample, event);
}

struct ksym_error *ksym_kmem_is_freed_by_rcu(struct ksym_worker *worker,
					     const struct ksym_sample *sample,
					     const struct ksym_kmem_event *event, bool *out)
{
	struct ksym_frame *frame;
	const char *name;

	KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL, event->call_site, true,
				    &frame));
	name = frame->answer.symbol ?: "";
	*out = ksym_starts_with(name, "kfree_rcu") || ksym_starts_with(name, "kvfree_rcu") ||
	       ksym_starts_with(name, "kvfree_call_rcu");
	return NULL;
}
