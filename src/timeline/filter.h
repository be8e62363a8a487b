/* SPDX-License-Identifier: MIT */
/* Which samples a command wants. All zeros wants them all. */
#ifndef KSYM_TIMELINE_FILTER_H
#define KSYM_TIMELINE_FILTER_H

#include "timeline/sample.h"

/* Each is the text of perf's flag, or NULL. */
struct ksym_filter {
	const char *time; /* "start,stop" in seconds, "10%/2", "0%-10%", or several of them */
	const char *cpus; /* "0,2-3" */
	const char *comms, *pids, *tids, *dsos, *symbols; /* lists, with file://PATH for more */
	bool no_host, no_guest;
};

#endif
