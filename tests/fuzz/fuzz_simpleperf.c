// SPDX-License-Identifier: MIT
/* A recording by simpleperf: its records and feature sections, and the names that they give. */
#include "api/resolver.h"
#include "fuzz/harness.h"

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	KSYM_AUTO(ksym_replay_freep) struct ksym_replay *replay = NULL;
	struct ksym_perf_reader *reader;
	struct ksym_image *const *images;
	struct ksym_kernel *kernel;
	size_t count;

	if (!succeeds(ksym_perf_reader_open(as_file(input), true, symbol_opts->log, &reader)) ||
	    !succeeds(ksym_replay_new(reader, symbol_opts, 1, &replay)) ||
	    !succeeds(ksym_replay_count_samples(replay, NULL)) ||
	    !succeeds(ksym_replay_kernel(replay, KSYM_HOST, &kernel)))
		return;
	question_kernel(kernel);
	images = ksym_replay_user_images(replay, &count);
	for (size_t i = 0; i < count; i++)
		question_image(images[i]);
}
