/* SPDX-License-Identifier: MIT */
/* Runs a shared object that was written for `perf script --dlfilter`, through perf's ABI. */
#ifndef KSYM_OUTPUT_DLFILTER_H
#define KSYM_OUTPUT_DLFILTER_H

#include "replay/replay.h"

struct ksym_dlfilter;

/* Loads the filter and calls its start(). The arguments must outlive it. */
struct ksym_error *ksym_dlfilter_start(const char *path, const char **args, size_t arg_count,
				       struct ksym_replay *replay, struct ksym_dlfilter **out);
/* Whether it has filter_event_early(), which expects to see samples before any other filter. */
bool ksym_dlfilter_is_early(const struct ksym_dlfilter *filter);
/* From a visitor in KSYM_ORDER_SERIAL. */
struct ksym_error *ksym_dlfilter_wants(struct ksym_dlfilter *filter, struct ksym_worker *worker,
				       const struct ksym_sample *sample, bool *out);
struct ksym_error *ksym_dlfilter_stop(struct ksym_dlfilter *filter);

void ksym_dlfilter_free(struct ksym_dlfilter *filter);
KSYM_DEFINE_CLEANUP(struct ksym_dlfilter, ksym_dlfilter_free);

#endif
