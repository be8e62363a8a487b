// SPDX-License-Identifier: MIT
/*
 * usage: bench_process ksym|libdwfl|llvm-symbolizer|memory|refresh
 *
 * Names the stacks of running processes with one symbolizer, and prints the costs as JSON. The
 * processes are copies of this program, stopped in a callback of libc. Only names are asked for.
 */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "ksym.h"
#include "user/maps.h"

enum {
	DEPTH = 16,
	STACKS = 4096,
	FURTHER_PROCESSES = 20,
	MANY_PROCESSES = 1000,
	MAX_MAPS = 64,
	MAX_NAME = 256,
};

struct target {
	pid_t pid;
	uint64_t stack[DEPTH];
	void *handle; /* the symbolizer's */
};

struct symbolizer {
	const char *name;
	void (*start)(void); /* not timed */
	void (*open)(struct target *target);
	/* Sets `names`, unless it is NULL. */
	void (*name_stacks)(struct target *target, const uint64_t *stacks, size_t count,
			    char names[DEPTH][MAX_NAME]);
	size_t warm_frames; /* fewer than a million are scaled up */
};

static void check(struct ksym_error *error)
{
	if (error)
		errx(1, "%s", ksym_error_message(error));
}

static int report_stack(const void *a KSYM_UNUSED, const void *b KSYM_UNUSED)
{
	uint64_t stack[DEPTH];
	void *frames[DEPTH];

	if (backtrace(frames, DEPTH) != DEPTH)
		errx(1, "the stack is too short");
	for (int i = 0; i < DEPTH; i++)
		stack[i] = (uintptr_t)frames[i];
	if (write(STDOUT_FILENO, stack, sizeof(stack)) > 0)
		pause();
	_exit(1);
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes the stack deep */
__attribute__((noinline)) static void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	else
		qsort((int[]){ 1, 2 }, 2, sizeof(int), report_stack);
	__asm__ volatile("");
}

static void start_target(struct target *target)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) || (target->pid = fork()) < 0)
		err(1, "cannot start a process");
	if (!target->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execl("/proc/self/exe", "bench_process", "target", NULL);
		_exit(1);
	}
	close(ends[1]);
	if (read(ends[0], target->stack, sizeof(target->stack)) != sizeof(target->stack))
		errx(1, "a process did not give its stack");
	close(ends[0]);
}

struct maps {
	size_t count;
	struct ksym_user_map at[MAX_MAPS];
	uint64_t bases[MAX_MAPS]; /* where each one's file starts */
};

static struct maps *read_maps(pid_t pid)
{
	struct maps *maps = calloc(1, sizeof(*maps));
	char line[PATH_MAX], access[5];
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	if (!maps || !(file = fopen(line, "r")))
		err(1, "%s", line);
	while (maps->count < MAX_MAPS && fgets(line, sizeof(line), file)) {
		struct ksym_user_map *map = &maps->at[maps->count];

		line[strcspn(line, "\n")] = '\0';
		if (strstr(line, " r--p 00000000 "))
			maps->bases[maps->count] = strtoull(line, NULL, 16);
		if (strstr(line, " r-xp ") && ksym_maps_parse_line(line, map, access)) {
			map->path = strdup(map->path);
			maps->count++;
		}
	}
	fclose(file);
	return maps;
}

static const struct ksym_user_map *map_at(const struct maps *maps, uint64_t address)
{
	for (size_t i = 0; i < maps->count; i++) {
		if (address - maps->at[i].start < maps->at[i].size)
			return &maps->at[i];
	}
	errx(1, "no code lies at %#" PRIx64, address);
}

static struct ksym_files *files;

static void ksym_open(struct target *target)
{
	if (!files)
		check(ksym_files_open(NULL, &files));
	check(ksym_resolver_open_process(files, target->pid,
					 (struct ksym_resolver **)&target->handle));
}

/* One call for each stack, and so one check that the process still has that code. */
static void ksym_name_stacks(struct target *target, const uint64_t *stacks, size_t count,
			     char names[DEPTH][MAX_NAME])
{
	struct ksym_result frames[DEPTH];

	for (size_t i = 0; i < count; i++) {
		check(ksym_resolve_stack(target->handle, NULL, stacks + i * DEPTH,
					 &(size_t){ DEPTH }, KSYM_STACK_SKIPPED, frames,
					 sizeof(*frames)));
		for (int j = 0; names && j < DEPTH; j++)
			snprintf(names[j], MAX_NAME, "%s", frames[j].symbol ?: "??");
	}
}

static void libdwfl_open(struct target *target)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf,
						  dwfl_standard_find_debuginfo };

	target->handle = dwfl_begin(&callbacks);
	if (!target->handle || dwfl_linux_proc_report(target->handle, target->pid) ||
	    dwfl_report_end(target->handle, NULL, NULL))
		errx(1, "libdwfl: %s", dwfl_errmsg(-1));
}

static void libdwfl_name_stacks(struct target *target, const uint64_t *stacks, size_t count,
				char names[DEPTH][MAX_NAME])
{
	for (size_t i = 0; i < count * DEPTH; i++) {
		const char *name = dwfl_module_addrname(
			dwfl_addrmodule(target->handle, stacks[i] - 1), stacks[i] - 1);

		if (names)
			snprintf(names[i], MAX_NAME, "%s", name ?: "??");
	}
}

static FILE *llvm_queries, *llvm_answers;

/* An answer is a name, a source line and an empty line. */
static void llvm_read_answer(char name[MAX_NAME])
{
	char line[PATH_MAX];

	for (int i = 0; i < 3; i++) {
		if (!fgets(line, sizeof(line), llvm_answers))
			errx(1, "llvm-symbolizer gave no answer");
		if (!i && name)
			snprintf(name, MAX_NAME, "%.*s", (int)strcspn(line, "\n"), line);
	}
}

/* It runs as a co-process, and has answered one query before the clock starts. */
static void llvm_start(void)
{
	int in[2], out[2];

	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC))
		err(1, "pipe");
	if (!fork()) {
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		execlp("llvm-symbolizer", "llvm-symbolizer", "--no-inlines", "--no-demangle", NULL);
		err(1, "llvm-symbolizer");
	}
	close(out[1]);
	llvm_queries = fdopen(in[1], "w");
	llvm_answers = fdopen(out[0], "r");
	fputs("/bin/true 0x0\n", llvm_queries);
	fflush(llvm_queries);
	llvm_read_answer(NULL);
}

static void llvm_open(struct target *target)
{
	target->handle = read_maps(target->pid);
}

/* Many stacks are sent at once, which spares it round trips. */
static void llvm_name_stacks(struct target *target, const uint64_t *stacks, size_t count,
			     char names[DEPTH][MAX_NAME])
{
	const struct maps *maps = target->handle;
	const size_t at_once = (size_t)8 * DEPTH;

	for (size_t first = 0; first < count * DEPTH; first += at_once) {
		size_t end = KSYM_MIN(first + at_once, count * DEPTH);

		for (size_t i = first; i < end; i++) {
			const struct ksym_user_map *map = map_at(maps, stacks[i] - 1);

			fprintf(llvm_queries, "\"%s\" %#" PRIx64 "\n", map->path,
				stacks[i] - 1 - maps->bases[map - maps->at]);
		}
		fflush(llvm_queries);
		for (size_t i = first; i < end; i++)
			llvm_read_answer(names ? names[i] : NULL);
	}
}

static const struct symbolizer symbolizers[] = {
	{ "ksym", NULL, ksym_open, ksym_name_stacks, 1 << 20 },
	{ "libdwfl", NULL, libdwfl_open, libdwfl_name_stacks, 1 << 13 },
	{ "llvm-symbolizer", llvm_start, llvm_open, llvm_name_stacks, 1 << 17 },
};

static double seconds_since(uint64_t start)
{
	return (double)(ksym_now_ns() - start) / 1e9;
}

static double time_first_stack(const struct symbolizer *symbolizer, struct target *target,
			       char names[DEPTH][MAX_NAME])
{
	uint64_t start;

	start_target(target);
	start = ksym_now_ns();
	symbolizer->open(target);
	symbolizer->name_stacks(target, target->stack, 1, names);
	return seconds_since(start);
}

/* Each frame of these stacks lies at random in the file of the real stack's frame. */
static double time_warm_frames(const struct symbolizer *symbolizer, struct target *target)
{
	static uint64_t stacks[STACKS * DEPTH];
	const struct maps *maps = read_maps(target->pid);
	size_t count = KSYM_MIN(symbolizer->warm_frames / DEPTH, (size_t)STACKS);
	uint64_t start;

	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		const struct ksym_user_map *map = map_at(maps, target->stack[i % DEPTH]);

		stacks[i] = map->start + 1 + ksym_hash_u64(i) % (map->size - 1);
	}
	symbolizer->name_stacks(target, stacks, count, NULL);
	start = ksym_now_ns();
	for (size_t done = 0; done < symbolizer->warm_frames; done += count * DEPTH)
		symbolizer->name_stacks(target, stacks, count, NULL);
	return seconds_since(start) * 1e6 / (double)symbolizer->warm_frames;
}

static void time_symbolizer(const struct symbolizer *symbolizer)
{
	char names[DEPTH][MAX_NAME];
	struct target first, next;
	double further = 0;

	if (symbolizer->start)
		symbolizer->start();
	printf("{\"first\": %g", time_first_stack(symbolizer, &first, names));
	for (int i = 0; i < FURTHER_PROCESSES; i++)
		further += time_first_stack(symbolizer, &next, NULL) / FURTHER_PROCESSES;
	printf(", \"further\": %g, \"million\": %g, \"names\": \"", further,
	       time_warm_frames(symbolizer, &first));
	for (int i = 0; i < DEPTH; i++)
		printf("%s ", names[i]);
	puts("\"}");
}

static double resident_megabytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (ksym_starts_with(line, "Rss:")) {
			fclose(file);
			return strtod(line + strlen("Rss:"), NULL) / 1024;
		}
	}
	errx(1, "/proc/self/smaps_rollup does not give the resident memory");
}

static void measure_memory(void)
{
	static struct target targets[MANY_PROCESSES];

	for (int i = 0; i < MANY_PROCESSES; i++)
		start_target(&targets[i]);
	for (int i = 0; i < MANY_PROCESSES; i++) {
		ksym_open(&targets[i]);
		ksym_name_stacks(&targets[i], targets[i].stack, 1, NULL);
		if (!i)
			printf("{\"one\": %g", resident_megabytes());
	}
	printf(", \"many\": %g}\n", resident_megabytes());
}

static void time_refresh(void)
{
	const int rounds = 100;
	struct ksym_resolver *kernel;
	uint64_t start = ksym_now_ns();

	check(ksym_resolver_open(NULL, &kernel));
	printf("{\"open\": %g", seconds_since(start));
	start = ksym_now_ns();
	for (int i = 0; i < rounds; i++)
		check(ksym_resolver_refresh(kernel));
	printf(", \"refresh\": %g}\n", seconds_since(start) / rounds);
	ksym_resolver_close(kernel);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	if (ksym_streq(mode, "target"))
		descend(DEPTH / 2 + 1);
	for (size_t i = 0; i < ARRAY_SIZE(symbolizers); i++) {
		if (ksym_streq(mode, symbolizers[i].name)) {
			time_symbolizer(&symbolizers[i]);
			return 0;
		}
	}
	if (ksym_streq(mode, "memory"))
		measure_memory();
	else if (ksym_streq(mode, "refresh"))
		time_refresh();
	else
		errx(2, "usage: bench_process ksym|libdwfl|llvm-symbolizer|memory|refresh");
	return 0;
}
