// SPDX-License-Identifier: MIT
#include "perfdata/reader.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "perfdata/stream.h"

struct ksym_perf_reader {
	struct ksym_perf_header header;
	struct ksym_log *log;
	KSYM_VEC(struct ksym_stream) streams;
	const char *name, *kcore_dir;
	struct ksym_arena arena;
};

/* Takes the descriptor over. */
static struct ksym_error *add_stream(struct ksym_perf_reader *reader, int fd, const char *name)
{
	KSYM_AUTO(ksym_closep) int owned = fd;
	struct ksym_stream stream = { &reader->header, reader->log, name, { .fd = fd } };
	struct stat info;

	if (fstat(fd, &info))
		return ksym_error_os(errno, "%s", name);
	stream.input.seekable = S_ISREG(info.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
	stream.input.end = stream.input.seekable ? (uint64_t)info.st_size : UINT64_MAX;
	if (!reader->streams.len && stream.input.seekable) {
		reader->header.recorded_at = info.st_mtime;
		reader->header.file_btime = ksym_file_btime(fd);
		reader->header.file_mtime = KSYM_FILE_TIME(info.st_mtim);
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&reader->streams, stream));
	owned = -1;
	return NULL;
}

#define FOREIGN_OWNER "is owned by neither you nor root"

static struct ksym_error *add_file(struct ksym_perf_reader *reader, const char *path,
				   unsigned int flags, bool force)
{
	struct stat info;
	int fd;

	KSYM_TRY(ksym_file_open(path, flags, &fd, &info));
	KSYM_TRY(add_stream(reader, fd, path));
	if (!force && info.st_uid && info.st_uid != geteuid())
		return ksym_error_coded(EPERM, "%s: " FOREIGN_OWNER, path);
	return NULL;
}

struct ksym_error *ksym_perf_reader_advise(struct ksym_error *err, const char *force_option)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *cause = err;

	if (!err || !ksym_ends_with(ksym_error_message(err), FOREIGN_OWNER))
		return KSYM_TAKE(cause);
	return ksym_error_coded(EPERM, "%s (%s reads it anyway)", ksym_error_message(err),
				force_option);
}

static int compare_numbers(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const unsigned long *)a, *(const unsigned long *)b);
}

KSYM_DEFINE_VEC(numbers, unsigned long);

/* The N of each data.N, in rising order. */
static struct ksym_error *list_parts(const char *dir, struct numbers *out)
{
	KSYM_AUTO(closedirp) DIR *listing = opendir(dir);
	const struct dirent *entry;

	if (!listing)
		return ksym_error_os(errno, "%s", dir);
	while ((entry = readdir(listing))) {
		char canonical[32];
		unsigned long number;

		if (!ksym_starts_with(entry->d_name, "data."))
			continue;
		number = strtoul(entry->d_name + strlen("data."), NULL, 10);
		snprintf(canonical, sizeof(canonical), "data.%lu", number);
		if (!ksym_streq(canonical, entry->d_name))
			continue;
		if (out->len == KSYM_PERF_MAX_STREAMS)
			return ksym_error_coded(EFBIG, "%s: has more files than the limit of %d",
						dir, KSYM_PERF_MAX_STREAMS);
		KSYM_TRY_ALLOC(ksym_vec_push(out, number));
	}
	ksym_vec_sort(out, compare_numbers);
	return NULL;
}

static struct ksym_error *add_dir(struct ksym_perf_reader *reader, bool force)
{
	KSYM_AUTO(ksym_vec_free) struct numbers parts = { 0 };
	const char *data = ksym_arena_printf(&reader->arena, "%s/data", reader->name);
	const char *kcore_dir = ksym_arena_printf(&reader->arena, "%s/kcore_dir", reader->name);
	struct stat info;

	KSYM_TRY_ALLOC(data && kcore_dir);
	if (stat(data, &info) && errno == ENOENT)
		return ksym_error_coded(
			ENOENT, "%s: is a directory with no recording (no file \"data\") in it",
			reader->name);
	KSYM_TRY(add_file(reader, data, 0, force));
	if (!stat(kcore_dir, &info) && S_ISDIR(info.st_mode))
		reader->kcore_dir = kcore_dir;

	KSYM_TRY(list_parts(reader->name, &parts));
	ksym_vec_for_each(number, &parts) {
		const char *path = ksym_arena_printf(&reader->arena, "%s.%lu", data, *number);

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(add_file(reader, path, 0, force));
	}
	if (parts.len && *ksym_vec_last(&parts) != parts.len - 1)
		ksym_warn(reader->log,
			  "%s: some of its data.N files are missing, with their samples",
			  reader->name);
	return NULL;
}

static struct ksym_error *read_header(struct ksym_perf_reader *reader)
{
	struct ksym_stream *first = &reader->streams.at[0];
	struct ksym_cursor dir_version;
	bool copies_stacks;
	uint64_t bytes = 0;

	if (isatty(first->input.fd))
		return ksym_error_new("is a terminal, not a recording");
	KSYM_TRY(ksym_perf_read_file_header(first));
	if (first->lacks_features)
		KSYM_TRY(ksym_stream_read_ahead(first));
	/* Only a features piece at the start of the recording counts. */
	first->lacks_features = false;
	/* `perf sched stats record` writes no event. */
	if (!reader->header.events.len &&
	    ksym_perf_has_feature(&reader->header, KSYM_PERF_FEATURE_CPU_DOMAIN_INFO))
		KSYM_TRY(ksym_perf_header_add_event(
			&reader->header,
			(struct ksym_bytes){ (const uint8_t[PERF_ATTR_SIZE_VER0]){ 0 },
					     PERF_ATTR_SIZE_VER0 },
			(struct ksym_bytes){ 0 }));
	if (!reader->header.events.len)
		return ksym_error_new("describes no events: it is cut short or damaged");

	copies_stacks = ksym_perf_any_event_has(&reader->header, PERF_SAMPLE_STACK_USER);
	ksym_vec_for_each(stream, &reader->streams) {
		stream->is_unfinished = first->is_unfinished;
		stream->copies_stacks = copies_stacks;
		stream->bytes_before = bytes;
		bytes += stream->input.end - stream->start;
	}
	/* The streams of a directory are mapped side by side, so their windows stay small. */
	first->has_wide_windows = copies_stacks && reader->streams.len == 1;
	dir_version = ksym_perf_feature_cursor(&reader->header, KSYM_PERF_FEATURE_DIR_FORMAT);
	if (reader->streams.len == 1 && ksym_cursor_u64(&dir_version))
		ksym_warn(
			reader->log,
			"%s: its samples are in data.N files: name the directory that holds them all",
			first->name);
	return ksym_perf_header_read_bpf(&reader->header);
}

static struct ksym_perf_reader *new_reader(const char *name, struct ksym_log *log)
{
	KSYM_AUTO(ksym_perf_reader_freep)
	struct ksym_perf_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->log = log;
	reader->name = ksym_arena_strdup(&reader->arena, name);
	return reader->name ? KSYM_TAKE(reader) : NULL;
}

static struct ksym_error *with_name(const struct ksym_stream *stream, struct ksym_error *err)
{
	return err ? ksym_error_wrap(err, "%s", stream->name) : NULL;
}

struct ksym_error *ksym_perf_reader_open_fd(int fd, const char *name, struct ksym_log *log,
					    struct ksym_perf_reader **out)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = new_reader(name, log);

	if (!reader) {
		close(fd);
		return ksym_error_nomem();
	}
	KSYM_TRY(add_stream(reader, fd, reader->name));
	KSYM_TRY(with_name(&reader->streams.at[0], read_header(reader)));
	*out = KSYM_TAKE(reader);
	return NULL;
}

static struct ksym_error *add_path(struct ksym_perf_reader *reader, const char *path, bool force)
{
	struct stat info;

	if (ksym_streq(path, "-")) {
		int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

		return fd < 0 ? ksym_error_os(errno, "%s", reader->name)
			      : add_stream(reader, fd, reader->name);
	}
	if (!stat(path, &info) && S_ISDIR(info.st_mode))
		return add_dir(reader, force);
	return add_file(reader, reader->name, KSYM_FILE_ANY_KIND, force);
}

static struct ksym_error *open_path(const char *path, bool force, bool rewindable,
				    struct ksym_log *log, struct ksym_perf_reader **out)
{
	KSYM_AUTO(ksym_perf_reader_freep) struct ksym_perf_reader *reader = NULL;
	struct ksym_stream *first;

	reader = new_reader(ksym_streq(path, "-") ? "standard input" : path, log);
	KSYM_TRY_ALLOC(reader);
	KSYM_TRY(add_path(reader, path, force));

	first = &reader->streams.at[0];
	if (rewindable && !first->input.seekable && !isatty(first->input.fd))
		KSYM_TRY(with_name(first, ksym_input_spool(&first->input)));
	KSYM_TRY(with_name(first, read_header(reader)));
	*out = KSYM_TAKE(reader);
	return NULL;
}

struct ksym_error *ksym_perf_reader_open(const char *path, bool force, struct ksym_log *log,
					 struct ksym_perf_reader **out)
{
	return open_path(path, force, false, log, out);
}

struct ksym_error *ksym_perf_reader_open_rewindable(const char *path, bool force,
						    struct ksym_log *log,
						    struct ksym_perf_reader **out)
{
	return open_path(path, force, true, log, out);
}

void ksym_perf_reader_free(struct ksym_perf_reader *reader)
{
	if (!reader)
		return;
	ksym_vec_for_each(stream, &reader->streams)
		ksym_stream_close(stream);
	ksym_vec_free(&reader->streams);
	ksym_perf_header_free(&reader->header);
	ksym_arena_free(&reader->arena);
	free(reader);
}

const struct ksym_perf_header *ksym_perf_reader_header(const struct ksym_perf_reader *reader)
{
	return &reader->header;
}

const char *ksym_perf_reader_name(const struct ksym_perf_reader *reader)
{
	return reader->name;
}

const char *ksym_perf_reader_kcore_dir(const struct ksym_perf_reader *reader)
{
	return reader->kcore_dir;
}

void ksym_perf_reader_keep_aux(struct ksym_perf_reader *reader)
{
	ksym_vec_for_each(stream, &reader->streams)
		stream->keeps_aux = true;
}

size_t ksym_perf_reader_streams(const struct ksym_perf_reader *reader)
{
	return reader->streams.len;
}

struct ksym_stream *ksym_perf_reader_stream(struct ksym_perf_reader *reader, size_t stream)
{
	return &reader->streams.at[stream];
}

struct ksym_error *ksym_perf_reader_next(struct ksym_perf_reader *reader, size_t stream,
					 struct ksym_perf_chunk *out)
{
	struct ksym_stream *chosen = &reader->streams.at[stream];

	*out = (struct ksym_perf_chunk){ 0 };
	return with_name(chosen, ksym_stream_next(chosen, out));
}

size_t ksym_perf_reader_mapped_chunks(const struct ksym_perf_reader *reader, size_t stream)
{
	return reader->streams.at[stream].spans.len;
}

struct ksym_error *ksym_perf_reader_map(struct ksym_perf_reader *reader, size_t stream,
					size_t number, struct ksym_perf_chunk *out)
{
	struct ksym_stream *chosen = &reader->streams.at[stream];

	return with_name(chosen, ksym_stream_map_again(chosen, number, out));
}

bool ksym_perf_reader_wait(const struct ksym_perf_reader *reader, uint64_t deadline)
{
	struct pollfd input = { reader->streams.at[0].input.fd, POLLIN };
	uint64_t now = ksym_now_ns();

	return poll(&input, 1, (int)((KSYM_MAX(deadline, now) - now) / 1000000)) > 0;
}

uint64_t ksym_perf_reader_offset(const struct ksym_perf_reader *reader, size_t stream, size_t place)
{
	return ksym_stream_offset(&reader->streams.at[stream], place);
}

bool ksym_perf_reader_can_rewind(const struct ksym_perf_reader *reader)
{
	return reader->streams.at[0].input.seekable;
}

struct ksym_error *ksym_perf_reader_rewind(struct ksym_perf_reader *reader)
{
	if (!ksym_perf_reader_can_rewind(reader))
		return ksym_error_coded(ESPIPE, "%s: a pipe can be read only once", reader->name);
	ksym_vec_for_each(stream, &reader->streams) {
		stream->walked_to = KSYM_MAX(stream->walked_to, stream->input.offset);
		ksym_stream_rewind(stream);
	}
	return NULL;
}

void ksym_perf_reader_progress(const struct ksym_perf_reader *reader, size_t stream, uint64_t *done,
			       uint64_t *total)
{
	const struct ksym_stream *current = &reader->streams.at[stream];
	const struct ksym_stream *last = ksym_vec_last(&reader->streams);

	*done = current->bytes_before + current->input.offset - current->start;
	*total = last->input.seekable ? last->bytes_before + last->input.end - last->start : 0;
}
