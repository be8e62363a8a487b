/* SPDX-License-Identifier: MIT */
/*
 * In a recording of some CPUs: the times at which a thread may have run on the others, for
 * ksym_analysis_was_away(). These functions are for a run with a `partial_event`.
 */
#ifndef KSYM_ANALYSIS_ABSENCES_H
#define KSYM_ANALYSIS_ABSENCES_H

#include "analysis/analysis.h"

struct ksym_error *ksym_absences_note_sample(struct ksym_analysis_run *run,
					     const struct ksym_perf_sample *sample);
struct ksym_error *ksym_absences_note_sideband(struct ksym_analysis_run *run,
					       const struct ksym_perf_sideband *record);
/* The sample does not fit its thread's previous one, though no records were lost. */
struct ksym_error *ksym_absences_note_misfit(struct ksym_analysis_run *run,
					     const struct ksym_perf_sample *sample);

#endif
