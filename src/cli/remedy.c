// SPDX-License-Identifier: MIT
#include "cli/remedy.h"

#include "space/reason.h"

#define HOST_COPIES                                                 \
	.copies = { { "--kallsyms", "/proc/kallsyms", "kallsyms" }, \
		    { "--proc-modules", "/proc/modules", "modules" } }

static const struct remedy same_build = {
	.advice =
		"add --kallsyms with a copy of the recorded kernel's /proc/kallsyms, or --vmlinux",
	.where = "as root, on a machine that runs the recorded kernel",
	HOST_COPIES,
};

static const struct remedy same_module = {
	.advice = "add --module-path with its .ko, or --kallsyms with a copy of /proc/kallsyms",
	.where = "as root, on a machine that runs the recorded kernel with this module",
	HOST_COPIES,
};

static const struct remedy same_boot = {
	.advice =
		"add --kallsyms with a copy of /proc/kallsyms that root made in the recorded boot",
	.where = "as root with kernel.kptr_restrict below 2, in the recorded boot",
	HOST_COPIES,
};

static const struct remedy guest = {
	.advice = "add --guestkallsyms and --guestmodules with copies from the guest's /proc",
	.where = "as root, inside the guest, in the recorded boot",
	.copies = { { "--guestkallsyms", "/proc/kallsyms", "guest-kallsyms" },
		    { "--guestmodules", "/proc/modules", "guest-modules" } },
};

static const struct remedy record_again = {
	.advice = "record with ksym as root, which follows code as it is loaded and unloaded",
	.command = "ksym record -a -g -- sleep 10",
};

static const struct remedy too_brief = {
	.advice = "the code was gone before the recorder could read it; keep it loaded for longer",
};

static const struct remedy unannounced = {
	.advice = "nothing to do: the kernel listed no code there while it was recorded",
};

static const struct remedy module_file = {
	.advice =
		"add --module-path with its .ko, which tells its last function from the stubs behind it",
};

static const struct remedy init_symbols = {
	.advice = "add --module-path with its .ko, as the kernel drops the names of init code",
};

static const struct remedy suspect_build = {
	.advice = "the symbols may be another build's; use those of the recorded kernel",
	.where = "as root, on a machine that runs the recorded kernel",
	HOST_COPIES,
};

static const struct remedy larger_buffer = {
	.advice = "record again with a larger buffer (-m) or a lower frequency (-F)",
	.command = "ksym record -m 16M -F 999 -a -g -- sleep 10",
};

static const struct remedy same_file = {
	.advice = "add --symfs with a tree that holds the recorded build of this file",
};

static const struct remedy same_vdso = {
	.advice =
		"copy ~/.debug from the recording machine, or record with ksym, which keeps the names",
};

static const struct remedy tell_files_apart = {
	.advice = "record with ksym, which tells apart files that had the same path",
	.command = "ksym record -a -g -- sleep 10",
};

static const struct remedy no_file = {
	.advice = "nothing to do: no file holds this code",
};

static const struct remedy debug_file = {
	.advice = "install its debug symbols, or set DEBUGINFOD_URLS",
};

static const struct remedy readable_file = {
	.advice = "make the file readable, or add --symfs with a tree that holds a whole copy",
};

static const struct remedy jit_map = {
	.advice = "have the runtime write /tmp/perf-PID.map, as node --perf-basic-prof does",
};

static const struct remedy inside_guest = {
	.advice = "record inside the guest to see its processes",
};

static const struct remedy no_code = {
	.advice = "nothing to do: no function lies there",
};

static const struct remedy no_map = {
	.advice = "record again, and start the program under the recorder",
};

/* Where the reason alone decides. */
static const struct remedy *const by_reason[KSYM_REASON_COUNT] = {
	[KSYM_REASON_NONE] = &no_code,	     [KSYM_REASON_GAP] = &no_code,
	[KSYM_REASON_STUB] = &no_code,	     [KSYM_REASON_LOST_RECORDS] = &larger_buffer,
	[KSYM_REASON_NO_JIT_MAP] = &jit_map, [KSYM_REASON_GUEST_USER] = &inside_guest,
};

static const struct remedy *for_user_code(const struct ksym_tally *tally)
{
	switch (tally->reason) {
	case KSYM_REASON_STRIPPED:
		return &debug_file;
	case KSYM_REASON_UNREADABLE:
		return &readable_file;
	case KSYM_REASON_AMBIGUOUS:
		return &tell_files_apart;
	case KSYM_REASON_NO_SYMBOLS:
	case KSYM_REASON_REJECTED:
	case KSYM_REASON_UNPLACED:
		if (tally->image->kind == KSYM_IMAGE_VDSO)
			return &same_vdso;
		return tally->image->path[0] == '/' ? &same_file : &no_file;
	default:
		return &no_map;
	}
}

/* All false without a recording. */
static struct ksym_kernel_identity recorded_host(const struct session *session)
{
	struct ksym_kernel *kernel = NULL;

	if (session->timeline)
		ksym_error_free(ksym_timeline_kernel(session->timeline, KSYM_HOST, &kernel));
	return kernel ? *ksym_kernel_identity(kernel) : (struct ksym_kernel_identity){ 0 };
}

static const struct remedy *for_host_kernel(const struct session *session,
					    const struct ksym_tally *tally)
{
	struct ksym_kernel_identity host = recorded_host(session);
	enum ksym_image_kind kind = tally->image->kind;

	switch (tally->reason) {
	case KSYM_REASON_UNMAPPED:
		return host.has_snapshot ? &unannounced : &record_again;
	case KSYM_REASON_UNLOADED:
		if (kind == KSYM_IMAGE_MODULE)
			return &init_symbols;
		return host.has_snapshot ? &too_brief : &record_again;
	case KSYM_REASON_AMBIGUOUS:
		return tally->trust ? &module_file : &record_again;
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

const struct remedy *remedy_find(const struct session *session, const struct ksym_tally *tally)
{
	/* Code does not run between functions, so such samples speak against an unproven file. */
	if (tally->reason == KSYM_REASON_GAP && tally->mode == KSYM_MODE_KERNEL &&
	    tally->trust != KSYM_TRUST_VERIFIED && tally->samples)
		return &suspect_build;
	if (by_reason[tally->reason])
		return by_reason[tally->reason];

	switch (tally->mode) {
	case KSYM_MODE_GUEST_KERNEL:
		return &guest;
	case KSYM_MODE_KERNEL:
		return for_host_kernel(session, tally);
	case KSYM_MODE_USER:
		return for_user_code(tally);
	default:
		return &no_file;
	}
}

void remedy_put_copying(struct ksym_buf *out, const struct remedy *remedy)
{
	for (const struct remedy_copy *file = remedy->copies; file->flag; file++) {
		/* A kernel without module support has no /proc/modules, so "&&" would not do. */
		ksym_buf_printf(out, "%scat %s >%s", file == remedy->copies ? "" : "; ",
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

static void put_flag(struct ksym_buf *out, const struct remedy *remedy, const char *flag,
		     const char *value)
{
	for (const struct remedy_copy *file = remedy->copies; file->flag; file++) {
		if (ksym_streq(file->flag, flag))
			value = file->copy;
	}
	if (value) {
		ksym_buf_printf(out, " %s ", flag);
		put_shell_word(out, value);
	}
}

void remedy_put_flags(struct ksym_buf *out, const struct session *session,
		      const struct remedy *remedy)
{
	const struct ksym_sources *sources = &session->symbols.sources;

	put_flag(out, remedy, "-i", session->input);
	if (sources->force)
		ksym_buf_puts(out, " -f");
	put_flag(out, remedy, "--kallsyms", sources->kallsyms);
	put_flag(out, remedy, "--proc-modules", sources->proc_modules);
	put_flag(out, remedy, "--vmlinux", sources->vmlinux);
	ksym_vec_for_each(path, &sources->module_paths)
		put_flag(out, remedy, "--module-path", *path);
	put_flag(out, remedy, "--symfs", sources->symfs);
	put_flag(out, remedy, "--guestkallsyms", sources->guest_kallsyms);
	put_flag(out, remedy, "--guestmodules", sources->guest_modules);
	put_flag(out, remedy, "--guestvmlinux", sources->guest_vmlinux);
	put_flag(out, remedy, "--guestmount", sources->guest_mount);
}

void remedy_put(struct ksym_buf *out, const struct session *session, const struct ksym_tally *tally)
{
	const struct ksym_sources *sources = &session->symbols.sources;
	const struct remedy *remedy = remedy_find(session, tally);
	const char *given = remedy == &guest ? sources->guest_kallsyms : sources->kallsyms;

	/* Do not tell the user to add a flag that is there. */
	if (!given || !remedy->where || remedy == &suspect_build) {
		ksym_buf_puts(out, remedy->advice);
		return;
	}
	if (remedy == &same_module)
		ksym_buf_puts(out, "add --module-path with its .ko; or ");
	ksym_buf_printf(out, "for %s, copy /proc/kallsyms %s", remedy->copies[0].flag,
			remedy->where);
}
