/* SPDX-License-Identifier: MIT */
/*
 * One kernel over time, the host's or a guest's. Give it the recording's records, call
 * ksym_kernel_update() to select its symbol sources, and then locate addresses. Every kind of
 * record is optional.
 *
 * One thread adds records and updates. Between those calls, any number of threads may look up.
 * Images live as long as the kernel does.
 */
#ifndef KSYM_KERNEL_KERNEL_H
#define KSYM_KERNEL_KERNEL_H

#include "find/symbol_opts.h"
#include "space/space.h"
#include "symtab/arch.h"

/* As a time: after everything that is known. */
#define KSYM_TIME_END UINT64_MAX

enum ksym_kernel_role {
	/*
	 * No recording: the files that the options name, or if they name only modules, the running
	 * kernel. With a `release` that is not running, the installed files of that release.
	 */
	KSYM_KERNEL_STANDALONE,
	KSYM_KERNEL_HOST,
	KSYM_KERNEL_GUEST,
};

/*
 * A recording's kernel addresses, against which its kernels test the files that have no build id.
 * Collecting them has a cost, so the reader only offers to. While it does, ksym_kernel_update()
 * fails with EAGAIN if it needs them. Add samples until they suffice, finish, and update again.
 */
struct ksym_kernel_samples;

enum ksym_sample_amount {
	KSYM_SAMPLES_NONE,
	KSYM_SAMPLES_SOME,
	KSYM_SAMPLES_ALL
};

/* Only the last two can sample any instruction; a tracepoint or a cache miss cannot. */
enum ksym_sample_trigger {
	KSYM_TRIGGER_OTHER,
	KSYM_TRIGGER_CYCLES,
	KSYM_TRIGGER_TIMER
};

struct ksym_kernel_sample {
	int32_t vmm_pid; /* -1 for the host */
	uint64_t time, ip;
	enum ksym_sample_trigger trigger;
	const uint64_t *callers; /* return addresses, the innermost first */
	size_t depth;
};

/* Gives NULL when memory is short. No kernel may be in use during the other calls. */
struct ksym_kernel_samples *ksym_kernel_samples_new(void);
void ksym_kernel_samples_free(struct ksym_kernel_samples *samples);
void ksym_kernel_samples_offer(struct ksym_kernel_samples *samples, bool offered);
void ksym_kernel_samples_want_all(struct ksym_kernel_samples *samples);
/* Says whether they are only the start of a pipe. */
void ksym_kernel_samples_set_partial(struct ksym_kernel_samples *samples, bool is_partial);
struct ksym_error *ksym_kernel_samples_add(struct ksym_kernel_samples *samples,
					   const struct ksym_kernel_sample *sample);
bool ksym_kernel_samples_suffice(const struct ksym_kernel_samples *samples);
struct ksym_error *ksym_kernel_samples_finish(struct ksym_kernel_samples *samples);

/* What is known before the first record. Strings may be NULL, and are copied. */
struct ksym_kernel_facts {
	enum ksym_kernel_role role;
	int32_t vmm_pid;     /* of a guest */
	const char *release; /* of the host, like the next three */
	const char *machine; /* as uname gives it; a guest is taken to have the same */
	const char *kcore_dir;
	int64_t recorded_at; /* seconds since 1970, or 0 */
	/* Times of day in nanoseconds, or 0: of the recording's file, and of the start of its
	 * reading. */
	uint64_t created_at, written_at, opened_at;
	bool has_perf_clock;   /* the time stamps are those of perf's default clock */
	bool is_pipe;	       /* addresses are looked up before later records are known */
	bool has_own_snapshot; /* a guest's, and not one that serves any guest */
	bool is_running;       /* standalone: the named vmlinux or tree is the running kernel's */
	const char *running_root; /* where the running kernel's proc/ and sys/ are; NULL: "/" */
	struct ksym_kernel_samples *samples; /* outlives the kernel; NULL without a recording */
};

/* A kernel-mode MMAP or MMAP2 record, as perf wrote it. */
struct ksym_kernel_map {
	uint64_t time, start, size, pgoff;
	const char *path;
	struct ksym_build_id build_id;
};

/* A KSYMBOL record. */
struct ksym_kernel_code {
	uint64_t time, start, size;
	const char *name;
	bool is_bpf, removed;
	uint32_t program_id; /* set by ksym_kernel_add_bpf_load() */
};

struct ksym_bpf_function;
struct ksym_kernel;

struct ksym_error *ksym_kernel_new(const struct ksym_symbol_opts *symbol_opts,
				   const struct ksym_kernel_facts *facts, struct ksym_kernel **out);
void ksym_kernel_free(struct ksym_kernel *kernel);
KSYM_DEFINE_CLEANUP(struct ksym_kernel, ksym_kernel_free);

/* Records, in time order as far as that is known. They are copied. Time 0 is the start. */
struct ksym_error *ksym_kernel_add_map(struct ksym_kernel *kernel,
				       const struct ksym_kernel_map *map);
/* An entry of the build-id table: "[kernel.kallsyms]", "[guest.kernel.kallsyms]", or a module. */
struct ksym_error *ksym_kernel_add_build_id(struct ksym_kernel *kernel, const char *path,
					    const struct ksym_build_id *id);
struct ksym_error *ksym_kernel_add_code(struct ksym_kernel *kernel,
					const struct ksym_kernel_code *code);
/* From the BPF_PROG_INFO header: the kernel's name for a program that was there at the start. */
struct ksym_error *ksym_kernel_add_bpf_name(struct ksym_kernel *kernel, uint64_t start,
					    uint64_t size, const char *name);
/* A program's code and lines, by its first function, which is not copied. The first of an id
 * counts. */
struct ksym_error *ksym_kernel_add_bpf_program(struct ksym_kernel *kernel,
					       const struct ksym_bpf_function *function);
/* The same from a piece, which is copied. A damaged one gets a warning. */
struct ksym_error *ksym_kernel_add_bpf_piece(struct ksym_kernel *kernel, struct ksym_bytes piece);
/* The BPF_EVENT record of a load, which follows the program's KSYMBOL records. */
void ksym_kernel_add_bpf_load(struct ksym_kernel *kernel, uint32_t id);

enum ksym_module_tool {
	KSYM_TOOL_INSMOD, /* or a modprobe that the kernel started, which only loads */
	KSYM_TOOL_RMMOD,
	KSYM_TOOL_MODPROBE,
};

/*
 * The exec of such a program, in a recording without the module:module_free tracepoint. If that is
 * of the running boot, it began after the wall time `before_start`, in nanoseconds; 0 if unknown.
 */
struct ksym_error *ksym_kernel_add_module_tool(struct ksym_kernel *kernel, uint64_t time,
					       enum ksym_module_tool tool, uint64_t before_start);
/* A module:module_load or module:module_free sample. */
struct ksym_error *ksym_kernel_add_module_event(struct ksym_kernel *kernel, uint64_t time,
						const char *name, bool loaded);
/* A whole snapshot piece, as kernel/snapshot/snapshot.h makes it. A damaged one gets a warning. */
struct ksym_error *ksym_kernel_add_snapshot(struct ksym_kernel *kernel, struct ksym_bytes piece);
/* The same, for a piece that is not shared by guests. A guest's name then carries its pid. */
struct ksym_error *ksym_kernel_add_own_snapshot(struct ksym_kernel *kernel,
						struct ksym_bytes piece);

/*
 * Applies the records that were added, if any. Fails if a file that the user named cannot be
 * opened. A file that fails the checks only gets a warning.
 */
struct ksym_error *ksym_kernel_update(struct ksym_kernel *kernel);
/* After more samples were added: has the next update repeat the fit tests. */
void ksym_kernel_retest(struct ksym_kernel *kernel);
/* Whether a later sign of a reload could show that a module's symbols are of another build. */
bool ksym_kernel_awaits_signs(const struct ksym_kernel *kernel);
/* For the running kernel: reads its modules and generated code again, and updates. */
struct ksym_error *ksym_kernel_refresh(struct ksym_kernel *kernel);

/* Takes no lock, allocates nothing and reads no file. */
struct ksym_location ksym_kernel_locate(const struct ksym_kernel *kernel, uint64_t time,
					uint64_t address);
/* A key for caches: while it is the same, so is every location in this kernel. */
uint64_t ksym_kernel_epoch(const struct ksym_kernel *kernel, uint64_t time);
/* When the epoch after that of `time` starts, or UINT64_MAX. */
uint64_t ksym_kernel_next_epoch(const struct ksym_kernel *kernel, uint64_t time);

/* Which kernel it is, by the recording and the sources. Valid until the next update. */
struct ksym_kernel_identity {
	const char *release; /* NULL if unknown */
	const struct ksym_arch *arch;
	struct ksym_build_id build_id;
	bool kaslr_offset_known;
	uint64_t kaslr_offset;	   /* the address at run time minus that in vmlinux */
	bool running;		   /* it is the running kernel, in the same boot */
	const char *kallsyms;	   /* the path of the symbol list in use, or NULL */
	const char *ref_reloc_sym; /* the symbol that gave the KASLR offset, or NULL */
	uint64_t address;	   /* of that symbol, at run time */
	bool has_list;		   /* a kallsyms or a snapshot gives run-time addresses */
	bool has_snapshot;
	bool has_unplaced_module; /* one still loaded at the end, which a list could place */
};

const struct ksym_kernel_identity *ksym_kernel_identity(const struct ksym_kernel *kernel);

/* A range of code, from `load_time` until just before `unload_time`. */
struct ksym_kernel_region {
	struct ksym_region region;
	uint64_t load_time, unload_time;
	const char *section;   /* NULL if unknown, or if it holds several */
	const char *placed_by; /* "recording", "snapshot", "sysfs", "kallsyms", "replay", ... */
};

/* The images, the core kernel first, and the regions by address. Valid until the next update. */
struct ksym_image *const *ksym_kernel_images(const struct ksym_kernel *kernel, size_t *count);
const struct ksym_kernel_region *ksym_kernel_regions(const struct ksym_kernel *kernel,
						     size_t *count);

/* A code section of the core kernel or of a module, at its address at run time. */
struct ksym_kernel_section {
	const char *name;
	uint64_t start, end;
	const char *placed_by; /* as for a region; NULL if nothing places it */
	uint32_t index;	       /* in the ELF file that described it, or 0 */
};

/* Loads the image. The sections live as long as it does; there may be none. */
struct ksym_error *ksym_kernel_image_sections(struct ksym_image *image,
					      const struct ksym_kernel_section **sections,
					      size_t *count);

/*
 * A module's image with its symbols, whether or not it is loaded: if not, its file's code is laid
 * out from address 0. Fails with ENOENT, and says what is missing.
 * Modifies the kernel: no other thread may use it meanwhile.
 */
struct ksym_error *ksym_kernel_module(struct ksym_kernel *kernel, const char *name,
				      struct ksym_image **out);

/*
 * From malloc(), or NULL: the release that the first .ko among the module paths was built for. In a
 * directory, only the file of `module` counts.
 */
struct ksym_error *ksym_named_module_release(const struct ksym_symbol_opts *symbol_opts,
					     const char *module, char **out);

/* Returns false to stop. `symbol->start` is the address at run time. */
typedef bool ksym_kernel_symbol_fn(void *context, struct ksym_image *image,
				   const struct ksym_symbol *symbol);

/*
 * Visits the symbols that were loaded at `time`, of one owner ("vmlinux", or a module with "-"
 * and "_" alike) or with NULL of all, and of one name as in ksym_symtab_find_name() or with NULL
 * of any. A .ko among the module paths that is not loaded has its code laid out from address 0.
 */
struct ksym_error *ksym_kernel_each_symbol(const struct ksym_kernel *kernel, uint64_t time,
					   const char *owner, const char *name,
					   ksym_kernel_symbol_fn *visit, void *context);

#endif
