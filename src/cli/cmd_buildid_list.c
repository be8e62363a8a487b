// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "api/resolver.h"
#include "base/escape.h"
#include "cli/builds.h"
#include "cli/terminal.h"
#include "elf/file.h"

struct list_args {
	struct session session;
	bool with_hits, kernel, kernel_maps, find_vmlinux;
};

#define ARGS struct list_args

static const struct option_spec options[] = {
	OPT_FLAG('H', "with-hits", ARGS, with_hits, "list only the files that samples landed in"),
	OPT_FLAG('k', "kernel", ARGS, kernel, "print the kernel's build id"),
	OPT_FLAG('m', "kernel-maps", ARGS, kernel_maps,
		 "list the kernel and its modules, with their build ids and addresses"),
	OPT_FLAG(0, "find-vmlinux", ARGS, find_vmlinux,
		 "print the path of the vmlinux that matches the kernel"),
	OPT_SESSION(ARGS, session),
	OPT_END,
};

/* Where the code of an image starts and ends. */
struct extent {
	uint64_t start, end;
};

static struct ksym_error *measure_images(const struct ksym_kernel *kernel, struct ksym_arena *arena,
					 struct ksym_map *extents)
{
	size_t count;
	const struct ksym_kernel_region *regions = ksym_kernel_regions(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		const struct ksym_region *region = &regions[i].region;
		struct extent *extent = ksym_map_get(extents, (uintptr_t)region->image);

		if (!extent) {
			extent = ksym_arena_alloc(arena, sizeof(*extent));
			KSYM_TRY_ALLOC(extent &&
				       ksym_map_put(extents, (uintptr_t)region->image, extent));
			extent->start = region->start;
		}
		extent->end = KSYM_MAX(extent->end, region->end);
	}
	return NULL;
}

static struct ksym_error *put_maps(const struct ksym_kernel *kernel, struct ksym_buf *text)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map extents = { 0 };
	size_t count;
	struct ksym_image *const *images = ksym_kernel_images(kernel, &count);

	KSYM_TRY(measure_images(kernel, &arena, &extents));
	for (size_t i = 0; i < count; i++) {
		const struct extent *extent = ksym_map_get(&extents, (uintptr_t)images[i]);

		if (images[i]->kind != KSYM_IMAGE_KERNEL && images[i]->kind != KSYM_IMAGE_MODULE)
			continue;
		ksym_buf_printf(text, "%-*s %16" PRIx64 " %16" PRIx64 " ", 2 * KSYM_BUILD_ID_MAX,
				ksym_build_id_format(&images[i]->build_id).hex,
				extent ? extent->start : 0, extent ? extent->end : 0);
		ksym_buf_put_printable(text, images[i]->path);
		ksym_buf_putc(text, '\n');
	}
	return NULL;
}

static struct ksym_error *list_places_tried(const struct ksym_kernel_identity *identity,
					    const struct ksym_image *core)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf places = { 0 };

	ksym_vec_for_each(verdict, &core->verdicts) {
		if (ksym_streq(verdict->kind, "vmlinux"))
			ksym_buf_printf(&places, "\n%s: %s", verdict->path, verdict->why);
	}
	return ksym_error_coded(
		ENOENT, "no vmlinux matches kernel %s (build id %s)%s%s",
		identity->release ? identity->release : "of unknown release",
		identity->build_id.size ? ksym_build_id_format(&identity->build_id).hex : "unknown",
		places.len ? "; tried" : "", ksym_buf_string(&places));
}

/* One with debug information is preferred, as scripts mostly want it for a debugger. */
static struct ksym_error *put_vmlinux(const struct ksym_kernel *kernel, struct ksym_buf *text)
{
	static const enum ksym_object_use uses[] = { KSYM_OBJECT_DEBUG, KSYM_OBJECT_CODE };
	size_t count;
	struct ksym_image *core = ksym_kernel_images(kernel, &count)[0];
	const struct ksym_kernel_region *regions = ksym_kernel_regions(kernel, &count);
	uint64_t offset = 0;

	for (size_t i = count; i--;) {
		if (regions[i].region.image == core)
			offset = regions[i].region.start - regions[i].region.bias;
	}
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
		struct ksym_object object;
		struct ksym_error *err = ksym_image_object(core, offset, uses[i], &object);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		/* The code may also have come from the kernel's memory. */
		if (!err && ksym_elf_section_of_type(object.elf, SHT_SYMTAB)) {
			ksym_buf_put_printable(text, object.elf->path);
			ksym_buf_putc(text, '\n');
			return NULL;
		}
		ksym_error_free(err);
	}
	return list_places_tried(ksym_kernel_identity(kernel), core);
}

static struct ksym_error *print_id(const struct ksym_build_id *id, const char *owner)
{
	if (!id->size)
		return ksym_error_new("%s has no known build id", owner);
	puts(ksym_build_id_format(id).hex);
	return NULL;
}

static struct ksym_error *describe_kernel(struct list_args *args)
{
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *standalone = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct session *session = &args->session;
	struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;
	struct ksym_kernel *kernel;

	if (session->input) {
		KSYM_TRY(session_open(session));
		KSYM_TRY(ksym_recorded_kernel(session->replay, KSYM_HOST, &kernel));
	} else {
		/* A named vmlinux is a candidate here, and not the kernel that is asked about. */
		if (symbol_opts->vmlinux && !symbol_opts->kallsyms && !symbol_opts->symfs)
			symbol_opts->kallsyms = "/proc/kallsyms";
		KSYM_TRY(symbol_args_prepare(&session->symbols));
		KSYM_TRY(ksym_standalone_kernel(symbol_opts, &standalone));
		kernel = standalone;
	}

	if (args->kernel)
		return print_id(&ksym_kernel_identity(kernel)->build_id, "the kernel");
	KSYM_TRY(args->kernel_maps ? put_maps(kernel, &text) : put_vmlinux(kernel, &text));
	return stdout_drain(&text);
}

/* Leaves `*elf` NULL for anything else, which the reader of recordings then judges. */
static struct ksym_error *open_if_elf(const char *path, struct ksym_elf **elf)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	struct stat info;

	if (!path || ksym_streq(path, "-") || stat(path, &info) || !S_ISREG(info.st_mode))
		return NULL;
	err = ksym_elf_open(path, 0, elf);
	return err && ksym_error_code(err) != ENOEXEC ? KSYM_TAKE(err) : NULL;
}

static struct ksym_error *list_builds(struct list_args *args)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries builds = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;

	KSYM_TRY(open_if_elf(args->session.input, &elf));
	if (elf)
		return print_id(&elf->build_id, elf->path);

	KSYM_TRY(session_open(&args->session));
	KSYM_TRY(builds_of_recording(&args->session, args->with_hits, &builds));
	return builds_print(&builds);
}

extern const struct command cmd_buildid_list;

static int run(struct words *words)
{
	struct list_args args = { .session.shows_no_names = true };
	int questions;

	command_parse(&cmd_buildid_list, &args, words);
	questions = args.kernel + args.kernel_maps + args.find_vmlinux;
	if (words->count > (args.session.input ? 0 : 1))
		return fail_usage(&cmd_buildid_list, ksym_error_new("give only one file"));
	if (questions + args.with_hits > 1)
		return fail_usage(&cmd_buildid_list,
				  ksym_error_new("give only one of -H, -k, -m and --find-vmlinux"));
	if (words->count)
		args.session.input = words->at[0];

	return session_finish(&args.session,
			      questions ? describe_kernel(&args) : list_builds(&args));
}

const struct command cmd_buildid_list = {
	.name = "buildid-list",
	.summary = "list the build ids in a recording, or print a kernel's or a file's",
	.usage = "[-H] [-i RECORDING]\n"
		 "-i ELF-FILE\n"
		 "{-k | -m | --find-vmlinux} [-i RECORDING]",
	.description =
		"Prints one line for each file that a recording names: its build id and its path. The\n"
		"id is blank where it is not known. For an ELF file, it prints the build id alone.\n"
		"\n"
		"-k, -m and --find-vmlinux ask about the running kernel, or with -i the recorded one.\n"
		"If no vmlinux matches, --find-vmlinux lists the places that it tried, and fails.\n"
		"\n"
		"    ksym buildid-list --with-hits\n"
		"    gdb \"$(ksym buildid-list --find-vmlinux -i perf.data)\"",
	.options = options,
	.run = run,
};
