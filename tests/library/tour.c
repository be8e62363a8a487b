// SPDX-License-Identifier: MIT
#include "tour.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "failing_allocator.h"

bool tour_must_repeat(struct ksym_error *err, int attempt)
{
	if (err && (ksym_error_code(err) != ENOMEM || attempt > 1 || !allocator_has_failed())) {
		fprintf(stderr, "attempt %d: %s\n", attempt, ksym_error_message(err));
		_Exit(2);
	}
	ksym_error_free(err);
	return err != NULL;
}

/* For a call that writes: what a failed attempt wrote is overwritten. */
#define INSIST_WRITING(out, call)            \
	do {                                 \
		long start = ftell(out);     \
		INSIST(call)                 \
		fseek(out, start, SEEK_SET); \
	} while (0)

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static bool write_line(void *out, const struct ksym_source_line *line)
{
	fprintf(out, "  line %s %s:%u%s\n", or_dash(line->function), line->path, line->line,
		line->inlined ? " inlined" : "");
	return true;
}

static struct ksym_error *write_lines(const struct ksym_result *result, FILE *out)
{
	struct ksym_error *err = ksym_result_lines(result, write_line, out);

	if (!err || ksym_error_code(err) != ENOENT)
		return err;
	ksym_error_free(err);
	return NULL;
}

bool tour_write_result(void *out, const struct ksym_result *result)
{
	char *name = NULL;

	if (result->symbol) {
		INSIST(ksym_readable_name(result->symbol, &name))
		continue;
	}
	fprintf(out, "0x%" PRIx64 " %s+0x%" PRIx64 " %s %s\n", result->address, or_dash(name),
		result->offset, or_dash(result->owner), ksym_reason_name(result->reason));
	free(name);

	INSIST_WRITING(out, write_lines(result, out));
	return true;
}

static bool keep_address(void *address, const struct ksym_data_result *data)
{
	*(uint64_t *)address = data->address;
	return true;
}

/* Goes from a path to its address, and back. */
static void write_member(const struct ksym_resolver *resolver, const char *path, FILE *out)
{
	struct ksym_data_result data;
	uint64_t address = 0;

	INSIST(ksym_resolve_data_name(resolver, NULL, path, keep_address, &address))
	continue;
	INSIST(ksym_resolve_data(resolver, address, &data, sizeof(data)))
	continue;
	fprintf(out, "%s+0x%" PRIx64 " %s %s %s\n", or_dash(data.symbol), data.offset,
		or_dash(data.member), or_dash(data.type), ksym_memory_name(data.memory));
}

static void write_query(const struct ksym_resolver *resolver, const char *query, FILE *out)
{
	const char *colon = strchr(query, ':');
	struct ksym_result result;
	char owner[64];

	if (*query == '&') {
		write_member(resolver, query + 1, out);
		return;
	}
	if (!strncmp(query, "0x", 2)) {
		INSIST(ksym_resolve(resolver, strtoull(query, NULL, 16), &result, sizeof(result)))
		continue;
		tour_write_result(out, &result);
		return;
	}
	snprintf(owner, sizeof(owner), "%.*s", colon ? (int)(colon - query) : 0, query);
	INSIST_WRITING(out, ksym_resolve_name(resolver, colon ? owner : NULL,
					      colon ? colon + 1 : query, tour_write_result, out));
}

void tour_queries(const struct tour *tour, const struct tour_handles *handles, FILE *out)
{
	for (char **query = tour->queries; *query; query++) {
		if (!tour_live_query(handles, *query, out))
			write_query(handles->resolver, *query, out);
	}
}

static bool write_sample(void *out, const struct ksym_named_sample *sample)
{
	fprintf(out, "sample %s %d %" PRIu64 " %s\n", sample->comm, sample->pid, sample->time_ns,
		sample->event);
	for (uint32_t i = 0; i < sample->depth; i++)
		tour_write_result(out, &sample->frames[i]->result);
	return true;
}

void tour_samples(struct ksym_recording *recording, FILE *out)
{
	INSIST_WRITING(out, ksym_recording_each_sample(recording, write_sample, out));
}

struct tour_handles tour_open(const struct tour *tour)
{
	struct tour_handles handles = { 0 };

	INSIST(ksym_files_open(&tour->options, &handles.files))
	continue;
	if (tour->pid) {
		INSIST(ksym_resolver_open_process(handles.files, tour->pid, &handles.resolver))
		continue;
	} else if (tour->elf) {
		INSIST(ksym_resolver_open_elf(handles.files, tour->elf, 0, &handles.resolver))
		continue;
	} else if (tour->has_no_addresses) {
		INSIST(ksym_resolver_open_build_ids(handles.files, &handles.resolver))
		continue;
	} else if (tour->recording) {
		INSIST(ksym_recording_open(tour->recording, &tour->options, &handles.recording))
		continue;
		INSIST(ksym_recording_resolver(handles.recording, tour->vmm_pid, tour->time,
					       &handles.resolver))
		continue;
	} else {
		INSIST(ksym_resolver_open(&tour->options, &handles.resolver))
		continue;
	}
	INSIST(ksym_resolver_refresh(handles.resolver))
	continue;
	return handles;
}

void tour_close(struct tour_handles *handles)
{
	tour_close_processes();
	ksym_resolver_close(handles->resolver);
	ksym_files_close(handles->files);
	ksym_recording_close(handles->recording);
}
