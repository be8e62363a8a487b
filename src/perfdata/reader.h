/* SPDX-License-Identifier: MIT */
/* Reads a recording in bounded chunks, from a file, a directory or a pipe. One thread at a time. */
#ifndef KSYM_PERFDATA_READER_H
#define KSYM_PERFDATA_READER_H

#include "base/log.h"
#include "perfdata/header.h"

/*
 * One to four megabytes of whole records, back to back, each at least as long as its header.
 * Compressed records are unpacked, and the data that trails an AUXTRACE or TRACING_DATA record
 * is stepped over. A chunk stays valid until it is released, which any thread may do.
 */
struct ksym_perf_chunk {
	const uint8_t *data;
	size_t size;  /* 0: the stream has ended */
	void *memory; /* private, like `memory_size` */
	size_t memory_size;
	size_t aux_size; /* if it is kept: the data of the last record, an AUXTRACE, after `size` */
};

void ksym_perf_chunk_release(struct ksym_perf_chunk *chunk);

struct ksym_perf_reader;

/*
 * "-" is standard input. Without `force`, a file of another user than the caller or root is
 * refused. From a pipe it reads the leading attributes and features too, so that the header is
 * as whole as it can be.
 */
struct ksym_error *ksym_perf_reader_open(const char *path, bool force, struct ksym_log *log,
					 struct ksym_perf_reader **out);
/* The same, but a pipe is first read to its end, into a file without a name under $TMPDIR. */
struct ksym_error *ksym_perf_reader_open_rewindable(const char *path, bool force,
						    struct ksym_log *log,
						    struct ksym_perf_reader **out);
/* Adds to a refusal for lack of `force` what the caller calls that. Passes other outcomes on. */
struct ksym_error *ksym_perf_reader_advise(struct ksym_error *err, const char *force_option);
/* Takes the descriptor over, also on failure. `name` is for messages. */
struct ksym_error *ksym_perf_reader_open_fd(int fd, const char *name, struct ksym_log *log,
					    struct ksym_perf_reader **out);
void ksym_perf_reader_free(struct ksym_perf_reader *reader);
KSYM_DEFINE_CLEANUP(struct ksym_perf_reader, ksym_perf_reader_free);

const struct ksym_perf_header *ksym_perf_reader_header(const struct ksym_perf_reader *reader);
const char *ksym_perf_reader_name(const struct ksym_perf_reader *reader);
/* The kcore_dir of a directory that has one, or NULL. */
const char *ksym_perf_reader_kcore_dir(const struct ksym_perf_reader *reader);

/* Before the first chunk: hand out the data of AUXTRACE records, for a faithful copy. */
void ksym_perf_reader_keep_aux(struct ksym_perf_reader *reader);

/* 1, but for a --threads directory, where each data.N follows as a stream of its own. */
size_t ksym_perf_reader_streams(const struct ksym_perf_reader *reader);

/*
 * The stream's next chunk. Records that describe the recording (attributes, features, build ids,
 * tracing data) have been taken into the header by then. A pipe gives what has arrived, and waits
 * only if that is no whole record. A stream that is cut short or damaged ends at its last whole
 * record, with a warning.
 */
struct ksym_error *ksym_perf_reader_next(struct ksym_perf_reader *reader, size_t stream,
					 struct ksym_perf_chunk *out);

/* How many chunks of a stream were mapped so far, not copied. Each can be mapped again. */
size_t ksym_perf_reader_mapped_chunks(const struct ksym_perf_reader *reader, size_t stream);
struct ksym_error *ksym_perf_reader_map(struct ksym_perf_reader *reader, size_t stream,
					size_t number, struct ksym_perf_chunk *out);

/* Whether a pipe has more input or has ended by `deadline`, a time of ksym_now_ns(). */
bool ksym_perf_reader_wait(const struct ksym_perf_reader *reader, uint64_t deadline);

/*
 * The offset in its file of the record at `place` in the stream's latest chunk. For an unpacked
 * record, that of the compressed record in which it ends. Not after a prescan.
 */
uint64_t ksym_perf_reader_offset(const struct ksym_perf_reader *reader, size_t stream,
				 size_t place);

/* After a rewind, every stream gives the very same chunks again, and the header stays as it is. */
bool ksym_perf_reader_can_rewind(const struct ksym_perf_reader *reader);
struct ksym_error *ksym_perf_reader_rewind(struct ksym_perf_reader *reader);

/* Stored bytes up to where that stream stands, and in all (0 for a pipe). */
void ksym_perf_reader_progress(const struct ksym_perf_reader *reader, size_t stream, uint64_t *done,
			       uint64_t *total);

#endif
