// SPDX-License-Identifier: MIT
#include "api/settings.h"

#include "base/file.h"

/* No caller's structure is smaller than that of the first release. */
#define FIRST_OPTIONS_SIZE (offsetof(struct ksym_options, debuginfod_urls) + sizeof(char *))
#define KNOWN_FLAGS ((uint64_t)(KSYM_OPEN_TRUST_SYMBOLS | KSYM_OPEN_ANY_OWNER))

/* What a newer caller asks for is refused, never ignored. */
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

static struct ksym_error *copy_strings(struct ksym_settings *settings,
				       const struct ksym_options *options)
{
	struct ksym_sources *sources = &settings->sources;
	const struct {
		const char **to, *from;
	} strings[] = {
		{ &sources->kallsyms, options->kallsyms },
		{ &sources->vmlinux, options->vmlinux },
		{ &sources->proc_modules, options->proc_modules },
		{ &sources->symfs, options->symfs },
		{ &sources->guest_kallsyms, options->guest_kallsyms },
		{ &sources->guest_vmlinux, options->guest_vmlinux },
		{ &sources->guest_modules, options->guest_modules },
		{ &sources->guest_mount, options->guest_mount },
		{ &sources->buildid_dir, options->buildid_dir },
		{ &sources->debuginfod_urls, options->debuginfod_urls },
	};

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (!strings[i].from)
			continue;
		*strings[i].to = ksym_arena_strdup(&settings->strings, strings[i].from);
		KSYM_TRY_ALLOC(*strings[i].to);
	}
	for (const char *const *path = options->module_paths; path && *path; path++) {
		const char *copy = ksym_arena_strdup(&settings->strings, *path);

		KSYM_TRY_ALLOC(copy && ksym_vec_push(&sources->module_paths, copy));
	}
	return NULL;
}

struct ksym_error *ksym_settings_init(struct ksym_settings *settings,
				      const struct ksym_options *options)
{
	struct ksym_options known = { 0 };

	*settings = (struct ksym_settings){ .notes = KSYM_NOTES_INIT };
	if (options)
		KSYM_TRY(read_options(options, &known));

	settings->sources.notes = &settings->notes;
	settings->sources.downloads = &settings->downloads;
	settings->sources.trust_symbols = known.flags & KSYM_OPEN_TRUST_SYMBOLS;
	settings->sources.force = known.flags & KSYM_OPEN_ANY_OWNER;
	KSYM_TRY(ksym_check_folder("symfs", known.symfs));
	KSYM_TRY(ksym_check_folder("guest_mount", known.guest_mount));
	return copy_strings(settings, &known);
}

void ksym_settings_free(struct ksym_settings *settings)
{
	ksym_vec_free(&settings->sources.module_paths);
	ksym_notes_free(&settings->notes);
	ksym_arena_free(&settings->strings);
}

const char *ksym_settings_warning(const struct ksym_settings *settings, size_t index)
{
	struct ksym_note note;

	for (size_t i = 0; ksym_notes_get(settings->sources.notes, i, &note); i++) {
		if (note.level == KSYM_NOTE_WARNING && index-- == 0)
			return note.text;
	}
	return NULL;
}
