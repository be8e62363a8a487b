// SPDX-License-Identifier: MIT
/*
 * How often the fit test passes and fails each symbol list, for random subsets of a recording's
 * host kernel samples. A list is placed so that its _stext is that of the first, the right one.
 * "FILE+N" moves it by N bytes more. Prints a line for each size and list:
 * samples, list, trials, passed, failed, and the percentage of all samples that it would misname.
 *
 * usage: bench_fit_rates RECORDING TRIALS RIGHT_LIST [OTHER_LIST...]
 */
#include "kernel/source/source.h"
#include "kernel/verify/fit.h"
#include "perfdata/reader.h"
#include "replay/kernel_samples.h"

struct list {
	const char *name;
	struct ksym_fit_subject subject;
	double misnamed;
	unsigned int outcomes[KSYM_FIT_FAILED + 1];
};

KSYM_DEFINE_VEC(records, struct ksym_perf_record);

static void check(bool holds, const char *complaint)
{
	if (!holds) {
		fprintf(stderr, "bench_fit_rates: %s\n", complaint);
		exit(1);
	}
}

static void check_ok(struct ksym_error *err)
{
	check(!err, err ? ksym_error_message(err) : "");
}

/* The chunks that hold the records are never released. */
static void read_samples(struct ksym_perf_reader *reader, struct records *out)
{
	bool swap = ksym_perf_reader_header(reader)->swap;
	struct ksym_perf_record record;
	struct ksym_perf_chunk chunk;

	do {
		check_ok(ksym_perf_reader_next(reader, 0, &chunk));
		for (size_t at = 0; at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, swap);
			if (record.type == PERF_RECORD_SAMPLE &&
			    (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				    PERF_RECORD_MISC_KERNEL)
				check(ksym_vec_push(out, record), "out of memory");
		}
	} while (chunk.size);
}

static void read_list(const char *argument, const struct list *right, struct list *list)
{
	const char *plus = strrchr(ksym_basename(argument), '+');
	char *path = strndup(argument, plus ? (size_t)(plus - argument) : strlen(argument));
	struct ksym_source_paths paths = { &ksym_cache_source_ops, NULL, path, NULL, true };
	struct ksym_source *source;

	check_ok(ksym_source_new(&paths, &source));
	check_ok(ksym_source_read(source, true, NULL));
	check(source->core, source->fault_text);
	list->name = argument;
	list->subject.symlist = source->core;
	list->subject.delta = ksym_symlist_text_start(right->subject.symlist) -
			      ksym_symlist_text_start(source->core) +
			      (plus ? strtoull(plus, NULL, 0) : 0);
	ksym_fit_cover_core(&list->subject);
	free(path);
}

static const char *name_at(const struct list *list, uint64_t address)
{
	const struct ksym_symlist *symlist = list->subject.symlist;
	size_t above = ksym_entries_from(&symlist->symbols, address - list->subject.delta + 1);

	return above ? ksym_symlist_name(symlist, &symlist->symbols.at[above - 1]) : "";
}

static double percent_misnamed(const struct ksym_perf_header *header, const struct records *records,
			       const struct list *right, const struct list *list)
{
	struct ksym_perf_sample sample;
	size_t wrong = 0;

	ksym_vec_for_each(record, records)
		if (ksym_perf_sample_decode(header, record, &sample) &&
		    sample.ip >= right->subject.start && sample.ip < right->subject.end)
			wrong += !ksym_streq(name_at(right, sample.ip), name_at(list, sample.ip));
	return 100.0 * (double)wrong / (double)records->len;
}

/* Moves a random subset to the front of the records, and collects it. */
static struct ksym_kernel_samples *draw(const struct ksym_perf_header *header,
					struct records *records, size_t size)
{
	struct ksym_kernel_samples *samples = ksym_kernel_samples_new();
	static uint64_t seed;

	check(samples, "out of memory");
	for (size_t i = 0; i < size; i++) {
		size_t other = i + ksym_hash_u64(++seed) % (records->len - i);
		struct ksym_perf_record record = records->at[other];

		records->at[other] = records->at[i];
		records->at[i] = record;
		check_ok(ksym_kernel_samples_add_record(samples, header, &record, 0));
	}
	check_ok(ksym_kernel_samples_finish(samples));
	return samples;
}

int main(int argc, char **argv)
{
	struct ksym_kernel_facts facts = { KSYM_KERNEL_HOST };
	struct list *lists = calloc((size_t)argc, sizeof(*lists));
	size_t sizes[] = { 50, 500, 5000, 0 };
	const struct ksym_perf_header *header;
	struct ksym_perf_reader *reader;
	struct records records = { 0 };
	int count = argc - 3;

	check(count > 0 && lists,
	      "usage: bench_fit_rates RECORDING TRIALS RIGHT_LIST [OTHER_LIST...]");
	check_ok(ksym_perf_reader_open(argv[1], true, NULL, &reader));
	read_samples(reader, &records);
	header = ksym_perf_reader_header(reader);
	for (int i = 0; i < count; i++) {
		lists[i].subject =
			(struct ksym_fit_subject){ &facts, ksym_arch_from_uname(header->machine) };
		read_list(argv[3 + i], lists, &lists[i]);
		lists[i].misnamed = percent_misnamed(header, &records, lists, &lists[i]);
	}

	for (size_t *size = sizes; size < sizes + ARRAY_SIZE(sizes); size++) {
		long trials = *size ? strtol(argv[2], NULL, 10) : 1;

		if (*size >= records.len)
			continue;
		for (long trial = 0; trial < trials; trial++) {
			facts.samples = draw(header, &records, *size ?: records.len);
			for (int i = 0; i < count; i++) {
				struct ksym_fit fit;

				check_ok(ksym_fit_test(&lists[i].subject, &fit));
				lists[i].outcomes[fit.outcome]++;
			}
			ksym_kernel_samples_free(facts.samples);
		}
		for (struct list *list = lists; list < lists + count; list++) {
			printf("%zu\t%s\t%ld\t%u\t%u\t%.1f\n", *size ?: records.len, list->name,
			       trials, list->outcomes[KSYM_FIT_PASSED],
			       list->outcomes[KSYM_FIT_FAILED], list->misnamed);
			memset(list->outcomes, 0, sizeof(list->outcomes));
		}
	}
	return 0;
}
