// SPDX-License-Identifier: MIT
/*
 * A libbpf profiler. It samples every CPU until it is interrupted, and prints each stack folded.
 *
 *	clang -target bpf -O2 -g -I/usr/include/$(cc -dumpmachine) -c profile.bpf.c
 *	cc profile.c $(pkg-config --cflags --libs ksym libbpf) -o profile
 *	sudo timeout 10 ./profile profile.bpf.o | sort | uniq -c | sort -n
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <ksym.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profile.h"

static struct ksym_resolver *kernel;
static struct ksym_files *files;
static struct process {
	__u32 pid;
	struct ksym_resolver *resolver; /* NULL if it could not be opened */
} processes[256];

static void check(struct ksym_error *error)
{
	if (error)
		errx(1, "%s", ksym_error_message(error));
}

/* A resolver notices exec, dlopen and a reused pid by itself, so any cache will do. */
static struct ksym_resolver *resolver_of(__u32 pid)
{
	struct process *slot = &processes[pid % 256];

	if (slot->pid != pid || !slot->resolver) {
		ksym_resolver_close(slot->resolver);
		*slot = (struct process){ pid, NULL };
		ksym_error_free(ksym_resolver_open_process(files, (int32_t)pid, &slot->resolver));
	}
	return slot->resolver;
}

static void print_frames(const struct ksym_resolver *resolver, const __u64 *stack)
{
	struct ksym_result frames[MAX_DEPTH];
	size_t depth = MAX_DEPTH;

	check(ksym_resolve_stack(resolver, NULL, (const uint64_t *)stack, &depth, 0, frames,
				 sizeof(*frames)));
	while (depth--) {
		if (frames[depth].symbol)
			printf(";%s", frames[depth].symbol);
		else
			printf(";[%s]", ksym_reason_name(frames[depth].reason));
	}
}

static int print_sample(void *context __attribute__((unused)), void *data,
			size_t size __attribute__((unused)))
{
	const struct sample *sample = data;
	const struct ksym_resolver *process = resolver_of(sample->pid);

	check(ksym_resolver_refresh(kernel)); /* cheap, unless a module was loaded */
	printf("%.16s", sample->comm);
	if (process)
		print_frames(process, sample->user);
	print_frames(kernel, sample->kernel);
	return putchar('\n') == EOF ? -EIO : 0;
}

static void sample_every_cpu(const struct bpf_program *program)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_freq = 199,
					.freq = 1 };

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

		if (fd < 0 ? errno != ENODEV : !bpf_program__attach_perf_event(program, fd))
			err(1, "cannot sample CPU %d", cpu);
	}
}

int main(int argc, char **argv)
{
	struct bpf_object *object = bpf_object__open(argc > 1 ? argv[1] : "profile.bpf.o");
	struct ring_buffer *samples;
	int status;

	if (!object || bpf_object__load(object))
		err(1, "cannot load the BPF program");
	samples = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "samples"), print_sample,
				   NULL, NULL);
	if (!samples)
		err(1, "cannot map the samples");
	check(ksym_resolver_open(NULL, &kernel));
	check(ksym_files_open(NULL, &files));
	sample_every_cpu(bpf_object__find_program_by_name(object, "take_sample"));

	/* Name the samples as they come: a process that has exited has no names. */
	do
		status = ring_buffer__poll(samples, -1);
	while ((status >= 0 || status == -EINTR) && fflush(stdout) == 0);
	return 1;
}
