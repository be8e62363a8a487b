// SPDX-License-Identifier: MIT
#include "cli/session.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "cli/terminal.h"
#include "dwarf/line.h"
#include "event/fds.h"
#include "output/describe.h"
#include "output/summary.h"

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
	OPT_STRING('S', "symbols", ARGS, symbols, "LIST",
		   "samples in these functions, by name or as in 'work(int)'"),
	OPT_END,
};

struct ksym_error *set_inlines(void *target, const char *value KSYM_UNUSED, bool negated)
{
	*(enum ksym_inlines *)target = negated ? KSYM_INLINES_NONE : KSYM_INLINES_ALL;
	return NULL;
}

struct ksym_error *check_unwind_style(void *target KSYM_UNUSED, const char *value,
				      bool negated KSYM_UNUSED)
{
	static const char *const styles[] = { "libdw", "libunwind", "unwind", NULL };
	KSYM_AUTO(ksym_freep) char *copy = strdup(value);
	char *rest = copy, *style;

	KSYM_TRY_ALLOC(copy);
	while ((style = strsep(&rest, ","))) {
		if (!ksym_name_in_list(style, styles))
			return ksym_error_new("'%s' is neither libdw nor libunwind", style);
	}
	return NULL;
}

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
	return ksym_perf_reader_advise(
		(session->rereads ? ksym_perf_reader_open_rewindable : ksym_perf_reader_open)(
			session->input, symbol_opts->force, symbol_opts->log, out),
		ksym_option_names(symbol_opts)->force);
}

struct ksym_error *session_open(struct session *session)
{
	struct ksym_perf_reader *reader;

	KSYM_TRY(session_open_reader(session, &reader));
	return session_open_replay(session, reader);
}

struct ksym_error *session_open_replay(struct session *session, struct ksym_perf_reader *reader)
{
	return ksym_replay_new(reader, &session->symbols.symbol_opts, session->symbols.jobs,
			       &session->replay);
}

struct ksym_error *session_print_header(const struct session *session)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_perf_describe_header(ksym_replay_header(session->replay), session->shows_topology,
				  &text);
	return stdout_drain(&text);
}

static struct ksym_error *dump_stream(struct ksym_perf_reader *reader, size_t stream)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, stream, &chunk));
		if (!chunk.size)
			return NULL;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			ksym_perf_describe_record(header, &record,
						  ksym_perf_reader_offset(reader, stream, at),
						  &text);
		}
		KSYM_TRY(stdout_drain(&text));
	}
}

struct ksym_error *session_dump(struct session *session, bool with_header)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;

	KSYM_TRY(session_open_reader(session, &reader));
	pager_start();
	if (with_header)
		ksym_perf_describe_header(ksym_perf_reader_header(reader), session->shows_topology,
					  &text);
	KSYM_TRY(stdout_drain(&text));
	for (size_t stream = 0; stream < ksym_perf_reader_streams(reader); stream++)
		KSYM_TRY(dump_stream(reader, stream));
	return NULL;
}

static void say_unnamed(const struct session *session, struct ksym_buf *summary)
{
	if (summary->len)
		say("%s%s%s", session->names_itself ? session->input : "",
		    session->names_itself ? ": " : "", ksym_buf_string(summary));
	summary->len = 0;
}

static bool has_only_tracepoints(const struct session *session)
{
	ksym_vec_for_each(event, &ksym_replay_header(session->replay)->events) {
		if ((*event)->attr.type != PERF_TYPE_TRACEPOINT &&
		    !ksym_perf_event_is_dummy(*event))
			return false;
	}
	return true;
}

static struct ksym_error *summarise(const struct session *session)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf unnamed = { 0 };
	struct ksym_totals totals = ksym_replay_totals(session->replay);
	const char *path = ksym_replay_path(session->replay);

	if (totals.lost_chunks)
		say("%s: %" PRIu64 " records were lost while recording; a larger -m%s would help",
		    path, totals.lost_samples,
		    has_only_tracepoints(session) ? "" : " or a lower -F");
	else if (totals.lost_samples)
		say("%s: the kernel dropped %" PRIu64 " samples, though it had room for them", path,
		    totals.lost_samples);
	if (ksym_replay_header(session->replay)->is_partial)
		say("%s: %" PRIu64 " of its samples are used", path, totals.samples);
	if (totals.malformed)
		say("%s: %" PRIu64 " damaged records were skipped", path, totals.malformed);
	if (!session->shows_no_names)
		KSYM_TRY(ksym_summary_put_unnamed(&unnamed, session->replay, session->input));
	say_unnamed(session, &unnamed);
	if (!session->shows_no_names || session->shows_fields)
		KSYM_TRY(ksym_summary_put_unnamed_fields(&unnamed, session->replay,
							 session->shows_branches
								 ? "ends of branches"
								 : "addresses in tracepoint fields",
							 session->input));
	say_unnamed(session, &unnamed);
	return NULL;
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
