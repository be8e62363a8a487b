/* SPDX-License-Identifier: MIT */
/* The inside of the public resolver. The program makes its own over a kernel that it has opened. */
#ifndef KSYM_API_RESOLVER_H
#define KSYM_API_RESOLVER_H

#include "api/settings.h"
#include "replay/replay.h"

struct ksym_resolver {
	struct ksym_kernel *kernel;
	uint64_t time;
	struct ksym_settings *settings;
	bool is_view; /* the kernel and the settings belong to something else */
};

KSYM_DEFINE_CLEANUP(struct ksym_resolver, ksym_resolver_close);

/* The settled kernel of the files that `sources` name or, without any, the running one. */
struct ksym_error *ksym_standalone_kernel(const struct ksym_symbol_opts *symbol_opts,
					  struct ksym_kernel **out);
/* For a replay that is run for what the timeline itself learns: its guests and its tallies. */
extern const struct ksym_visitor ksym_idle_visitor;

/* As ksym_replay_kernel(), but a guest that the recording lacks is an error. */
struct ksym_error *ksym_recorded_kernel(struct ksym_replay *replay, int32_t vmm_pid,
					struct ksym_kernel **out);

#endif
