// SPDX-License-Identifier: MIT
#include "cli/hints.h"

#include "space/reason.h"

#define HOST_COPIES                                                 \
	.copies = { { "--kallsyms", "/proc/kallsyms", "kallsyms" }, \
		    { "--proc-modules", "/proc/modules", "modules" } }

static const struct hint same_build = {
	.advice =
		"add --kallsyms with a copy of the recorded kernel's /proc/kallsyms, or --vmlinux",
	.where = "as root, on a machine that runs the recorded kernel",
	HOST_COPIES,
};

static const struct hint same_module = {
	.advice = "add --module-path with its .ko, or --kallsyms with a copy of /proc/kallsyms",
	.where = "as root, on a machine that runs the recorded kernel with this module",
	HOST_COPIES,
};

static const struct hint same_boot = {
	.advice =
		"add --kallsyms with a copy of /proc/kallsyms that root made in the recorded boot",
	.where = "as root with kernel.kptr_restrict below 2, in the recorded boot",
	HOST_COPIES,
};

static const struct hint guest = {
	.advice = "add --guestkallsyms and --guestmodules with copies from the guest's /proc",
	.where = "as root, inside the guest, in the recorded boot",
	.copies = { { "--guestkallsyms", "/proc/kallsyms", "guest-kallsyms" },
		    { "--guestmodules", "/proc/modules", "guest-modules" } },
};

static const struct hint record_again = {
	.advice = "record with ksym as root, which follows code as it is loaded and unloaded",
	.command = "ksym record -a -g -- sleep 10",
};

static const struct hint too_brief = {
	.advice = "the code was gone before the recorder could read it; keep it loaded for longer",
};

static const struct hint unannounced = {
	.advice = "nothing to do: the kernel listed no code there while it was recorded",
};

static const struct hint module_file = {
	.advice =
		"add --module-path with its .ko, which tells its last function from the stubs behind it",
};

static const struct hint init_symbols = {
	.advice = "add --module-path with its .ko, as the kernel drops the names of init code",
};

static const struct hint suspect_build = {
	.advice = "the symbols may be another build's; use those of the recorded kernel",
	.where = "as root, on a machine that runs the recorded kernel",
	HOST_COPIES,
};

static const struct hint larger_buffer = {
	.advice = "record again with a larger buffer (-m) or a lower frequency (-F)",
	.command = "ksym record -m 16M -F 999 -a -g -- sleep 10",
};

static const struct hint same_file = {
	.advice = "add --symfs with a tree that holds the recorded build of this file",
};

static const struct hint same_vdso = {
	.advice =
		"copy ~/.debug from the recording machine, or record with ksym, which keeps the names",
};

static const struct hint tell_files_apart = {
	.advice = "record with ksym, which tells apart files that had the same path",
	.command = "ksym record -a -g -- sleep 10",
};

static const struct hint no_file = {
	.advice = "nothing to do: no file holds this code",
};

static const struct hint debug_file = {
	.advice = "install its debug symbols, or set DEBUGINFOD_URLS",
};

static const struct hint readable_file = {
	.advice = "make the file readable, or add --symfs with a tree that holds a whole copy",
};

static const struct hint jit_map = {
	.advice = "have the runtime write /tmp/perf-PID.map, as node --perf-basic-prof does",
};

static const struct hint inside_guest = {
	.advice = "record inside the guest to see its processes",
};

static const struct hint no_code = {
	.advice = "nothing to do: no function lies there",
};

static const struct hint no_map = {
	.advice = "record again, and start the program under the recorder",
};

/* Where the reason alone decides. */
static const struct hint *const by_reason[KSYM_REASON_COUNT] = {
	[KSYM_REASON_NONE] = &no_code,	     [KSYM_REASON_GAP] = &no_code,
	[KSYM_REASON_STUB] = &no_code,	     [KSYM_REASON_LOST_RECORDS] = &larger_buffer,
	[KSYM_REASON_NO_JIT_MAP] = &jit_map, [KSYM_REASON_GUEST_USER] = &inside_guest,
};

static const struct hint *for_user_code(const struct ksym_miss_stat *miss_stat)
{
	switch (miss_stat->reason) {
	case KSYM_REASON_STRIPPED:
		return &debug_file;
	case KSYM_REASON_UNREADABLE:
		return &readable_file;
	case KSYM_REASON_AMBIGUOUS:
		return &tell_files_apart;
	case KSYM_REASON_NO_SYMBOLS:
	case KSYM_REASON_REJECTED:
	case KSYM_REASON_UNPLACED:
		if (miss_stat->image->kind == KSYM_IMAGE_VDSO)
			return &same_vdso;
		return miss_stat->image->path[0] == '/' ? &same_file : &no_file;
	default:
		return &no_map;
	}
}

/* All false without a recording. */
static struct ksym_kernel_identity recorded_host(const struct session *session)
{
	struct ksym_kernel *kernel = NULL;

	if (session->replay)
		ksym_error_free(ksym_replay_kernel(session->replay, KSYM_HOST, &kernel));
	return kernel ? *ksym_kernel_identity(kernel) : (struct ksym_kernel_identity){ 0 };
}

static const struct hint *for_host_kernel(const struct session *session,
					  const struct ksym_miss_stat *miss_stat)
{
	struct ksym_kernel_identity host = recorded_host(session);
	enum ksym_image_kind kind = miss_stat->image->kind;

	switch (miss_stat->reason) {
	case KSYM_REASON_UNLISTED:
	case KSYM_REASON_UNMAPPED:
		return host.has_snapshot ? &unannounced : &record_again;
	case KSYM_REASON_UNLOADED:
		if (kind == KSYM_IMAGE_MODULE)
			return &init_symbols;
		return host.has_snapshot ? &too_brief : &record_again;
	case KSYM_REASON_AMBIGUOUS:
		return miss_stat->trust ? &module_file : &record_again;
	case KSYM_REASON_UNPLACED:
		/* A list that is made now lacks the modules that have gone. */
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

const struct hint *hint_find(const struct session *session, const struct ksym_miss_stat *miss_stat)
{
	/* Code does not run between functions, so such samples speak against an unproven file. */
	if (miss_stat->reason == KSYM_REASON_GAP && miss_stat->mode == KSYM_MODE_KERNEL &&
	    miss_stat->trust != KSYM_TRUST_VERIFIED && miss_stat->samples)
		return &suspect_build;
	if (by_reason[miss_stat->reason])
		return by_reason[miss_stat->reason];

	switch (miss_stat->mode) {
	case KSYM_MODE_GUEST_KERNEL:
		return &guest;
	case KSYM_MODE_KERNEL:
		return for_host_kernel(session, miss_stat);
	case KSYM_MODE_USER:
		return for_user_code(miss_stat);
	default:
		return &no_file;
	}
}

void hint_put_copying(struct ksym_buf *out, const struct hint *hint)
{
	for (const struct hint_copy *file = hint->copies; file->flag; file++) {
		/* A kernel without module support has no /proc/modules, so "&&" would not do. */
		ksym_buf_printf(out, "%scat %s >%s", file == hint->copies ? "" : "; ",
				file->original, file->copy);
	}
}

static void put_shell_word(struct ksym_buf *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+./:,@";

	if (*word && !word[strspn(word, plain)]) {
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

static void put_flag(struct ksym_buf *out, const struct hint *hint, const char *flag,
		     const char *value)
{
	for (const struct hint_copy *file = hint->copies; file->flag; file++) {
		if (ksym_streq(file->flag, flag))
			value = file->copy;
	}
	if (value) {
		ksym_buf_printf(out, " %s ", flag);
		put_shell_word(out, value);
	}
}

void hint_put_flags(struct ksym_buf *out, const struct session *session, const struct hint *hint)
{
	const struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;

	put_flag(out, hint, "-i", session->input);
	if (symbol_opts->force)
		ksym_buf_puts(out, " -f");
	put_flag(out, hint, "--kallsyms", symbol_opts->kallsyms);
	put_flag(out, hint, "--proc-modules", symbol_opts->proc_modules);
	put_flag(out, hint, "--vmlinux", symbol_opts->vmlinux);
	ksym_vec_for_each(path, &symbol_opts->module_paths)
		put_flag(out, hint, "--module-path", *path);
	put_flag(out, hint, "--symfs", symbol_opts->symfs);
	put_flag(out, hint, "--guestkallsyms", symbol_opts->guest_kallsyms);
	put_flag(out, hint, "--guestmodules", symbol_opts->guest_modules);
	put_flag(out, hint, "--guestvmlinux", symbol_opts->guest_vmlinux);
	put_flag(out, hint, "--guestmount", symbol_opts->guest_mount);
}

void hint_put(struct ksym_buf *out, const struct session *session,
	      const struct ksym_miss_stat *miss_stat)
{
	const struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;
	const struct hint *hint = hint_find(session, miss_stat);
	const char *given = hint == &guest ? symbol_opts->guest_kallsyms : symbol_opts->kallsyms;

	/* Do not tell the user to add a flag that is there. */
	if (!given || !hint->where || hint == &suspect_build) {
		ksym_buf_puts(out, hint->advice);
		return;
	}
	if (hint == &same_module)
		ksym_buf_puts(out, "add --module-path with its .ko; or ");
	ksym_buf_printf(out, "for %s, copy /proc/kallsyms %s", hint->copies[0].flag, hint->where);
}
