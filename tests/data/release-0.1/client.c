// SPDX-License-Identifier: MIT
/*
 * usage: client RECORDING CACHE KALLSYMS
 *
 * A program written for release 0.1. It calls every function and prints every field. The structures
 * that it allocates end at an unreadable page, so a library that passes their end crashes.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ksym.h"

static void *before_guard_page(size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *map =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (map == MAP_FAILED || mprotect(map + page, page, PROT_NONE))
		abort();
	return map + page - size;
}

static void must(struct ksym_error *err)
{
	if (err) {
		fprintf(stderr, "%s\n", ksym_error_message(err));
		exit(1);
	}
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static bool print_line(void *context, const struct ksym_source_line *line)
{
	printf("  line %s %s:%u:%u %d\n", or_dash(line->function), line->path, line->line,
	       line->column, line->inlined);
	return true;
}

static bool print_result(void *context, const struct ksym_result *result)
{
	printf("%" PRIx64 " %s+%" PRIx64 "/%" PRIx64 " %s %s source=%d reason=%d trust=%d\n",
	       result->address, or_dash(result->symbol), result->offset, result->size,
	       or_dash(result->owner), or_dash(result->section), !!result->source, result->reason,
	       result->trust);
	ksym_error_free(ksym_result_lines(result, print_line, NULL));
	return true;
}

static bool print_sample(void *context, const struct ksym_named_sample *sample)
{
	printf("sample %" PRIu64 " %" PRIu64 " %" PRIx64 " %s %s %d %d %d\n", sample->time_ns,
	       sample->period, sample->ip, sample->event, sample->comm, sample->pid, sample->tid,
	       sample->cpu);
	for (uint32_t i = 0; i < sample->depth; i++) {
		printf("mode %d: ", sample->frames[i]->mode);
		print_result(NULL, &sample->frames[i]->result);
	}
	return true;
}

static bool take_address(void *address, const struct ksym_result *result)
{
	*(uint64_t *)address = result->address;
	return print_result(NULL, result);
}

static void ask(struct ksym_resolver *resolver)
{
	struct ksym_result *results = before_guard_page(3 * sizeof(*results));
	uint64_t addresses[3] = { 0, 0x10, 0 };

	must(ksym_resolver_refresh(resolver));
	must(ksym_resolve_name(resolver, "ksym_hot", "hot_text", take_address, &addresses[0]));
	must(ksym_resolve_name(resolver, NULL, "do_syscall_64", take_address, &addresses[2]));
	must(ksym_resolve_batch(resolver, addresses, 3, results, sizeof(*results)));
	for (int i = 0; i < 3; i++)
		print_result(NULL, &results[i]);
	must(ksym_resolve(resolver, addresses[2] + 5, &results[2], sizeof(*results)));
	print_result(NULL, &results[2]);
	printf("warning 1000: %s\n", or_dash(ksym_resolver_warning(resolver, 1000)));
	ksym_resolver_close(resolver);
}

int main(int argc, char **argv)
{
	struct ksym_options *options = before_guard_page(sizeof(*options));
	struct ksym_recording *recording;
	struct ksym_resolver *resolver;
	struct ksym_error *err;
	char *name;

	if (argc != 4)
		return 2;
	for (int reason = KSYM_REASON_NONE; reason <= KSYM_REASON_GUEST_USER; reason++)
		puts(ksym_reason_name(reason));
	must(ksym_readable_name("_ZN4farm4feedEi", &name));
	puts(name);
	free(name);

	*options = (struct ksym_options){ .size = sizeof(*options),
					  .flags = KSYM_OPEN_ANY_OWNER,
					  .buildid_dir = argv[2] };
	must(ksym_recording_open(argv[1], options, &recording));
	must(ksym_recording_each_sample(recording, print_sample, NULL));
	must(ksym_recording_resolver(recording, KSYM_HOST, KSYM_AT_END, &resolver));
	ask(resolver);
	printf("warning 0: %s\n", or_dash(ksym_recording_warning(recording, 0)));
	ksym_recording_close(recording);

	*options = (struct ksym_options){ .size = sizeof(*options), .kallsyms = argv[3] };
	must(ksym_resolver_open(options, &resolver));
	ask(resolver);

	options->kallsyms = "missing";
	err = ksym_resolver_open(options, &resolver);
	printf("error %d, names the file: %d\n", ksym_error_code(err),
	       !!strstr(ksym_error_message(err), "missing"));
	ksym_error_free(err);
	return 0;
}
