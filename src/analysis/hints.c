// SPDX-License-Identifier: MIT
#include "analysis/hints.h"

#include <fnmatch.h>

#include "space/reason.h"

#define RECORD_AGAIN "ksym record -a -g -- sleep 10"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define SAME_KERNEL "as root, on a machine that runs the recorded kernel"

static const struct ksym_hint_copy host_files[] = {
	{ "--kallsyms", "/proc/kallsyms", "kallsyms" },
	{ "--proc-modules", "/proc/modules", "modules" },
	{ NULL },
};
static const struct ksym_hint_copy guest_files[] = {
	{ "--guestkallsyms", "/proc/kallsyms", "guest-kallsyms" },
	{ "--guestmodules", "/proc/modules", "guest-modules" },
	{ NULL },
};

/* clang-format off */
static const struct ksym_hint
same_build = { "add --kallsyms with a copy of the recorded kernel's /proc/kallsyms",
	       SAME_KERNEL, host_files },
same_module = { "add --kallsyms with a copy of /proc/kallsyms",
		SAME_KERNEL " with this module", host_files },
same_boot = { "add --kallsyms with a copy of /proc/kallsyms that root made in the recorded boot",
	      "as root with kernel.kptr_restrict below 2, in the recorded boot", host_files },
suspect_build = { "the symbols may be another build's; use those of the recorded kernel",
		  SAME_KERNEL, host_files },
guest = { "add --guestkallsyms and --guestmodules with copies from the guest's /proc",
	  "as root, inside the guest, in the recorded boot", guest_files },
record_again = { "record with ksym as root, which follows code as it is loaded and unloaded",
		 .command = RECORD_AGAIN },
tell_files_apart = { "record with ksym, which tells apart files that had the same path",
		     .command = RECORD_AGAIN },
larger_buffer = { "record again with a larger buffer (-m) or a lower frequency (-F)",
		  .command = "ksym record -m 16M -F 999 -a -g -- sleep 10" },
too_brief = { "the code was gone before the recorder could read it; keep it loaded for longer" },
unannounced = { "nothing to do: the kernel listed no code there while it was recorded" },
module_file = {
	"add --module-path with its .ko, which tells its last function from the stubs behind it" },
init_symbols = { "add --module-path with its .ko, as the kernel drops the names of init code" },
same_file = { "add --symfs with a tree that holds the recorded build of this file" },
same_vdso = {
	"copy ~/.debug from the recording machine, or use 'ksym record --self-contained'" },
no_file = { "nothing to do: no file holds this code" },
debug_file = { "install its debug symbols, or set DEBUGINFOD_URLS" },
readable_file = { "make the file readable, or add --symfs with a tree that holds a whole copy" },
jit_map = { "have the runtime write /tmp/perf-PID.map, as node --perf-basic-prof does" },
jitdump = { "the runtime reused the address; record its jitdump and run 'ksym inject --jit'" },
inside_guest = { "record inside the guest to see its processes" },
no_code = { "nothing to do: no function lies there" },
no_map = { "record again, and start the program under the recorder" };
/* clang-format on */

/* The hints that depend on nothing but the reason. */
static const struct ksym_hint *const by_reason[KSYM_REASON_COUNT] = {
	[KSYM_REASON_NONE] = &no_code,	     [KSYM_REASON_GAP] = &no_code,
	[KSYM_REASON_STUB] = &no_code,	     [KSYM_REASON_LOST_RECORDS] = &larger_buffer,
	[KSYM_REASON_NO_JIT_MAP] = &jit_map, [KSYM_REASON_GUEST_USER] = &inside_guest,
};

static const struct ksym_hint *for_user_code(const struct ksym_miss_stat *miss)
{
	switch (miss->reason) {
	case KSYM_REASON_STRIPPED:
		return &debug_file;
	case KSYM_REASON_UNREADABLE:
		return &readable_file;
	case KSYM_REASON_AMBIGUOUS:
		return miss->image->kind == KSYM_IMAGE_JIT ? &jitdump : &tell_files_apart;
	case KSYM_REASON_NO_SYMBOLS:
	case KSYM_REASON_REJECTED:
	case KSYM_REASON_UNPLACED:
		if (miss->image->kind == KSYM_IMAGE_VDSO)
			return &same_vdso;
		return miss->image->path[0] == '/' ? &same_file : &no_file;
	default:
		return &no_map;
	}
}

/* The host kernel's identity; all zeros without a recording. */
static struct ksym_kernel_identity recorded_host(struct ksym_replay *replay)
{
	struct ksym_kernel *kernel = NULL;

	if (replay)
		ksym_error_free(ksym_replay_kernel(replay, KSYM_HOST, &kernel));
	return kernel ? *ksym_kernel_identity(kernel) : (struct ksym_kernel_identity){ 0 };
}

static const struct ksym_hint *for_host_kernel(struct ksym_replay *replay,
					       const struct ksym_miss_stat *miss)
{
	struct ksym_kernel_identity host = recorded_host(replay);
	enum ksym_image_kind kind = miss->image->kind;

	switch (miss->reason) {
	case KSYM_REASON_UNLISTED:
	case KSYM_REASON_UNMAPPED:
		return host.has_snapshot ? &unannounced : &record_again;
	case KSYM_REASON_UNLOADED:
		if (kind == KSYM_IMAGE_MODULE)
			return &init_symbols;
		return host.has_snapshot ? &too_brief : &record_again;
	case KSYM_REASON_AMBIGUOUS:
		return miss->trust ? &module_file : &record_again;
	case KSYM_REASON_UNPLACED:
		/* A new copy of kallsyms would lack the modules that were unloaded. */
		if (kind == KSYM_IMAGE_UNKNOWN && !host.has_unplaced_module)
			return host.has_snapshot ? &too_brief : &record_again;
		return &same_boot;
	case KSYM_REASON_HIDDEN:
		return &same_boot;
	default:
		if (kind == KSYM_IMAGE_KERNEL)
			return &same_build;
		return kind == KSYM_IMAGE_MODULE ? &same_module : &same_boot;
	}
}

const struct ksym_hint *ksym_hint_find(struct ksym_replay *replay,
				       const struct ksym_miss_stat *miss)
{
	/* Code does not run between functions, so such samples suggest that a file is wrong. */
	if (miss->reason == KSYM_REASON_GAP && miss->mode == KSYM_MODE_KERNEL &&
	    miss->trust != KSYM_TRUST_VERIFIED && miss->samples)
		return &suspect_build;
	if (by_reason[miss->reason])
		return by_reason[miss->reason];

	switch (miss->mode) {
	case KSYM_MODE_GUEST_KERNEL:
		return &guest;
	case KSYM_MODE_KERNEL:
		return for_host_kernel(replay, miss);
	case KSYM_MODE_USER:
		return for_user_code(miss);
	default:
		return &no_file;
	}
}

void ksym_hint_put_copying(struct ksym_buf *out, const struct ksym_hint *hint)
{
	for (const struct ksym_hint_copy *file = hint->copies; file->flag; file++) {
		/* A kernel without module support has no /proc/modules, so "&&" would not do. */
		ksym_buf_printf(out, "%scat %s >%s", file == hint->copies ? "" : "; ",
				file->original, file->copy);
	}
}

static void put_shell_word(struct ksym_buf *out, const char *word)
{
	if (*word && !word[strspn(word, PLAIN "+/:,@")]) {
		ksym_buf_puts(out, word);
		return;
	}
	ksym_buf_putc(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			ksym_buf_puts(out, "'\\''");
		else
			ksym_buf_putc(out, *word);
	}
	ksym_buf_putc(out, '\'');
}

static void put_flag(struct ksym_buf *out, const struct ksym_hint *hint, const char *flag,
		     const char *value)
{
	for (const struct ksym_hint_copy *file = hint ? hint->copies : NULL; file && file->flag;
	     file++) {
		if (ksym_streq(file->flag, flag))
			value = file->copy;
	}
	if (value) {
		ksym_buf_printf(out, " %s ", flag);
		put_shell_word(out, value);
	}
}

/* A release comes from the recording. It is part of advice only if it is a plain word. */
static const char *plain_release(const struct ksym_kernel_identity *host)
{
	const char *release = host->release ?: "";

	return *release && strlen(release) <= 64 && !release[strspn(release, PLAIN "+")] ? release
											 : NULL;
}

void ksym_hint_put_boot_image(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			      struct ksym_replay *replay, const char *input,
			      const struct ksym_hint *hint)
{
	struct ksym_kernel_identity host = recorded_host(replay);
	struct ksym_symbol_opts changed = *opts;
	char name[80];

	if (hint != &same_build || !host.ref_reloc_sym || !plain_release(&host))
		return;
	snprintf(name, sizeof(name), "vmlinuz-%s", host.release);
	changed.vmlinux = name;
	changed.kallsyms = changed.vmcore = NULL;
	ksym_buf_puts(out, "ksym report");
	ksym_hint_put_flags(out, &changed, input, NULL);
}

void ksym_hint_put_flags(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			 const char *input, const struct ksym_hint *hint)
{
	put_flag(out, hint, "-i", input);
	if (opts->force)
		ksym_buf_puts(out, " -f");
	put_flag(out, hint, "--kallsyms", opts->kallsyms);
	put_flag(out, hint, "--proc-modules", opts->proc_modules);
	put_flag(out, hint, "--vmlinux", opts->vmlinux);
	ksym_vec_for_each(path, &opts->module_paths)
		put_flag(out, hint, "--module-path", *path);
	put_flag(out, hint, "--symfs", opts->symfs);
	put_flag(out, hint, "--guestkallsyms", opts->guest_kallsyms);
	put_flag(out, hint, "--guestmodules", opts->guest_modules);
	put_flag(out, hint, "--guestvmlinux", opts->guest_vmlinux);
	put_flag(out, hint, "--guest-kaslr-offset", opts->guest_kaslr_offset);
	/* A copy of kallsyms takes the place of a dump. */
	put_flag(out, hint, "--vmcore", hint && hint->copies == host_files ? NULL : opts->vmcore);
	put_flag(out, hint, "--guestvmcore", hint == &guest ? NULL : opts->guest_vmcore);
	put_flag(out, hint, "--guestmount", opts->guest_mount);
}

/* The package with the kernel and its modules, where the release shows the distribution. */
static void put_package(struct ksym_buf *out, const char *release)
{
	static const struct {
		const char *release, *package;
		bool is_versioned;
	} packages[] = {
		{ "*.fc[0-9]*", "kernel-core-", true },
		{ "*.el[0-9]*", "kernel-core-", true },
		{ "*-default", "kernel-default" },
		{ "*-arch[0-9]*", "linux" },
		{ "*+deb[0-9]*", "linux-image-", true },
		{ "*.*.0-[0-9]*-[a-z]*", "linux-image-", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(packages); i++) {
		if (!fnmatch(packages[i].release, release, 0)) {
			ksym_buf_printf(out, " or from the package %s%s", packages[i].package,
					packages[i].is_versioned ? release : "");
			return;
		}
	}
}

/* What is easier to get than a copy of kallsyms, the easiest first. */
static void put_host_files(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			   struct ksym_replay *replay, const struct ksym_miss_stat *miss)
{
	struct ksym_kernel_identity host = recorded_host(replay);
	const char *release = plain_release(&host);
	bool is_module = miss->image->kind == KSYM_IMAGE_MODULE;

	/* Nothing would place these files. */
	if (!is_module && replay && !host.ref_reloc_sym)
		return;
	if (is_module) {
		ksym_buf_puts(out, "add --module-path with its .ko");
	} else {
		ksym_buf_puts(out, opts->vmlinux ? "for --vmlinux, use" : "add --vmlinux with");
		ksym_buf_printf(out, " the boot image, from /boot/vmlinuz-%s",
				release ?: "RELEASE");
		put_package(out, release ?: "");
	}
	if (!opts->debuginfod_urls && (is_module ? miss->image->build_id : host.build_id).size)
		ksym_buf_puts(out, "; or set DEBUGINFOD_URLS");
	ksym_buf_puts(out, "; or ");
}

/* What needs no access to the guest. */
static void put_guest_files(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
			    const struct ksym_miss_stat *miss)
{
	if (miss->image->kind == KSYM_IMAGE_KERNEL && !opts->guest_vmlinux && !opts->guest_vmcore &&
	    !opts->guest_kallsyms)
		ksym_buf_puts(out, "add --guestvmlinux with the guest's boot image; or ");
	else if (miss->reason == KSYM_REASON_UNPLACED && !opts->guest_kaslr_offset)
		ksym_buf_puts(out, "add --guest-kaslr-offset; or ");
	if (!opts->guest_vmcore && !opts->guest_kallsyms)
		ksym_buf_puts(out,
			      "add --guestvmcore with a dump from 'virsh dump --memory-only'; or ");
}

void ksym_hint_put(struct ksym_buf *out, const struct ksym_symbol_opts *opts,
		   struct ksym_replay *replay, const struct ksym_miss_stat *miss)
{
	const struct ksym_hint *hint = ksym_hint_find(replay, miss);
	const char *given = hint == &guest ? opts->guest_kallsyms : opts->kallsyms;

	if (hint == &same_build || hint == &same_module)
		put_host_files(out, opts, replay, miss);
	else if (hint == &guest)
		put_guest_files(out, opts, miss);
	/* Do not tell the user to add a flag that is there. */
	if (!given || !hint->where || hint == &suspect_build)
		ksym_buf_puts(out, hint->advice);
	else
		ksym_buf_printf(out, "for %s, copy /proc/kallsyms %s", hint->copies[0].flag,
				hint->where);
}
