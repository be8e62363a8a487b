// SPDX-License-Identifier: MIT
/* Takes snapshot pieces from the /proc and /sys of the running kernel or of a guest. */
#include <sys/utsname.h>

#include "kernel/data/bases.h"
#include "kernel/select.h"
#include "kernel/snapshot/format.h"
#include "kernel/source/sysfs.h"

static struct ksym_error *set_origin(struct ksym_symlist *symlist, const char *source,
				     enum ksym_trust trust)
{
	symlist->trust = trust;
	KSYM_TRY_ALLOC(!source || (symlist->source = strdup(source)));
	return NULL;
}

/* Adds a core list if there is none, and each module's sections and build id from sysfs. */
static struct ksym_error *complete(struct ksym_source *source, const char *label)
{
	/* A guest mount shows the running guest. A file that an option names may be of any age. */
	enum ksym_trust trust =
		source->paths.kallsyms_named ? KSYM_TRUST_UNREFUTED : KSYM_TRUST_VERIFIED;

	if (!source->core) {
		KSYM_TRY(ksym_source_add(source, ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux")));
		source->core->reason = source->fault;
	}
	source->core->build_id = source->build_id;
	KSYM_TRY(set_origin(source->core, label, trust));

	ksym_vec_for_each(symlist, &source->generated)
		KSYM_TRY(set_origin(*symlist, label, trust));
	ksym_vec_for_each(symlist, &source->modules) {
		KSYM_TRY(set_origin(*symlist, label, trust));
		if (source->paths.root)
			KSYM_TRY(ksym_sysfs_module(source->paths.root, *symlist));
	}
	return NULL;
}

struct ksym_error *ksym_snapshot_take(struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = calloc(1, sizeof(*piece));
	struct ksym_source *source;
	struct utsname names;

	KSYM_TRY_ALLOC(piece);
	piece->kind = KSYM_SNAPSHOT_FIRST;
	KSYM_TRY(ksym_source_new(&(struct ksym_source_paths){ &ksym_running_source_ops, "/" },
				 &piece->source));
	KSYM_TRY(ksym_source_read(piece->source, true, NULL));
	source = piece->source;
	if (!uname(&names))
		KSYM_TRY_ALLOC(source->machine = ksym_arena_strdup(&source->arena, names.machine));
	KSYM_TRY(complete(source, NULL));
	*out = KSYM_TAKE(piece);
	return NULL;
}

static uint64_t find_listed(const void *context, const char *name)
{
	const struct ksym_symlist *core = context;

	return ksym_symlist_find(core, &core->symbols, name);
}

struct ksym_error *ksym_snapshot_add_bases(struct ksym_snapshot *first)
{
	struct ksym_symlist *core = first->source->core;

	return ksym_bases_read(&(struct ksym_kernel_memory){ "/proc/kcore", find_listed, core },
			       core);
}

struct ksym_error *ksym_snapshot_take_guest(const struct ksym_symbol_opts *symbol_opts,
					    int32_t vmm_pid, struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = NULL;

	KSYM_TRY_ALLOC(piece = calloc(1, sizeof(*piece)));
	piece->kind = KSYM_SNAPSHOT_FIRST;
	KSYM_TRY(ksym_select_guest_source(symbol_opts, vmm_pid, &piece->source));
	KSYM_TRY(complete(piece->source, piece->source->paths.kallsyms));
	*out = KSYM_TAKE(piece);
	return NULL;
}

static struct ksym_snapshot_map core_map(const struct ksym_symlist *core)
{
	uint64_t end = ksym_symlist_find(core, &core->symbols, "_etext");
	struct ksym_snapshot_map map = { "_text", ksym_symlist_find(core, &core->symbols, "_text"),
					 .build_id = core->build_id };

	if (!map.start && core->symbols.len) {
		map.name = "_stext";
		map.start = ksym_symlist_text_start(core);
	}
	if (map.start)
		map.size = end > map.start ? end - map.start : UINT64_MAX - map.start;
	return map;
}

static struct ksym_snapshot_map module_map(const struct ksym_symlist *symlist)
{
	return (struct ksym_snapshot_map){ symlist->name, symlist->base,
					   symlist->base ? symlist->size : 0, symlist->build_id };
}

bool ksym_snapshot_map(const struct ksym_snapshot *snapshot, size_t index,
		       struct ksym_snapshot_map *out)
{
	const struct ksym_source *source = snapshot->source;
	const struct ksym_symlist *symlist;
	uint64_t text;

	if (snapshot->kind != KSYM_SNAPSHOT_FIRST) {
		if (index || !snapshot->symlist)
			return false;
		*out = module_map(snapshot->symlist);
		return true;
	}
	if (index > source->modules.len)
		return false;
	if (!index) {
		*out = core_map(source->core);
		return true;
	}

	symlist = source->modules.at[index - 1];
	*out = module_map(symlist);
	/* Like perf, start at .text where a GOT comes before it. */
	text = ksym_symlist_find(symlist, &symlist->sections, ".text");
	if (ksym_arch_from_uname(source->machine)->stubs_come_first &&
	    text - out->start < out->size) {
		out->size -= text - out->start;
		out->start = text;
	}
	return true;
}

struct ksym_error *ksym_snapshot_read_module(struct ksym_snapshot *load,
					     const struct ksym_buf *lines)
{
	const char *name = load->module.text;
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = NULL;
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	const struct ksym_symlist *listed;
	uint64_t text;

	KSYM_TRY_ALLOC(!lines->failed && (symlist = ksym_symlist_new(KSYM_SYMLIST_MODULE, name)));
	KSYM_TRY(ksym_sysfs_module("/", symlist));

	KSYM_TRY(ksym_source_new(&(struct ksym_source_paths){ &ksym_running_source_ops, NULL,
							      "/proc/kallsyms", "/proc/modules" },
				 &source));
	if (lines->len)
		KSYM_TRY(ksym_error_only_nomem(ksym_source_parse(source, lines->data, lines->len)));
	KSYM_TRY(ksym_source_read(source, false, NULL));
	listed = ksym_source_module(source, name);
	text = ksym_symlist_find(symlist, &symlist->sections, ".text");

	/* The module may have been unloaded, and even loaded elsewhere, between these reads. */
	if (!listed || !listed->base || (text && text - listed->base >= listed->size))
		return NULL;
	KSYM_TRY(ksym_symlist_copy_symbols(symlist, listed));
	symlist->trust = KSYM_TRUST_VERIFIED;
	ksym_symlist_free(load->symlist);
	load->symlist = KSYM_TAKE(symlist);
	return NULL;
}

uint64_t ksym_snapshot_kallsyms_offset(const struct ksym_snapshot *first)
{
	return first->source->core_bytes;
}
