// SPDX-License-Identifier: MIT
/*
 * Finds the kernel that was running. Without a VMCOREINFO note, its text is searched for in memory,
 * where earlier boots and nested guests leave such texts too.
 */
#include "dump/kdumpfile.h"

enum {
	MAX_TEXTS = 64,
	MAX_CPUS = 8192,
};

KSYM_DEFINE_VEC(vmcoreinfos, struct ksym_vmcoreinfo);

/* How the CPUs' program counters bear on a kernel. Greater is better. */
enum liveness {
	NOT_RUNNING, /* one is at a kernel address that this kernel does not map */
	MAYBE_RUNNING,
	RUNNING, /* one is in its text */
};

static enum liveness liveness_of(struct ksym_kdumpfile *file, struct ksym_dump_memory *memory,
				 const struct ksym_dump *dump)
{
	enum liveness result = MAYBE_RUNNING;
	uint64_t pc;
	char byte;

	for (unsigned int cpu = 0; cpu < MAX_CPUS && ksym_kdumpfile_pc(file, cpu, &pc); cpu++) {
		if (pc >= dump->stext && pc < dump->etext)
			result = RUNNING;
		/* An offline CPU may have stopped anywhere, so this yields to the above. */
		else if (pc >> 63 && result != RUNNING && !memory->read(memory, pc, &byte, 1))
			result = NOT_RUNNING;
	}
	return result;
}

/* Another build may have been loaded over the one that wrote the text, at the same address. */
static bool is_own_text(struct ksym_dump_memory *memory, const struct ksym_dump *dump,
			const char *text)
{
	uint64_t pointer = ksym_dump_symbol(dump, "vmcoreinfo_data");
	struct ksym_vmcoreinfo own;

	if (!pointer)
		return true;
	/* After a crash it points into the crash kernel's memory, which a dump may leave out. */
	ksym_memory_string(memory, ksym_memory_word(memory, pointer), own.text, sizeof(own.text));
	return !*own.text || ksym_starts_with(own.text, text);
}

static struct ksym_error *try_text(struct ksym_kdumpfile *file, const char *text,
				   struct ksym_dump *dump, enum liveness *out)
{
	struct ksym_dump_memory *memory;

	KSYM_TRY(ksym_kdumpfile_memory(file, text, &memory));
	KSYM_TRY(ksym_dump_read_core(memory, text, dump));
	*out = liveness_of(file, memory, dump);
	if (*out == NOT_RUNNING || !is_own_text(memory, dump, text))
		return ksym_error_new("its only VMCOREINFO is left from an earlier boot");
	return NULL;
}

/* A kernel that loads a crash kernel keeps a second copy, and appends to it when it crashes. */
static struct ksym_error *find_texts(struct ksym_kdumpfile *file, struct vmcoreinfos *texts)
{
	struct ksym_vmcoreinfo found;

	for (uint64_t address = 0; ksym_kdumpfile_search(file, &address, &found);) {
		char *appended = strstr(found.text, "CRASHTIME=");
		bool skip = !strstr(found.text, "\nSYMBOL(_stext)=");

		if (appended)
			*appended = '\0';
		ksym_vec_for_each(known, texts)
			skip |= ksym_streq(known->text, found.text);
		if (skip)
			continue;
		if (texts->len == MAX_TEXTS)
			return ksym_error_coded(EFBIG, "it holds more than %d VMCOREINFO texts",
						MAX_TEXTS);
		KSYM_TRY_ALLOC(ksym_vec_push(texts, found));
	}
	if (!texts->len)
		return ksym_error_new(
			"it holds no VMCOREINFO: it is cut short or encrypted, or its kernel had not started or lacks CONFIG_VMCORE_INFO (CONFIG_CRASH_CORE)");
	return NULL;
}

static struct ksym_error *find_running(struct ksym_kdumpfile *file, struct ksym_vmcoreinfo *info,
				       struct ksym_dump *out)
{
	KSYM_AUTO(ksym_vec_free) struct vmcoreinfos texts = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *failure = NULL;
	enum liveness best = NOT_RUNNING;
	size_t equals = 0;

	KSYM_TRY(find_texts(file, &texts));
	ksym_vec_for_each(text, &texts) {
		KSYM_AUTO(ksym_dump_free) struct ksym_dump dump = { 0 };
		enum liveness liveness = NOT_RUNNING;
		struct ksym_error *err = try_text(file, text->text, &dump, &liveness);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		if (err) {
			ksym_error_free(failure);
			failure = err;
		} else if (liveness > best) {
			ksym_dump_free(out);
			*out = dump;
			dump = (struct ksym_dump){ 0 };
			*info = *text;
			best = liveness;
			equals = 1;
		} else {
			equals += liveness == best;
		}
	}
	if (equals > 1)
		return ksym_error_new(
			"it holds the kernels of %zu boots, and no CPU shows which was running; dump again, or give the guest QEMU's vmcoreinfo device",
			equals);
	return equals ? NULL : KSYM_TAKE(failure);
}

static struct ksym_error *read_kernel(struct ksym_kdumpfile *file, struct ksym_dump *out)
{
	struct ksym_vmcoreinfo info;
	struct ksym_dump_memory *memory;
	bool has_note = ksym_kdumpfile_note(file, &info);

	if (!has_note)
		KSYM_TRY(find_running(file, &info, out));
	KSYM_TRY(ksym_kdumpfile_memory(file, info.text, &memory));
	if (has_note)
		KSYM_TRY(ksym_dump_read_core(memory, info.text, out));
	return ksym_dump_read_modules(memory, out);
}

struct ksym_error *ksym_dump_read(const char *path, struct ksym_dump *out)
{
	KSYM_AUTO(ksym_kdumpfile_closep) struct ksym_kdumpfile *file = NULL;
	struct ksym_error *err;

	KSYM_TRY(ksym_kdumpfile_open(path, &file));
	err = read_kernel(file, out);
	if (!ksym_kdumpfile_is_cut_short(file))
		return err;
	if (err)
		return ksym_error_wrap(err, "cut short");
	if (out->modules_fault)
		out->modules_fault = "it is cut short";
	return NULL;
}
