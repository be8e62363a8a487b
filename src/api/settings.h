/* SPDX-License-Identifier: MIT */
/* A caller's struct ksym_options, checked and copied into the form that the library uses. */
#ifndef KSYM_API_SETTINGS_H
#define KSYM_API_SETTINGS_H

#include "base/error.h"
#include "find/symbol_opts.h"

/* It must not move once it is filled. */
struct ksym_settings {
	struct ksym_symbol_opts symbol_opts;
	struct ksym_downloads downloads;
	struct ksym_log log;
	struct ksym_arena strings;
};

/* `options` may be NULL. Free the settings also after a failure. */
struct ksym_error *ksym_settings_init(struct ksym_settings *settings,
				      const struct ksym_options *options);
void ksym_settings_free(struct ksym_settings *settings);

/* Of the notes, only warnings count. NULL after the last. */
const char *ksym_settings_warning(const struct ksym_settings *settings, size_t index);

#endif
