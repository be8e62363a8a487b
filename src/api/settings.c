// SPDX-License-Identifier: MIT
#include "api/settings.h"

/* No caller's structure is smaller than that of the first release. */
#define FIRST_OPTIONS_SIZE (offsetof(struct ksym_options, debuginfod_urls) + sizeof(char *))
#define KNOWN_FLAGS ((uint64_t)(KSYM_OPEN_TRUST_SYMBOLS | KSYM_OPEN_ANY_OWNER | KSYM_OPEN_RUNNING))

/* Options from a newer ksym.h are refused, never ignored. */
static struct ksym_error *read_options(const struct ksym_options *given, struct ksym_options *out)
{
	if (given->size < FIRST_OPTIONS_SIZE)
		return ksym_error_new("ksym_options.size must be set to the structure's size");
	for (size_t i = sizeof(*out); i < given->size; i++) {
		if (((const char *)given)[i])
			return ksym_error_coded(
				E2BIG, "ksym_options sets a field that libksym %s does not know",
				KSYM_VERSION);
	}
	if (given->flags & ~KNOWN_FLAGS)
		return ksym_error_new("ksym_options sets a flag that libksym %s does not know",
				      KSYM_VERSION);

	memcpy(out, given, KSYM_MIN(given->size, sizeof(*out)));
	return NULL;
}

struct ksym_error *ksym_check_flags(uint64_t flags, uint64_t known)
{
	return flags & ~known
		       ? ksym_error_new("a flag is set that libksym %s does not know", KSYM_VERSION)
		       : NULL;
}

static struct ksym_error *copy_paths(struct ksym_settings *settings, const char *const *paths,
				     struct ksym_paths *out)
{
	for (; paths && *paths; paths++) {
		const char *copy = ksym_arena_strdup(&settings->strings, *paths);

		KSYM_TRY_ALLOC(copy && ksym_vec_push(out, copy));
	}
	return NULL;
}

static struct ksym_error *copy_strings(struct ksym_settings *settings,
				       const struct ksym_options *options)
{
	struct ksym_symbol_opts *symbol_opts = &settings->symbol_opts;
	const struct {
		const char **to, *from;
	} strings[] = {
		{ &symbol_opts->kallsyms, options->kallsyms },
		{ &symbol_opts->vmlinux, options->vmlinux },
		{ &symbol_opts->proc_modules, options->proc_modules },
		{ &symbol_opts->symfs, options->symfs },
		{ &symbol_opts->guest_kallsyms, options->guest_kallsyms },
		{ &symbol_opts->guest_vmlinux, options->guest_vmlinux },
		{ &symbol_opts->guest_modules, options->guest_modules },
		{ &symbol_opts->guest_mount, options->guest_mount },
		{ &symbol_opts->vmcore, options->vmcore },
		{ &symbol_opts->guest_vmcore, options->guest_vmcore },
		{ &symbol_opts->guest_kaslr_offset, options->guest_kaslr_offset },
		{ &symbol_opts->buildid_dir, options->buildid_dir },
		{ &symbol_opts->debuginfod_urls, options->debuginfod_urls },
	};

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (!strings[i].from)
			continue;
		*strings[i].to = ksym_arena_strdup(&settings->strings, strings[i].from);
		KSYM_TRY_ALLOC(*strings[i].to);
	}
	KSYM_TRY(copy_paths(settings, options->module_paths, &symbol_opts->module_paths));
	return copy_paths(settings, options->elf_paths, &symbol_opts->elf_paths);
}

struct ksym_error *ksym_settings_new(const struct ksym_options *options, struct ksym_settings **out)
{
	struct ksym_settings *settings = *out = malloc(sizeof(*settings));
	struct ksym_options known = { 0 };

	KSYM_TRY_ALLOC(settings);
	*settings = (struct ksym_settings){ .log = KSYM_LOG_INIT };
	if (options)
		KSYM_TRY(read_options(options, &known));

	settings->symbol_opts.log = &settings->log;
	settings->symbol_opts.downloads = &settings->downloads;
	settings->symbol_opts.trust_symbols = known.flags & KSYM_OPEN_TRUST_SYMBOLS;
	settings->symbol_opts.force = known.flags & KSYM_OPEN_ANY_OWNER;
	settings->is_running = known.flags & KSYM_OPEN_RUNNING;
	if (settings->is_running && (known.kallsyms || known.proc_modules || known.vmcore))
		return ksym_error_new(
			"KSYM_OPEN_RUNNING takes no kallsyms, proc_modules or vmcore");
	KSYM_TRY(copy_strings(settings, &known));
	return ksym_symbol_opts_check(&settings->symbol_opts);
}

void ksym_settings_free(struct ksym_settings *settings)
{
	ksym_vec_free(&settings->symbol_opts.module_paths);
	ksym_vec_free(&settings->symbol_opts.elf_paths);
	ksym_log_free(&settings->log);
	ksym_arena_free(&settings->strings);
	free(settings);
}

const char *ksym_nth_warning(struct ksym_log *log, size_t index)
{
	struct ksym_log_entry entry;

	for (size_t i = 0; ksym_log_get(log, i, &entry); i++) {
		if (entry.level == KSYM_LOG_WARNING && index-- == 0)
			return entry.text;
	}
	return NULL;
}
