/* SPDX-License-Identifier: MIT */
/* The feature sections that describe this machine. */
#ifndef KSYM_RECORD_HOST_FEATURES_H
#define KSYM_RECORD_HOST_FEATURES_H

#include <time.h>

#include "event/event.h"
#include "perfdata/header.h"

/* This machine, ksym's version and the command line. */
struct ksym_error *ksym_describe_host(struct ksym_perf_header *header, int argc,
				      const char *const *argv);
/* For events with `use_clockid`: the clock's resolution, and its reading at this time of day. */
struct ksym_error *ksym_describe_clock(struct ksym_perf_header *header, clockid_t clock);
/* header.c: the formats of the tracepoints among the events, if there are any. */
struct ksym_error *ksym_describe_tracepoints(const struct ksym_events *events,
					     struct ksym_perf_header *header);
/* The part of ksym_describe_host() that tells of CPUs, caches and NUMA nodes. */
struct ksym_error *ksym_describe_topology(struct ksym_perf_header *header);

#endif
