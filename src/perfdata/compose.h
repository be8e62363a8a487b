/* SPDX-License-Identifier: MIT */
/*
 * Makes the header of a new recording. Start from all zeros, and end with ksym_perf_header_free().
 * Set the sample times directly.
 */
#ifndef KSYM_PERFDATA_COMPOSE_H
#define KSYM_PERFDATA_COMPOSE_H

#include "base/buf.h"
#include "perfdata/header.h"

/* `leader` is the index of its group's leader, or its own. Members follow their leader. */
struct ksym_error *ksym_perf_compose_event(struct ksym_perf_header *header,
					   const struct perf_event_attr *attr, const char *name,
					   uint32_t leader, const uint64_t *ids, size_t id_count);
/* Changes the attributes of one of the header's events. */
void ksym_perf_compose_attr(const struct ksym_perf_header *header, struct ksym_perf_event *event,
			    struct perf_event_attr attr);
struct ksym_error *ksym_perf_compose_string(struct ksym_perf_header *header, unsigned int feature,
					    const char *text);
/* Adds a section that is already encoded, and empties the buffer for the next one. */
struct ksym_error *ksym_perf_compose_section(struct ksym_perf_header *header, unsigned int feature,
					     struct ksym_buf *section);
/* Copies the entry. */
struct ksym_error *ksym_perf_compose_build_id(struct ksym_perf_header *header,
					      const struct ksym_perf_build_id *entry);
/* All of another header, in its byte order, but for what describes the layout of its file. */
struct ksym_error *ksym_perf_compose_copy(struct ksym_perf_header *header,
					  const struct ksym_perf_header *from);

/* Appends a feature section as it is to be written. False if the header has no such feature. */
bool ksym_perf_feature_encode(const struct ksym_perf_header *header, unsigned int feature,
			      struct ksym_buf *out);

#endif
