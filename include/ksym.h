/* SPDX-License-Identifier: MIT */
/*
 * libksym gives each address of a kernel or a process its right name, or the reason it has none.
 *
 *	struct ksym_resolver *resolver;
 *	struct ksym_result result;
 *	struct ksym_error *err = ksym_resolver_open(NULL, &resolver);
 *
 *	if (!err)
 *		err = ksym_resolve(resolver, address, &result, sizeof(result));
 *	if (!err)
 *		puts(result.symbol ? result.symbol : ksym_reason_name(result.reason));
 *
 * Handles share state only through a struct ksym_files; the library's only globals are a lock
 * around libbpf and two thread-local pointers. It never prints, exits, or starts a program or a
 * thread. After any error, running out of memory included, nothing has leaked and every handle
 * can still be used.
 *
 * Threads: any number may use a handle at once through the calls that take it as const. A call
 * that takes it otherwise must run alone.
 *
 * Later releases only append to structures and enumerations. Where the caller allocates a
 * structure it passes the size too, so that old programs and new libraries work together.
 */
#ifndef KSYM_H
#define KSYM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KSYM_API __attribute__((visibility("default")))

/*
 * An error means that a call could not run; NULL means success. An address without a name is
 * not an error: it is an answer with a reason.
 */
struct ksym_error;

/* Names the file and the cause. Valid until the error is freed. */
KSYM_API const char *ksym_error_message(const struct ksym_error *err);
/* The closest errno value, such as ENOENT or ENOMEM. Bad input is EINVAL. */
KSYM_API int ksym_error_code(const struct ksym_error *err);
/* Accepts NULL. */
KSYM_API void ksym_error_free(struct ksym_error *err);

/* Why an address has no name. Later releases may append values. */
enum ksym_reason {
	KSYM_REASON_NONE,	  /* it has one */
	KSYM_REASON_UNMAPPED,	  /* no known code lay there at that time */
	KSYM_REASON_GAP,	  /* inside known code, but no symbol covers it */
	KSYM_REASON_STUB,	  /* in a PLT or stub area that the module loader made */
	KSYM_REASON_NO_SYMBOLS,	  /* no file with this code's symbols was found */
	KSYM_REASON_STRIPPED,	  /* the file was found, without its full symbol table */
	KSYM_REASON_REJECTED,	  /* the files found belong to another build */
	KSYM_REASON_UNREADABLE,	  /* the file is damaged, or may not be read */
	KSYM_REASON_HIDDEN,	  /* the kernel hid its addresses (kptr_restrict) */
	KSYM_REASON_UNPLACED,	  /* nothing says where the code was loaded */
	KSYM_REASON_UNLOADED,	  /* the code had been unloaded or freed */
	KSYM_REASON_AMBIGUOUS,	  /* more than one piece of code may have lain there */
	KSYM_REASON_LOST_RECORDS, /* the record of its mapping may have been lost */
	KSYM_REASON_NO_JIT_MAP,	  /* generated user code without a usable map */
	KSYM_REASON_GUEST_USER,	  /* a guest's user code, which no recording describes */
	KSYM_REASON_UNLISTED, /* code that the kernel generates and does not list, such as thunks */
	KSYM_REASON_STALE,    /* the running kernel's code may have changed there: refresh */
	KSYM_REASON_EXITED,   /* no process with user code has that pid any more */
};

/* A stable word such as "no-symbols", as `ksym resolve --json` prints it. */
KSYM_API const char *ksym_reason_name(enum ksym_reason reason);

/* How a source of names was checked against the code that ran. */
enum ksym_trust {
	KSYM_TRUST_NONE,      /* there is no source */
	KSYM_TRUST_REJECTED,  /* something disagrees; used only when forced */
	KSYM_TRUST_UNREFUTED, /* no build id to compare, and all else agrees */
	KSYM_TRUST_VERIFIED,  /* same build id, or captured with the samples */
};

/*
 * Where names may come from. Start from `{ .size = sizeof(struct ksym_options) }`, where NULL
 * means "not given". Everything is copied. No field takes its default from the environment.
 */
struct ksym_options {
	size_t size;
	uint64_t flags; /* of enum ksym_open_flags */

	const char *kallsyms;		 /* a copy of /proc/kallsyms, or a System.map */
	const char *vmlinux;		 /* the kernel's ELF file, or its boot image */
	const char *proc_modules;	 /* a copy of /proc/modules */
	const char *const *module_paths; /* .ko files and build trees; ends with NULL */
	const char *symfs;		 /* a copy of the machine's file tree, instead of / */

	/* For the guests in a recording. `guest_mount` holds a tree under each VMM's pid. */
	const char *guest_kallsyms;
	const char *guest_vmlinux;
	const char *guest_modules;
	const char *guest_mount;

	const char *buildid_dir; /* perf's cache of files, usually $HOME/.debug */
	/* Symbol servers, separated by spaces. NULL touches no network. */
	const char *debuginfod_urls;

	/* Memory dumps, in place of `kallsyms` and `guest_kallsyms`. They need libkdumpfile. */
	const char *vmcore;
	const char *guest_vmcore;
	/* As a guest's console prints it: "0x2d000000", "disabled", or the "Kernel Offset:" line.
	 */
	const char *guest_kaslr_offset;

	/* Programs, libraries, debug files and trees to search by build id; ends with NULL. */
	const char *const *elf_paths;
};

enum ksym_open_flags {
	KSYM_OPEN_TRUST_SYMBOLS = 1 << 0, /* use files that the identity checks reject */
	KSYM_OPEN_ANY_OWNER = 1 << 1,	  /* read recordings and JIT maps of other users */
	KSYM_OPEN_RUNNING = 1 << 2, /* `vmlinux` and `symfs` are the running kernel's: follow it */
};

/* A name, or the reason why there is none. Its pointers last until the handle is closed. */
struct ksym_result {
	uint64_t address;
	uint64_t offset;     /* from the start of the symbol */
	uint64_t size;	     /* of the symbol */
	const char *symbol;  /* not demangled; NULL exactly when there is a reason */
	const char *owner;   /* "vmlinux", a module, "bpf", a user file's name; NULL if unknown */
	const char *section; /* NULL if unknown */
	const char *source;  /* the file, or the part of a recording, that gave the name */
	enum ksym_reason reason;
	enum ksym_trust trust;

	/* For ksym_result_lines(). */
	uint64_t private_offset;
	void *private_image;
};

/* What addresses are looked up in: a kernel, a process, or files. */
struct ksym_resolver;

/*
 * Opens the kernel that the files in `options` describe or, if they name none, the running
 * kernel. `options` may be NULL. A file that cannot be opened is an error. One that does not
 * match gives a warning, and results with a reason.
 */
KSYM_API struct ksym_error *ksym_resolver_open(const struct ksym_options *options,
					       struct ksym_resolver **out);
/* Accepts NULL. */
KSYM_API void ksym_resolver_close(struct ksym_resolver *resolver);

/*
 * Reads what has changed among the running kernel's modules and generated code. Until then, their
 * addresses have KSYM_REASON_STALE. Earlier results stay valid. Other resolvers need no refresh.
 */
KSYM_API struct ksym_error *ksym_resolver_refresh(struct ksym_resolver *resolver);
/* Whether a refresh may have something to read. It costs two system calls. */
KSYM_API bool ksym_resolver_is_stale(const struct ksym_resolver *resolver);
/* For poll() or epoll: readable when a refresh is due. The resolver owns it; -1 if it has none. */
KSYM_API int ksym_resolver_fd(const struct ksym_resolver *resolver);

/* The symbol tables of programs and libraries, which the next three kinds of resolver share. */
struct ksym_files;

/* `options` may be NULL. */
KSYM_API struct ksym_error *ksym_files_open(const struct ksym_options *options,
					    struct ksym_files **out);
/* Accepts NULL. Close its resolvers first. */
KSYM_API void ksym_files_close(struct ksym_files *files);

/*
 * Opens a live process; fails with ESRCH if there is none. Each lookup answers for what the pid has
 * mapped at the time of the call, so dlopen, dlclose, exec and a reused pid need no refresh.
 */
KSYM_API struct ksym_error *ksym_resolver_open_process(const struct ksym_files *files, int32_t pid,
						       struct ksym_resolver **out);

enum ksym_elf_flags {
	KSYM_ELF_FILE_OFFSETS = 1 << 0, /* addresses are offsets in the file, as perf prints them */
};

/* Opens a program, a library or a debug file. Its addresses are as linked, as nm prints them. */
KSYM_API struct ksym_error *ksym_resolver_open_elf(const struct ksym_files *files, const char *path,
						   uint64_t flags, struct ksym_resolver **out);
/* Opens a resolver without addresses, for ksym_resolve_build_ids(). */
KSYM_API struct ksym_error *ksym_resolver_open_build_ids(const struct ksym_files *files,
							 struct ksym_resolver **out);

/* The warnings so far, counted from 0 and one line each; NULL after the last. */
KSYM_API const char *ksym_resolver_warning(const struct ksym_resolver *resolver, size_t index);

/*
 * Names the address of an instruction. The first lookup in a module or program may read its file.
 * In a kernel, the others take no lock and allocate nothing.
 */
KSYM_API struct ksym_error *ksym_resolve(const struct ksym_resolver *resolver, uint64_t address,
					 struct ksym_result *result, size_t result_size);
/* The same for `count` addresses in any order. `result_size` is the size of one result. */
KSYM_API struct ksym_error *ksym_resolve_batch(const struct ksym_resolver *resolver,
					       const uint64_t *addresses, size_t count,
					       struct ksym_result *results, size_t result_size);

enum ksym_stack_flags {
	KSYM_STACK_SKIPPED = 1 << 0, /* inner frames were skipped: the first is a return address */
};

/*
 * Names a stack, innermost frame first, as BPF or perf gives it. A caller is named after its call,
 * and an interrupted frame after its instruction. Zeros at the end and PERF_CONTEXT_* markers get
 * no result: `*count` is the number of addresses, and becomes that of the results. If `user` is not
 * NULL, it names the frames after PERF_CONTEXT_USER.
 */
KSYM_API struct ksym_error *ksym_resolve_stack(const struct ksym_resolver *resolver,
					       const struct ksym_resolver *user,
					       const uint64_t *addresses, size_t *count,
					       uint64_t flags, struct ksym_result *results,
					       size_t result_size);

enum ksym_build_id_status {
	KSYM_BUILD_ID_EMPTY,   /* past the end of the stack */
	KSYM_BUILD_ID_VALID,   /* `offset` is in the file with that build id */
	KSYM_BUILD_ID_ADDRESS, /* no build id is known, and `offset` is the address */
};

/* A frame that any machine can name. The layout is that of BPF's struct bpf_stack_build_id. */
struct ksym_build_id_frame {
	int32_t status;
	uint8_t build_id[20]; /* padded with zeros */
	uint64_t offset;
};

/* Turns addresses of a process or ELF file into such frames, one each. It reads no symbols. */
KSYM_API struct ksym_error *ksym_to_build_ids(const struct ksym_resolver *resolver,
					      const uint64_t *addresses, size_t count,
					      struct ksym_build_id_frame *frames);
/*
 * As ksym_resolve_stack(), for any resolver of a struct ksym_files, which also names the frames
 * that are addresses. Files are sought among those that are open, in `elf_paths`, in `buildid_dir`
 * and on the symbol servers. A result's address is the frame's offset.
 */
KSYM_API struct ksym_error *ksym_resolve_build_ids(const struct ksym_resolver *resolver,
						   const struct ksym_build_id_frame *frames,
						   size_t *count, uint64_t flags,
						   struct ksym_result *results, size_t result_size);

/* Returns false to stop. The structure lasts for the call, and may be copied. */
typedef bool ksym_result_fn(void *context, const struct ksym_result *result);

/*
 * Visits each symbol called `name`, in a kernel data too, and each that adds a compiler's suffix
 * (".isra.0", ".llvm.123"). `owner` is "vmlinux", a module, a user file's name, or NULL for any.
 * In a .ko among the module paths that is not loaded, the result's address is 0.
 */
KSYM_API struct ksym_error *ksym_resolve_name(const struct ksym_resolver *resolver,
					      const char *owner, const char *name,
					      ksym_result_fn *visit, void *context);

/* One level of a chain of inlined calls. Its strings last until the handle is closed. */
struct ksym_source_line {
	const char *function; /* demangled; NULL if unknown, as in assembly code */
	const char *path;     /* of the source file, where it was built */
	uint32_t line;	      /* 0 if the compiler gave none, like the next */
	uint32_t column;
	bool inlined; /* into the function of the next level */
};

/* Returns false to stop. */
typedef bool ksym_source_line_fn(void *context, const struct ksym_source_line *line);

/*
 * Visits the source lines of any result, innermost first; for a caller's frame in a stack, those
 * of the call. If there are none it fails with ENOENT, and says why. Safe from any thread.
 */
KSYM_API struct ksym_error *ksym_result_lines(const struct ksym_result *result,
					      ksym_source_line_fn *visit, void *context);

/* A C++ or Rust name as people read it, or else a copy. The caller frees it with free(). */
KSYM_API struct ksym_error *ksym_readable_name(const char *symbol, char **out);

/* A perf.data file or directory, made by ksym or by perf. */
struct ksym_recording;

/*
 * `options` may be NULL. The path "-" is standard input. A pipe can be read only once: visit its
 * samples, all of them, before asking for a resolver.
 */
KSYM_API struct ksym_error *ksym_recording_open(const char *path,
						const struct ksym_options *options,
						struct ksym_recording **out);
/* Accepts NULL. Close its resolvers first. */
KSYM_API void ksym_recording_close(struct ksym_recording *recording);

/* As ksym_resolver_warning(). */
KSYM_API const char *ksym_recording_warning(const struct ksym_recording *recording, size_t index);

#define KSYM_HOST (-1)
#define KSYM_AT_END UINT64_MAX

/*
 * A resolver for the kernel of KSYM_HOST, or of the guest whose VMM has that pid, as it stood at
 * `time_ns` on the samples' clock. After the first they cost little. While a call that takes the
 * recording as non-const runs, its resolvers must not be used.
 */
KSYM_API struct ksym_error *ksym_recording_resolver(struct ksym_recording *recording,
						    int32_t vmm_pid, uint64_t time_ns,
						    struct ksym_resolver **out);

/* Where the processor was. It follows the recording, never the address. */
enum ksym_mode {
	KSYM_MODE_KERNEL,
	KSYM_MODE_USER,
	KSYM_MODE_GUEST_KERNEL,
	KSYM_MODE_GUEST_USER,
	KSYM_MODE_HYPERVISOR,
	KSYM_MODE_UNKNOWN,
};

struct ksym_stack_frame {
	enum ksym_mode mode;
	/* In a user file, its address is the offset in that file, as perf prints it. */
	struct ksym_result result;
};

/* A sample and its frames last for the call; their strings, until the recording is closed. */
struct ksym_named_sample {
	uint64_t time_ns; /* 0 if it was not recorded */
	uint64_t period;
	uint64_t ip;
	const char *event;
	const char *comm;
	/* The sampled instruction, and then its callers if they were recorded. Never empty. */
	const struct ksym_stack_frame *const *frames;
	uint32_t depth;
	int32_t pid, tid, cpu; /* each is -1 if it was not recorded */
};

/* Returns false to stop. It must not pass the recording to a call that takes it as non-const. */
typedef bool ksym_named_sample_fn(void *context, const struct ksym_named_sample *sample);

/* Visits every sample in time order, on the calling thread. */
KSYM_API struct ksym_error *ksym_recording_each_sample(struct ksym_recording *recording,
						       ksym_named_sample_fn *visit, void *context);

/* The kind of memory at a data address. Later releases may append values. */
enum ksym_memory {
	KSYM_MEMORY_UNKNOWN,
	KSYM_MEMORY_CODE,
	KSYM_MEMORY_STATIC,	/* a data section of the kernel, a module or a program */
	KSYM_MEMORY_PER_CPU,	/* one CPU's copy of the per-CPU variables */
	KSYM_MEMORY_DIRECT_MAP, /* the kernel's map of all memory, which holds kmalloc's objects */
	KSYM_MEMORY_VMALLOC,
	KSYM_MEMORY_PAGE_ARRAY, /* every struct page */
	KSYM_MEMORY_MODULE_AREA,
	KSYM_MEMORY_NULL_PAGE,
	KSYM_MEMORY_USER, /* user space, where none of the next four is known */
	KSYM_MEMORY_STACK,
	KSYM_MEMORY_HEAP,
	KSYM_MEMORY_ANONYMOUS,
	KSYM_MEMORY_FILE,
};

/* A stable word such as "direct-map", as `ksym resolve --json` prints it. */
KSYM_API const char *ksym_memory_name(enum ksym_memory memory);

/* A variable, or the reason why there is none. Its pointers last until the handle is closed. */
struct ksym_data_result {
	uint64_t address;
	uint64_t offset;    /* from the start of the variable */
	uint64_t size;	    /* of the variable; 0 if unknown */
	const char *symbol; /* not demangled; NULL exactly when there is a reason */
	const char *owner;  /* as in struct ksym_result, like the next two */
	const char *section;
	const char *source;
	const char *member;	/* the whole path, such as "table[3].lock"; or NULL */
	const char *type;	/* of the member, or else of the variable; NULL if unknown */
	uint64_t member_offset; /* from the start of the member */
	uint64_t member_size;
	int32_t cpu; /* whose copy of a per-CPU variable it is, or -1 */
	enum ksym_memory memory;
	enum ksym_reason reason;
	enum ksym_trust trust;

	uint64_t private_offset;
	void *private_image;
};

/*
 * Names the variable at an address, and its member where DWARF or BTF describes it. An address in
 * code gets its function. Safe from any thread; it may read files, and takes a lock for the member.
 */
KSYM_API struct ksym_error *ksym_resolve_data(const struct ksym_resolver *resolver,
					      uint64_t address, struct ksym_data_result *result,
					      size_t result_size);

/* Returns false to stop. The structure lasts for the call, and may be copied. */
typedef bool ksym_data_result_fn(void *context, const struct ksym_data_result *result);

/*
 * Visits each variable or member with a path such as "init_task.se.vruntime". A per-CPU variable
 * is visited for each CPU, or with "@3" after the path for that one. If the CPUs' bases are unknown
 * it is visited once, with `cpu` -1 and the symbol's value as `address`. `owner` is as for
 * ksym_resolve_name(). Fails with EINVAL, and says why, if the variables have no such member.
 * Only a kernel's variables are found by path; other resolvers fail with ENOTSUP.
 */
KSYM_API struct ksym_error *ksym_resolve_data_name(const struct ksym_resolver *resolver,
						   const char *owner, const char *path,
						   ksym_data_result_fn *visit, void *context);

#ifdef __cplusplus
}
#endif

#endif
