// SPDX-License-Identifier: MIT
/*
 * Makes up the recording of a large server: 256 CPUs, and 4,096 threads with 200 names, in 20,000
 * functions of the running kernel. Any thread may have any of the stacks, and some stacks are much
 * more frequent than others. Equal arguments give equal stacks.
 *
 * usage: bench_server SAMPLES STACKS DEPTH >RECORDING
 */
#include <inttypes.h>
#include <sys/utsname.h>

#include "elf/file.h"
#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "perfdata/writer.h"

enum {
	CPUS = 256,
	THREADS = 4096,
	NAMES = 200,
	FUNCTIONS = 20000,
	FIRST_PID = 1000,
	LEAST_SIZE = 64, /* of a function */
	CALL_SITES = 4,	 /* in each function */
	SHARED_CALLERS = 4,
	PERIOD_NS = 1000000,
	SAMPLES_PER_ROUND = 16, /* of each CPU */
};

struct server {
	uint64_t samples, stacks, depth;
	struct ksym_perf_header header;
	uint64_t text, text_end;
	KSYM_VEC(uint64_t) functions;
	struct ksym_buf out;
};

/* Below `limit`; the higher the power, the more often low numbers come. */
static uint64_t skewed(uint64_t seed, uint64_t limit, unsigned int power)
{
	double even = (double)(ksym_hash_u64(seed) >> 11) / (double)(UINT64_C(1) << 53), share = 1;

	while (power--)
		share *= even;
	return (uint64_t)(share * (double)limit);
}

static struct ksym_error *read_functions(struct server *server)
{
	FILE *list = fopen("/proc/kallsyms", "r");
	uint64_t start, last = 0;
	char type, name[600];

	while (list && !server->text_end &&
	       fscanf(list, "%" SCNx64 " %c %599s%*[^\n]", &start, &type, name) == 3) {
		if (last && start - last >= LEAST_SIZE && !ksym_vec_push(&server->functions, last))
			break;
		if (ksym_streq(name, "_text"))
			server->text = start;
		if (ksym_streq(name, "_etext"))
			server->text_end = start;
		last = server->text && (type == 't' || type == 'T') ? start : 0;
	}
	if (list)
		fclose(list);
	if (!server->text_end || server->functions.len < FUNCTIONS)
		return ksym_error_new("/proc/kallsyms shows too few addresses");
	return NULL;
}

static struct ksym_error *make_header(struct ksym_perf_header *header)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = true,
	};
	struct ksym_perf_build_id kernel = { "[kernel.kallsyms]", .pid = -1,
					     .cpumode = PERF_RECORD_MISC_KERNEL };
	FILE *file = fopen("/sys/kernel/notes", "r");
	struct utsname host;
	uint8_t notes[4096];
	size_t size;

	if (!file || uname(&host))
		return ksym_error_new("cannot identify the running kernel");
	size = fread(notes, 1, sizeof(notes), file);
	fclose(file);
	kernel.id = ksym_build_id_from_notes(notes, size);

	KSYM_TRY(ksym_perf_compose_event(header, &attr, "cpu-clock", 0, &(uint64_t){ 1 }, 1));
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_OSRELEASE, host.release));
	KSYM_TRY(ksym_perf_compose_string(header, KSYM_PERF_FEATURE_ARCH, host.machine));
	return ksym_perf_compose_build_id(header, &kernel);
}

static int32_t pid_of(uint32_t thread)
{
	return FIRST_PID + (int32_t)(thread % NAMES);
}

static void put_kernel_and_threads(struct server *server)
{
	struct ksym_perf_sideband record = {
		PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, .pid = -1,
		.mmap = { server->text, server->text_end - server->text, server->text,
			  .path = "[kernel.kallsyms]_text" }
	};

	ksym_perf_sideband_encode(&server->header, &record, &server->out);
	for (uint32_t thread = 0; thread < THREADS; thread++) {
		char name[16];

		snprintf(name, sizeof(name), "service-%u", thread % NAMES);
		record = (struct ksym_perf_sideband){ PERF_RECORD_COMM, .pid = pid_of(thread),
						      .tid = FIRST_PID + (int32_t)thread,
						      .comm.name = name };
		ksym_perf_sideband_encode(&server->header, &record, &server->out);
	}
}

/* A place in a stack, counted from the outermost caller. Those outermost are shared by many. */
static uint64_t address_at(const struct server *server, uint64_t stack, uint64_t level)
{
	uint64_t branch = level < SHARED_CALLERS ? stack % (UINT64_C(4) << 2 * level) : stack;
	uint64_t seed = ksym_hash_mix(branch + 1, level);
	uint64_t function = skewed(seed, FUNCTIONS, 3) * server->functions.len / FUNCTIONS;

	return server->functions.at[function] + 8 + seed % CALL_SITES * 8;
}

static void put_sample(struct server *server, uint64_t number, uint32_t cpu, uint64_t time)
{
	struct ksym_buf *out = &server->out;
	size_t start =
		ksym_perf_record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, false);
	uint32_t thread = (uint32_t)skewed(2 * number + 1, THREADS, 1);
	uint64_t stack = skewed(2 * number + 2, server->stacks, 6);
	uint64_t depth = server->depth * 2 / 3 + skewed(~stack, server->depth * 2 / 3 + 1, 1);

	ksym_put_u64(out, address_at(server, stack, depth - 1), false);
	ksym_put_u32(out, (uint32_t)pid_of(thread), false);
	ksym_put_u32(out, FIRST_PID + thread, false);
	ksym_put_u64(out, time, false);
	ksym_put_u32(out, cpu, false);
	ksym_put_u32(out, 0, false);
	ksym_put_u64(out, PERIOD_NS, false);
	ksym_put_u64(out, depth + 1, false);
	ksym_put_u64(out, PERF_CONTEXT_KERNEL, false);
	while (depth--)
		ksym_put_u64(out, address_at(server, stack, depth), false);
	ksym_perf_record_end(out, start, false);
}

/* As a recorder drains its rings: in each round, a run of samples from one CPU after another. */
static struct ksym_error *write_recording(struct server *server)
{
	const struct ksym_perf_writer_options options = { STDOUT_FILENO, "standard output" };
	KSYM_AUTO(ksym_perf_writer_freep) struct ksym_perf_writer *writer = NULL;

	KSYM_TRY(ksym_perf_writer_new(&server->header, &options, &writer));
	put_kernel_and_threads(server);
	for (uint64_t number = 0, round = 1; number < server->samples; round++) {
		for (uint32_t i = 0; i < CPUS * SAMPLES_PER_ROUND && number < server->samples;
		     i++) {
			uint64_t tick = round * SAMPLES_PER_ROUND + i % SAMPLES_PER_ROUND;
			uint32_t cpu = i / SAMPLES_PER_ROUND;

			put_sample(server, number++, cpu, tick * PERIOD_NS + cpu);
		}
		KSYM_TRY_ALLOC(!server->out.failed);
		KSYM_TRY(ksym_perf_writer_put(writer, server->out.data, server->out.len));
		KSYM_TRY(ksym_perf_writer_end_round(writer));
		server->out.len = 0;
	}
	return ksym_perf_writer_finish(writer);
}

int main(int argc, char **argv)
{
	static struct server server;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	if (argc == 4) {
		server.samples = strtoull(argv[1], NULL, 10);
		server.stacks = strtoull(argv[2], NULL, 10);
		server.depth = strtoull(argv[3], NULL, 10);
	}
	if (server.depth < 2) {
		fputs("usage: bench_server SAMPLES STACKS DEPTH >RECORDING\n", stderr);
		return 2;
	}
	err = read_functions(&server) ?: make_header(&server.header) ?: write_recording(&server);
	if (err)
		fprintf(stderr, "bench_server: %s\n", ksym_error_message(err));
	return err != NULL;
}
