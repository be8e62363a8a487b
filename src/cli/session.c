// SPDX-License-Identifier: MIT
#include "cli/session.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "cli/heap.h"
#include "cli/hints.h"
#include "cli/terminal.h"
#include "event/fds.h"
#include "output/describe.h"
#include "space/reason.h"

enum {
	SUMMARY_LINES = 4,
	IMAGES_A_LINE = 3
};

#define ARGS struct session

const struct option_spec session_options[] = {
	OPT_STRING('i', "input", ARGS, input, "FILE",
		   "the recording; - is standard input (default: perf.data)"),
	OPT_FLAG('f', "force", ARGS, symbols.symbol_opts.force,
		 "read a recording or JIT map that belongs to another user"),
	OPT_COUNT('v', "verbose", ARGS, symbols.verbose, "say which symbol files are used"),
	OPT_FLAG('q', "quiet", ARGS, symbols.quiet, "print no warnings"),
	OPT_SYMBOLS(ARGS, symbols),
	OPT_END,
};

#undef ARGS
#define ARGS struct ksym_filter

const struct option_spec filter_options[] = {
	OPT_STRING(
		0, "time", ARGS, time, "RANGES",
		"START,STOP in seconds, either optional; or 10%/2 for the second tenth; or 0%-10%"),
	OPT_STRING('C', "cpu", ARGS, cpus, "LIST", "these CPUs, as in 0,4-7"),
	OPT_STRING('c', "comms", ARGS, comms, "LIST",
		   "threads with these names; file://PATH reads a list, here and below"),
	OPT_STRING(0, "pid", ARGS, pids, "LIST", "these processes"),
	OPT_STRING(0, "tid", ARGS, tids, "LIST", "these threads"),
	OPT_STRING('d', "dsos", ARGS, dsos, "LIST", "samples in these objects"),
	OPT_STRING('S', "symbols", ARGS, symbols, "LIST", "samples in these functions"),
	OPT_END,
};

struct ksym_error *session_open_reader(struct session *session, struct ksym_perf_reader **out)
{
	const struct ksym_symbol_opts *symbol_opts = &session->symbols.symbol_opts;
	struct stat info;

	KSYM_TRY(symbol_args_prepare(&session->symbols));
	if (!session->input || !*session->input) {
		bool piped = fstat(STDIN_FILENO, &info) == 0 && S_ISFIFO(info.st_mode);

		session->input = piped ? "-" : "perf.data";
		if (!piped && stat(session->input, &info) && errno == ENOENT)
			return ksym_error_coded(
				ENOENT,
				"perf.data: No such file or directory; run 'ksym record' first, or name a file with -i");
	}
	if (!ksym_streq(session->input, "-") && stat(session->input, &info) == 0 &&
	    info.st_uid != geteuid() && euidaccess(session->input, R_OK) && errno == EACCES)
		return ksym_error_coded(EACCES,
					"%s: Permission denied, as it is another user's; use sudo",
					session->input);
	if (stat(session->input, &info) == 0 && S_ISDIR(info.st_mode))
		ksym_reserve_descriptors(KSYM_PERF_MAX_STREAMS);
	if (session->rereads)
		return ksym_perf_reader_open_rewindable(session->input, symbol_opts->force,
							symbol_opts->log, out);
	return ksym_perf_reader_open(session->input, symbol_opts->force, symbol_opts->log, out);
}

struct ksym_error *session_open(struct session *session)
{
	struct ksym_perf_reader *reader;
	uint64_t done, total;

	KSYM_TRY(session_open_reader(session, &reader));
	ksym_perf_reader_progress(reader, 0, &done, &total);
	heap_prepare(total, session->symbols.jobs);
	return ksym_replay_new(reader, &session->symbols.symbol_opts, session->symbols.jobs,
			       &session->replay);
}

struct ksym_error *session_print_header(const struct session *session)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_perf_describe_header(ksym_replay_header(session->replay), &text);
	return stdout_drain(&text);
}

static struct ksym_error *dump_stream(struct ksym_perf_reader *reader, size_t stream)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	for (uint64_t offset = 0;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, stream, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			ksym_perf_describe_record(header, &record, offset + at, &text);
		}
		offset += chunk.size;
		KSYM_TRY(stdout_drain(&text));
	}
}

struct ksym_error *session_dump(struct session *session)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;

	KSYM_TRY(session_open_reader(session, &reader));
	pager_start();
	for (size_t stream = 0; stream < ksym_perf_reader_streams(reader); stream++)
		KSYM_TRY(dump_stream(reader, stream));
	return NULL;
}

/* Unnamed samples with one reason and one remedy. */
struct cause {
	const struct ksym_miss_stat *largest;
	uint64_t samples;
	size_t images;
	const char *names[IMAGES_A_LINE];
};

KSYM_DEFINE_VEC(causes, struct cause);

static void add_image(struct cause *cause, const char *name)
{
	for (size_t i = 0; i < cause->images && i < IMAGES_A_LINE; i++) {
		if (ksym_streq(cause->names[i], name))
			return;
	}
	if (cause->images < IMAGES_A_LINE)
		cause->names[cause->images] = name;
	cause->images++;
}

static bool add_miss_stat(const struct session *session, struct causes *causes,
			  const struct ksym_miss_stat *miss_stat)
{
	struct cause *found = NULL;

	ksym_vec_for_each(cause, causes) {
		if (cause->largest->reason == miss_stat->reason &&
		    hint_find(session, cause->largest) == hint_find(session, miss_stat))
			found = cause;
	}
	if (!found && !ksym_vec_push(causes, (struct cause){ .largest = miss_stat }))
		return false;
	if (!found)
		found = ksym_vec_last(causes);
	found->samples += miss_stat->samples;
	if (miss_stat->image->kind != KSYM_IMAGE_UNKNOWN)
		add_image(found, miss_stat->image->dso);
	return true;
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->samples != b->samples ? KSYM_COMPARE(b->samples, a->samples)
					: KSYM_COMPARE(a->largest, b->largest);
}

static void put_cause(struct ksym_buf *text, const struct session *session,
		      const struct cause *cause)
{
	ksym_buf_printf(text, "\n%" PRIu64, cause->samples);
	for (size_t i = 0; i < cause->images && i < IMAGES_A_LINE; i++)
		ksym_buf_printf(text, "%s%s", i ? ", " : " in ", cause->names[i]);
	if (cause->images > IMAGES_A_LINE)
		ksym_buf_printf(text, " and %zu more", cause->images - IMAGES_A_LINE);
	ksym_buf_printf(text, ": %s; ", ksym_reason_text(cause->largest->reason));
	hint_put(text, session, cause->largest);
}

static struct ksym_error *summarise_unnamed(const struct session *session, uint64_t samples)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };
	KSYM_AUTO(ksym_vec_free) struct causes causes = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	uint64_t unnamed = 0;

	KSYM_TRY(ksym_replay_miss_stats(session->replay, &miss_stats));
	ksym_vec_for_each(miss_stat, &miss_stats) {
		if (miss_stat->reason == KSYM_REASON_NONE)
			continue;
		KSYM_TRY_ALLOC(add_miss_stat(session, &causes, miss_stat));
		unnamed += miss_stat->samples;
	}
	if (!unnamed)
		return NULL;

	ksym_vec_sort(&causes, compare_causes);
	for (size_t i = 0; i < causes.len && i < SUMMARY_LINES; i++)
		put_cause(&text, session, &causes.at[i]);
	if (causes.len > SUMMARY_LINES)
		ksym_buf_printf(&text, "\nthe rest for %zu other reason%s",
				causes.len - SUMMARY_LINES,
				causes.len > SUMMARY_LINES + 1 ? "s" : "");
	say("%s%s%" PRIu64 " of %" PRIu64 " samples (%.1f%%) have no name%s%s",
	    session->names_itself ? session->input : "", session->names_itself ? ": " : "", unnamed,
	    samples, 100.0 * (double)unnamed / (double)samples,
	    session->input ? "; 'ksym explain' says more" : "", ksym_buf_string(&text));
	return NULL;
}

static struct ksym_error *summarise(const struct session *session)
{
	struct ksym_totals totals = ksym_replay_totals(session->replay);
	const char *path = ksym_replay_path(session->replay);

	if (totals.lost_chunks)
		say("%s: %" PRIu64
		    " records were lost while recording; a larger -m or a lower -F would help",
		    path, totals.lost_samples);
	else if (totals.lost_samples)
		say("%s: the kernel dropped %" PRIu64 " samples, though it had room for them", path,
		    totals.lost_samples);
	if (ksym_replay_header(session->replay)->is_partial)
		say("%s: %" PRIu64 " of its samples are used", path, totals.samples);
	if (totals.malformed)
		say("%s: %" PRIu64 " damaged records were skipped", path, totals.malformed);
	return session->shows_no_names ? NULL : summarise_unnamed(session, totals.samples);
}

int session_finish(struct session *session, struct ksym_error *err)
{
	int status;

	if (!err)
		err = stdout_flush();
	progress_clear();
	pager_stop();
	symbol_args_show_log(&session->symbols);
	if (!err && session->replay && !session->symbols.quiet)
		err = summarise(session);
	status = fail(err);
	ksym_replay_freep(&session->replay);
	session->replay = NULL;
	symbol_args_free(&session->symbols);
	return status;
}
