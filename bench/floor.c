// SPDX-License-Identifier: MIT
/*
 * The least that any report must do, on one thread: walk the records and count equal stacks, with
 * no names. Prints the number of samples and of distinct stacks.
 *
 * usage: bench_floor RECORDING
 */
#include "perfdata/reader.h"
#include "perfdata/record.h"

static struct ksym_error *walk(const char *path, struct ksym_map *stacks, size_t *samples)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	const struct ksym_perf_header *header;

	KSYM_TRY(ksym_perf_reader_open(path, false, NULL, &reader));
	header = ksym_perf_reader_header(reader);
	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, 0, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			struct ksym_perf_sample sample;
			uint64_t hash;

			record = ksym_perf_record_at(chunk.data + at, header->swap);
			if (record.type != PERF_RECORD_SAMPLE ||
			    !ksym_perf_sample_decode(header, &record, &sample))
				continue;
			hash = ksym_hash_bytes(sample.callchain.data,
					       (size_t)8 * sample.callchain.count, sample.ip);
			KSYM_TRY_ALLOC(ksym_map_put(stacks, hash, stacks));
			++*samples;
		}
	}
}

int main(int argc, char **argv)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map stacks = { 0 };
	size_t samples = 0;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err =
		argc == 2 ? walk(argv[1], &stacks, &samples) : ksym_error_new("name one recording");

	if (err)
		fprintf(stderr, "bench_floor: %s\n", ksym_error_message(err));
	else
		printf("%zu %zu\n", samples, stacks.index.count);
	return err != NULL;
}
