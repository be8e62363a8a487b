// SPDX-License-Identifier: MIT
/* `ksym list`: the events that this machine offers. */
#include <fnmatch.h>

#include "cli/command.h"
#include "cli/terminal.h"
#include "event/catalog.h"

extern const struct command cmd_list;

struct list_args {
	bool raw_dump, details;
};

#define ARGS struct list_args

static const struct option_spec list_options[] = {
	OPT_FLAG(0, "raw-dump", ARGS, raw_dump, "print only the names, on one line"),
	OPT_FLAG(0, "details", ARGS, details, "show the terms that each PMU event stands for"),
	OPT_REFUSED('d', "desc", "it has no vendor's event tables"),
	OPT_REFUSED('v', "long-desc", "it has no vendor's event tables"),
	OPT_REFUSED(0, "deprecated", NULL),
	OPT_REFUSED(0, "cputype", "give a pattern such as 'cpu_core/*'"),
	OPT_REFUSED(0, "unit", "give a pattern such as 'cpu_core/*'"),
	OPT_REFUSED(0, "debug", NULL),
	OPT_REFUSED('j', "json", NULL),
	OPT_END,
};

static const struct {
	const char *word, *long_word, *label;
} kinds[KSYM_EVENT_KINDS] = {
	[KSYM_EVENT_HARDWARE] = { "hw", "hardware", "Hardware event" },
	[KSYM_EVENT_SOFTWARE] = { "sw", "software", "Software event" },
	[KSYM_EVENT_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[KSYM_EVENT_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[KSYM_EVENT_TRACEPOINT] = { "tracepoint", "tracepoint", "Tracepoint event" },
};

/* KSYM_EVENT_KINDS if the word is a pattern. */
static enum ksym_event_kind kind_named(const char *word)
{
	enum ksym_event_kind kind = 0;

	while (kind < KSYM_EVENT_KINDS && !ksym_streq(word, kinds[kind].word) &&
	       !ksym_streq(word, kinds[kind].long_word))
		kind++;
	return kind;
}

static bool wants_kind(const struct words *words, enum ksym_event_kind kind)
{
	for (int i = 0; i < words->count; i++) {
		if (kind_named(words->at[i]) == kind ||
		    kind_named(words->at[i]) == KSYM_EVENT_KINDS)
			return true;
	}
	return !words->count;
}

static bool name_matches(const char *name, const char *word)
{
	return name && (strcasestr(name, word) || fnmatch(word, name, FNM_CASEFOLD) == 0);
}

static bool wants_entry(const struct words *words, const struct ksym_catalog_entry *entry)
{
	for (int i = 0; i < words->count; i++) {
		const char *word = words->at[i];

		if (kind_named(word) == KSYM_EVENT_KINDS
			    ? name_matches(entry->name, word) || name_matches(entry->alias, word)
			    : kind_named(word) == entry->kind)
			return true;
	}
	return !words->count;
}

static void print_row(const char *name, const char *alias, const char *label)
{
	int len = printf("  %s%s%s", name, alias ? " OR " : "", alias ? alias : "");

	printf("%*s [%s]\n", KSYM_MAX(52 - len, 0), "", label);
}

static void print_catalog(const struct list_args *args, const struct ksym_catalog *catalog,
			  const struct words *words)
{
	const struct ksym_catalog_entry *previous = NULL;

	ksym_vec_for_each(entry, &catalog->entries) {
		if (!wants_entry(words, entry))
			continue;
		if (args->raw_dump) {
			printf("%s%s", previous ? " " : "", entry->name);
		} else {
			if (previous && previous->kind != entry->kind)
				putchar('\n');
			print_row(entry->name, entry->alias, kinds[entry->kind].label);
			if (args->details && entry->terms)
				printf("        %s\n", entry->terms);
		}
		previous = entry;
	}

	if (args->raw_dump) {
		putchar('\n');
	} else if (!words->count) {
		putchar('\n');
		print_row("rNNN", NULL, "Raw hardware event descriptor");
		print_row("pmu/term=value,.../modifiers", NULL, "Raw hardware event descriptor");
		print_row("mem:address[/length][:rwx]", NULL, "Hardware breakpoint");
	}
}

static int run_list(struct words *words)
{
	KSYM_AUTO(ksym_catalog_free) struct ksym_catalog catalog = { 0 };
	KSYM_AUTO(ksym_log_free) struct ksym_log log = KSYM_LOG_INIT;
	struct list_args args = { 0 };
	struct ksym_error *err = NULL;
	struct ksym_log_entry entry;

	command_parse(&cmd_list, &args, words);
	for (enum ksym_event_kind kind = 0; !err && kind < KSYM_EVENT_KINDS; kind++) {
		if (wants_kind(words, kind))
			err = ksym_catalog_add(&catalog, &ksym_this_system, kind, &log);
	}
	if (err)
		return fail(err);

	pager_start();
	print_catalog(&args, &catalog, words);
	err = stdout_flush();
	pager_stop();
	for (size_t i = 0; ksym_log_get(&log, i, &entry); i++)
		say("%s", entry.text);
	return fail(err);
}

const struct command cmd_list = {
	.name = "list",
	.summary = "list the events that this machine offers",
	.usage = "[FLAGS] [hw|sw|cache|pmu|tracepoint|PATTERN]...",
	.description =
		"Lists the events that 'ksym record -e' takes on this machine: the generic ones that\n"
		"its kernel accepts, those that its PMUs describe in sysfs, and its tracepoints. A\n"
		"PATTERN is a part of a name, or a shell pattern for all of it.\n"
		"\n"
		"    ksym list hw cache\n"
		"    ksym list 'sched:*'",
	.options = list_options,
	.run = run_list,
};
