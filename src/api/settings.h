/* SPDX-License-Identifier: MIT */
/* A caller's struct ksym_options, checked and copied into the form that the library uses. */
#ifndef KSYM_API_SETTINGS_H
#define KSYM_API_SETTINGS_H

#include "base/error.h"
#include "find/symbol_opts.h"

struct ksym_settings {
	struct ksym_symbol_opts symbol_opts;
	struct ksym_downloads downloads;
	struct ksym_log log;
	struct ksym_arena strings;
	bool is_running; /* KSYM_OPEN_RUNNING */
};

/* `options` may be NULL. Free the settings after a failure too. */
struct ksym_error *ksym_settings_new(const struct ksym_options *options,
				     struct ksym_settings **out);
void ksym_settings_free(struct ksym_settings *settings);
KSYM_DEFINE_CLEANUP(struct ksym_settings, ksym_settings_free);

/* Fails if a call's flags are from a newer ksym.h. */
struct ksym_error *ksym_check_flags(uint64_t flags, uint64_t known);

/* Skips the log's entries that are not warnings. NULL after the last. */
const char *ksym_nth_warning(struct ksym_log *log, size_t index);

#endif
