// SPDX-License-Identifier: MIT
#include "record/files.h"

#include "perfdata/sample_inline.h"
#include "record/ring.h"
#include "record/synthesize.h"

static struct ksym_error *synthesize(const struct ksym_record_files *files,
				     const struct ksym_numbers *pids, uint64_t time,
				     struct ksym_buf *out)
{
	const struct ksym_recorder_options *options = files->options;
	const struct ksym_synthesize_options scan = {
		.system = options->events->system,
		.header = files->header,
		.time = time,
		.data_maps = ksym_events_tracker(options->events)->attr.mmap_data,
		.no_maps = !time && options->no_initial_maps,
		.build_ids = !options->sampling.no_mmap_build_ids,
		.log = options->symbol_opts->log,
	};

	return ksym_synthesize_processes(&scan, pids, out);
}

struct ksym_error *ksym_files_synthesize(struct ksym_record_files *files,
					 const struct ksym_numbers *pids)
{
	return files->options->no_initial_tasks ? NULL : synthesize(files, pids, 0, &files->tasks);
}

struct ksym_error *ksym_files_describe_cgroups(struct ksym_record_files *files)
{
	return ksym_known_cgroups_scan(&files->cgroups, files->options->events->system,
				       files->header, &files->tasks);
}

/* The kernel reports only the cgroups that the target itself creates, unless it is whole CPUs. */
static struct ksym_error *put_new_cgroups(struct ksym_record_files *files,
					  const struct ksym_buf *records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf found = { 0 };

	KSYM_TRY(ksym_known_cgroups_follow(&files->cgroups, files->options->events->system,
					   files->header, records, &found));
	if (files->scanned_at)
		ksym_buf_put(&files->tasks, found.data, found.len);
	return ksym_perf_writer_put(files->writer, found.data, found.len);
}

static struct ksym_error *begin_file(struct ksym_record_files *files)
{
	const struct ksym_perf_writer_options options = { files->destination.fd,
							  files->destination.path,
							  files->destination.is_stream,
							  files->options->zstd_level };

	KSYM_TRY_ALLOC(!files->history.failed && !files->tasks.failed);
	files->header->first_sample_time = files->header->last_sample_time = 0;
	KSYM_TRY(ksym_perf_writer_new(files->header, &options, &files->writer));
	KSYM_TRY(
		ksym_perf_writer_put_plain(files->writer, files->history.data, files->history.len));
	KSYM_TRY(ksym_perf_writer_put(files->writer, files->tasks.data, files->tasks.len));
	files->start_size = ksym_perf_writer_written(files->writer).total;

	ksym_buf_free(&files->tasks);
	if (!files->options->may_switch)
		ksym_buf_free(&files->history);
	return NULL;
}

static void drop_writer(struct ksym_record_files *files)
{
	struct ksym_perf_written written = ksym_perf_writer_written(files->writer);

	files->totals.bytes += written.total;
	files->totals.plain += written.plain;
	files->totals.packed += written.packed;
	ksym_perf_writer_free(KSYM_TAKE(files->writer));
}

static struct ksym_error *end_file(struct ksym_record_files *files)
{
	const struct ksym_recorder_options *options = files->options;

	KSYM_TRY(ksym_perf_writer_finish(files->writer));
	drop_writer(files);
	if (!options->stamp_names && !options->may_switch)
		return NULL;

	KSYM_TRY(ksym_destination_dump(&files->destination, options->max_files));
	if (options->notify)
		options->notify(options->context, KSYM_RECORDER_DUMPED,
				*ksym_vec_last(&files->destination.dumped));
	return NULL;
}

/*
 * Which files the unwinder will pass through is not known until the recording is read. Samples from
 * a ring that is overwritten come long after their process may have gone.
 */
static bool hides_hits(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		if ((event->attr.sample_type & PERF_SAMPLE_STACK_USER) ||
		    event->attr.write_backward)
			return true;
	}
	return false;
}

static bool fills_cache(const struct ksym_recorder_options *options)
{
	return !options->no_build_ids && !options->no_cache && options->symbol_opts->buildid_dir;
}

static struct ksym_error *put_repeated(struct ksym_record_files *files,
				       const struct ksym_buf *records)
{
	KSYM_TRY_ALLOC(!records->failed);
	if (files->options->may_switch)
		ksym_buf_put(&files->history, records->data, records->len);
	return ksym_perf_writer_put_plain(files->writer, records->data, records->len);
}

static struct ksym_error *add_hits(struct ksym_record_files *files, const struct ksym_buf *records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf pieces = { 0 };

	KSYM_TRY(ksym_hits_add(files->hits, records, &pieces));
	return put_repeated(files, &pieces);
}

struct ksym_error *ksym_files_begin(struct ksym_record_files *files)
{
	const struct ksym_recorder_options *options = files->options;
	const struct ksym_buildid_worker_options worker_options = { options->symbol_opts,
								    fills_cache(options),
								    options->self_contained };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf tasks = { 0 };

	ksym_buf_put(&tasks, files->tasks.data, files->tasks.len);
	KSYM_TRY_ALLOC(!tasks.failed);
	KSYM_TRY(begin_file(files));
	KSYM_TRY(ksym_destination_commit(&files->destination));

	if (!options->no_build_ids || options->self_contained)
		KSYM_TRY(ksym_buildid_worker_new(&worker_options, &files->buildid_worker));
	if (!files->buildid_worker && !options->may_switch)
		return NULL;
	KSYM_TRY(ksym_hits_new(files->header, &files->clock, files->buildid_worker,
			       options->all_build_ids || hides_hits(options->events),
			       &files->hits));
	return add_hits(files, &tasks);
}

static void count_sample(struct ksym_record_files *files, const struct ksym_perf_record *record)
{
	struct ksym_perf_header *header = files->header;
	uint64_t time;

	ksym_perf_sample_peek(header, record, &time);
	if (!header->first_sample_time || time < header->first_sample_time)
		header->first_sample_time = time;
	header->last_sample_time = KSYM_MAX(header->last_sample_time, time);
	files->has_kernel_samples |=
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	files->totals.samples++;
}

/* Counts the records, and copies those that the next file must repeat. */
static void account_records(struct ksym_record_files *files, const struct ksym_buf *records)
{
	struct ksym_perf_sideband lost;
	struct ksym_perf_record record;

	ksym_records_for_each(record, records) {
		switch (record.type) {
		case PERF_RECORD_SAMPLE:
			count_sample(files, &record);
			break;
		case PERF_RECORD_LOST:
		case PERF_RECORD_LOST_SAMPLES:
			if (ksym_perf_sideband_decode(files->header, &record, &lost))
				*(record.type == PERF_RECORD_LOST ? &files->totals.lost
								  : &files->totals.dropped) +=
					lost.lost.count;
			break;
		case PERF_RECORD_THROTTLE:
			files->totals.throttles++;
			break;
		case PERF_RECORD_KSYMBOL:
			if (files->options->may_switch)
				ksym_buf_put(&files->history, record.data, record.size);
			break;
		case PERF_RECORD_MMAP:
		case PERF_RECORD_MMAP2:
		case PERF_RECORD_COMM:
		case PERF_RECORD_FORK:
		case PERF_RECORD_CGROUP:
			if (files->scanned_at)
				ksym_buf_put(&files->tasks, record.data, record.size);
			break;
		default:
			break;
		}
	}
}

/*
 * The kernel reports a full ring with that ring's next record, and at the end there is none, so
 * this writes the rest of its count. That also has samples dropped for other reasons.
 */
static struct ksym_error *put_last_loss(struct ksym_record_files *files,
					const struct ksym_write_batch *batch)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf record = { 0 };
	struct ksym_recorder_totals *totals = &files->totals;
	struct ksym_perf_sideband lost = {
		.type = batch->were_full ? PERF_RECORD_LOST : PERF_RECORD_LOST_SAMPLES,
		.event = files->header->events.at[0],
		.time = files->header->last_sample_time
				?: 1, /* without one, it would repeat LOST */
	};

	if (batch->lost <= totals->lost + files->lost_with_room)
		return NULL;
	lost.lost.count = batch->lost - totals->lost - files->lost_with_room;
	files->lost_with_room += batch->were_full ? 0 : lost.lost.count;
	*(batch->were_full ? &totals->lost : &totals->dropped) += lost.lost.count;
	ksym_perf_sideband_encode(files->header, &lost, &record);
	return ksym_perf_writer_put(files->writer, record.data, record.len);
}

static struct ksym_error *put_user_symbols(struct ksym_record_files *files, bool wait,
					   bool *pieces_pending)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf pieces = { 0 };

	*pieces_pending = false;
	if (files->buildid_worker)
		KSYM_TRY(ksym_buildid_worker_collect(files->buildid_worker, wait, files->header,
						     &pieces, pieces_pending));
	return put_repeated(files, &pieces);
}

/*
 * The next file starts with a scan, and with every change since just before it. This file goes on
 * until the rings have been emptied after the scan, so the next has no sample that is older.
 */
static struct ksym_error *begin_switch(struct ksym_record_files *files)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers pids = { 0 };

	KSYM_TRY(ksym_hits_processes(files->hits, &pids));
	KSYM_TRY(ksym_files_synthesize(files, files->target->is_cpu_wide ? NULL : &pids));
	if (files->options->sampling.cgroups && !files->options->no_initial_cgroups) {
		ksym_known_cgroups_free(&files->cgroups);
		KSYM_TRY(ksym_files_describe_cgroups(files));
	}
	files->scanned_at = ksym_now_ns();
	files->is_switching = true;
	return NULL;
}

static struct ksym_error *end_switch(struct ksym_record_files *files)
{
	bool pieces_pending;

	files->scanned_at = 0;
	files->is_switching = false;
	KSYM_TRY(put_user_symbols(files, true, &pieces_pending));
	KSYM_TRY(end_file(files));
	KSYM_TRY(ksym_destination_reopen(&files->destination));
	return begin_file(files);
}

static struct ksym_error *check_sizes(struct ksym_record_files *files,
				      const struct ksym_write_batch *batch)
{
	const struct ksym_recorder_options *options = files->options;
	uint64_t size = ksym_perf_writer_written(files->writer).total;
	bool is_full = options->switch_size && size - files->start_size >= options->switch_size;

	files->totals.hit_max_size |=
		options->max_size && files->totals.bytes + size >= options->max_size;
	if (!options->may_switch)
		return NULL;
	files->is_switch_due |= batch->wants_switch;
	if (!files->scanned_at && (files->is_switch_due || is_full)) {
		files->is_switch_due = false;
		return begin_switch(files);
	}
	if (files->scanned_at && batch->drained_at > files->scanned_at && batch->has_all_pieces &&
	    !batch->is_last)
		return end_switch(files);
	return NULL;
}

/* Describes all processes again, as of `time`. */
static struct ksym_error *put_rescan(struct ksym_record_files *files, uint64_t time)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers known = { 0 };

	if (files->hits)
		KSYM_TRY(ksym_hits_processes(files->hits, &known));
	KSYM_TRY(synthesize(files, &known, time, &records));
	KSYM_TRY(ksym_perf_writer_put(files->writer, records.data, records.len));
	account_records(files, &records);
	return files->hits ? add_hits(files, &records) : NULL;
}

struct ksym_error *ksym_files_write(struct ksym_record_files *files,
				    const struct ksym_write_batch *batch)
{
	bool pieces_pending;

	KSYM_TRY(put_repeated(files, &batch->kernel_code));
	if (files->options->sampling.cgroups && !files->options->no_initial_cgroups)
		KSYM_TRY(put_new_cgroups(files, &batch->records));
	KSYM_TRY(ksym_perf_writer_put(files->writer, batch->records.data, batch->records.len));
	KSYM_TRY_ALLOC(!batch->records.failed);
	account_records(files, &batch->records);
	KSYM_TRY(put_last_loss(files, batch));
	if (files->hits)
		KSYM_TRY(add_hits(files, &batch->records));
	if (batch->rescan_time)
		KSYM_TRY(put_rescan(files, batch->rescan_time));
	KSYM_TRY(put_user_symbols(files, false, &pieces_pending));

	/*
	 * A pipe's reader names a sample after two FINISHED_ROUNDs, so its symbols must come first.
	 * No round can end while older samples may still be in a ring that is overwritten.
	 */
	if (batch->records.len && !ksym_events_overwrite(files->options->events))
		files->rounds_pending = 2;
	if (files->rounds_pending && batch->has_all_pieces && !pieces_pending) {
		files->rounds_pending--;
		KSYM_TRY(ksym_perf_writer_end_round(files->writer));
	}
	return check_sizes(files, batch);
}

struct ksym_error *ksym_files_finish(struct ksym_record_files *files)
{
	const struct ksym_recorder_options *options = files->options;
	bool pieces_pending;

	if (options->self_contained)
		KSYM_TRY(ksym_hits_queue_generated_code(files->hits));
	KSYM_TRY(put_user_symbols(files, true, &pieces_pending));
	KSYM_TRY(end_file(files));
	if (fills_cache(options) && files->has_kernel_samples)
		ksym_kallsyms_cache(options->events->system, files->header, options->symbol_opts);
	return NULL;
}

void ksym_files_cache_modules(const struct ksym_record_files *files,
			      const struct ksym_seen_modules *modules)
{
	if (fills_cache(files->options))
		ksym_modules_cache(modules, files->options->all_build_ids ? NULL : files->hits,
				   files->options->symbol_opts);
}

void ksym_files_free(struct ksym_record_files *files)
{
	if (files->writer)
		drop_writer(files);
	ksym_buildid_worker_free(KSYM_TAKE(files->buildid_worker));
	ksym_hits_free(KSYM_TAKE(files->hits));
	ksym_buf_free(&files->history);
	ksym_buf_free(&files->tasks);
	ksym_known_cgroups_free(&files->cgroups);
	ksym_destination_close(&files->destination);
}
