/* SPDX-License-Identifier: MIT */
/* The first bytes of a recording, and the sections of the file format that lie around its data. */
#ifndef KSYM_PERFDATA_FILE_HEADER_H
#define KSYM_PERFDATA_FILE_HEADER_H

#include "perfdata/stream.h"

/* Fills the stream's header from an input at its start, and narrows the input to the records. */
struct ksym_error *ksym_perf_read_file_header(struct ksym_stream *stream);

#endif
