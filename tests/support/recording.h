/* SPDX-License-Identifier: MIT */
/*
 * Made-up recordings, in either byte order. Set `header.swap` first, add the events, then the
 * records, and save. Features and build ids go into `header` through perfdata/compose.h.
 */
#ifndef KSYM_TESTS_RECORDING_H
#define KSYM_TESTS_RECORDING_H

#include "perfdata/compose.h"
#include "perfdata/encode.h"

/* All zeros is empty. */
struct recording {
	struct ksym_perf_header header;
	struct ksym_buf records;
};

enum recording_form {
	RECORDING_FILE = 0,
	RECORDING_PIPE = 1 << 0,
	RECORDING_ZSTD = 1 << 1,
	RECORDING_KILLED = 1 << 2, /* its writer never finished */
};

#define USUAL_FIELDS                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* Its one id is 100 plus its index. It has `sample_id_all`. */
const struct ksym_perf_event *recording_add_event(struct recording *recording, const char *name,
						  struct perf_event_attr attr);
/* Without `event`, it is of the first. Of the variable fields it writes call chain and raw data. */
void recording_add_sample(struct recording *recording, struct ksym_perf_sample sample);
void recording_add_sideband(struct recording *recording, struct ksym_perf_sideband record);
void recording_end_round(struct recording *recording);

/* Tracing data with these `format` files, all of one system. */
void recording_add_formats(struct recording *recording, const char *system,
			   const char *const *formats, size_t count, const char *printk_formats);

/* The start of a `format` file, up to the event's own fields. */
#define FORMAT_START(name, id)                                                 \
	"name: " name "\nID: " #id "\nformat:\n"                               \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
#define FORMAT_FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

/* Writes a scratch file, and returns its path. */
const char *recording_save(const struct recording *recording, const char *name, unsigned int form);
void recording_free(struct recording *recording);

/* A call chain or the like, from numbers in the host's byte order. */
#define WORDS(...)                                                                     \
	((struct ksym_perf_words){ (const uint8_t *)(const uint64_t[]){ __VA_ARGS__ }, \
				   sizeof((const uint64_t[]){ __VA_ARGS__ }) / 8, false })

#endif
