// SPDX-License-Identifier: MIT
/* `ksym list`: the events that this machine offers. */
#include <fnmatch.h>

#include "base/json.h"
#include "base/outfile.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "event/catalog.h"
#include "stat/metrics.h"

extern const struct command cmd_list;

struct list_args {
	bool raw_dump, details, json, no_descriptions, long_descriptions;
	const char *output, *pmu;
	struct words words;
};

static struct ksym_error *clear_flag(void *flag, const char *value KSYM_UNUSED,
				     bool negated KSYM_UNUSED)
{
	*(bool *)flag = false;
	return NULL;
}

#define ARGS struct list_args

static const struct option_spec list_options[] = {
	OPT_FLAG(0, "raw-dump", ARGS, raw_dump, "print only the names, on one line"),
	OPT_FLAG('j', "json", ARGS, json, "print a JSON array, with perf's fields"),
	OPT_FLAG(0, "details", ARGS, details, "show the terms that each event stands for"),
	OPT_FLAG(0, "no-desc", ARGS, no_descriptions, "leave the descriptions out"),
	OPT_CALL('d', NULL, ARGS, no_descriptions, NULL, clear_flag, NULL, .flags = OPTION_HIDDEN),
	OPT_FLAG('v', "long-desc", ARGS, long_descriptions,
		 "print whole descriptions, not their first sentence"),
	OPT_STRING(0, "unit", ARGS, pmu, "PMU", "only the events of this PMU"),
	OPT_STRING(0, "cputype", ARGS, pmu, "TYPE", "the same for a kind of core, such as atom"),
	OPT_STRING('o', "output", ARGS, output, "FILE", "print there"),
	OPT_REFUSED(0, "deprecated", NULL),
	OPT_REFUSED(0, "debug", NULL),
	OPT_END,
};

/* What a word can select besides the kinds of events. */
enum {
	METRICS = KSYM_EVENT_KINDS,
	METRIC_GROUPS,
	PATTERN,
};

static const struct {
	const char *word, *long_word, *label;
} kinds[PATTERN] = {
	[KSYM_EVENT_HARDWARE] = { "hw", "hardware", "Hardware event" },
	[KSYM_EVENT_SOFTWARE] = { "sw", "software", "Software event" },
	[KSYM_EVENT_TOOL] = { "tool", "tool", "Tool event" },
	[KSYM_EVENT_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[KSYM_EVENT_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[KSYM_EVENT_VENDOR] = { "pfm", "pmu", "Vendor event" },
	[KSYM_EVENT_TRACEPOINT] = { "tracepoint", "tracepoint", "Tracepoint event" },
	[METRICS] = { "metric", "metrics", "Metric" },
	[METRIC_GROUPS] = { "metricgroup", "metricgroups", "Metric group" },
};

static bool names_kind(const char *word, int kind)
{
	return ksym_streq(word, kinds[kind].word) || ksym_streq(word, kinds[kind].long_word);
}

static bool is_pattern(const char *word)
{
	for (int kind = 0; kind < PATTERN; kind++) {
		if (names_kind(word, kind))
			return false;
	}
	return true;
}

static bool wants_kind(const struct words *words, int kind)
{
	for (int i = 0; i < words->count; i++) {
		if (names_kind(words->at[i], kind) || is_pattern(words->at[i]))
			return true;
	}
	return !words->count;
}

static bool name_matches(const char *name, const char *word)
{
	return name && (strcasestr(name, word) || fnmatch(word, name, FNM_CASEFOLD) == 0);
}

static bool wants(const struct list_args *args, int kind, const char *name, const char *alias,
		  const char *pmu)
{
	if (args->pmu &&
	    !(pmu && ksym_pmu_is_selected(&(struct ksym_pmu){ (char *)pmu }, args->pmu)))
		return false;
	for (int i = 0; i < args->words.count; i++) {
		const char *word = args->words.at[i];

		if (is_pattern(word) ? name_matches(name, word) || name_matches(alias, word)
				     : names_kind(word, kind))
			return true;
	}
	return !args->words.count;
}

struct listing {
	const struct list_args *args;
	struct ksym_buf text;
	int last_kind; /* or -1 */
};

static void put_row(struct ksym_buf *out, const char *name, const char *alias, const char *label)
{
	size_t start = out->len;

	ksym_buf_printf_printable(out, "  %s%s%s", name, alias ? " OR " : "", alias ?: "");
	ksym_buf_printf(out, "%*s [%s]\n", KSYM_MAX(52 - (int)(out->len - start), 0), "", label);
}

static void put_text(struct listing *listing, int kind, const struct ksym_catalog_entry *entry)
{
	const struct list_args *args = listing->args;
	struct ksym_buf *out = &listing->text;
	const char *end;

	if (args->raw_dump) {
		ksym_buf_printf_printable(out, "%s%s", out->len ? " " : "", entry->name);
		return;
	}
	ksym_buf_puts(out, listing->last_kind >= 0 && listing->last_kind != kind ? "\n" : "");
	listing->last_kind = kind;
	put_row(out, entry->name, entry->alias, kinds[kind].label);
	if (entry->description && *entry->description && !args->no_descriptions) {
		end = args->long_descriptions ? NULL : strstr(entry->description, ". ");
		ksym_buf_printf_printable(out, "       [%.*s]",
					  end ? (int)(end - entry->description) : -1,
					  entry->description);
		ksym_buf_putc(out, '\n');
	}
	if (args->details && entry->terms) {
		ksym_buf_printf_printable(out, "        %s", entry->terms);
		ksym_buf_putc(out, '\n');
	}
}

static void put_member(struct ksym_buf *out, const char *key, const char *value)
{
	if (value)
		ksym_json_string(out, key, value);
}

static void begin_object(struct ksym_buf *out)
{
	ksym_buf_puts(out, out->len ? ",\n{" : "[\n{");
}

static void put_event(struct listing *listing, const struct ksym_catalog_entry *entry)
{
	struct ksym_buf *out = &listing->text;
	char text[sizeof(struct ksym_sysfs_value) + NAME_MAX];

	if (!listing->args->json) {
		put_text(listing, (int)entry->kind, entry);
		return;
	}
	begin_object(out);
	put_member(out, "Unit", entry->pmu);
	put_member(out, "EventName", entry->name);
	put_member(out, "EventAlias", entry->alias);
	snprintf(text, sizeof(text), "%s%s", entry->scale ?: "1", entry->unit ?: "");
	put_member(out, "ScaleUnit", entry->scale || entry->unit ? text : NULL);
	put_member(out, "EventType", kinds[entry->kind].label);
	put_member(out, "BriefDescription", entry->description);
	if (entry->terms) {
		snprintf(text, sizeof(text), "%s/%s/", entry->pmu, entry->terms);
		put_member(out, "Encoding", text);
	}
	ksym_buf_putc(out, '}');
}

static void put_metric(struct listing *listing, const struct ksym_metric *metric)
{
	struct ksym_buf *out = &listing->text;
	char formula[128], scale[64];

	if (metric->other_event)
		snprintf(formula, sizeof(formula), "max(%s, %s) / %s", metric->event,
			 metric->other_event, metric->divisor);
	else
		snprintf(formula, sizeof(formula), "%s / %s", metric->event, metric->divisor);
	if (!listing->args->json) {
		put_text(listing, METRICS,
			 &(struct ksym_catalog_entry){ .name = metric->name,
						       .terms = formula,
						       .description = metric->description });
		return;
	}
	snprintf(scale, sizeof(scale), "%g%s", metric->factor, metric->unit ?: "");
	begin_object(out);
	put_member(out, "MetricGroup", ksym_metric_group(metric));
	put_member(out, "MetricName", metric->name);
	put_member(out, "MetricExpr", formula);
	put_member(out, "ScaleUnit", scale);
	put_member(out, "BriefDescription", metric->description);
	ksym_buf_putc(out, '}');
}

static void put_metrics(struct listing *listing)
{
	const struct list_args *args = listing->args;
	const struct ksym_metric *metric;

	/* JSON has no object for a group: its metrics name it. */
	for (metric = ksym_metrics; metric->name; metric++) {
		if (wants(args, METRICS, metric->name, NULL, NULL) ||
		    (args->json &&
		     wants(args, METRIC_GROUPS, ksym_metric_group(metric), NULL, NULL)))
			put_metric(listing, metric);
	}
	for (metric = ksym_metrics; metric->name && !args->json; metric++) {
		struct ksym_catalog_entry group = { .name = ksym_metric_group(metric) };

		if ((metric == ksym_metrics || metric[-1].detail != metric->detail) &&
		    wants(args, METRIC_GROUPS, group.name, NULL, NULL))
			put_text(listing, METRIC_GROUPS, &group);
	}
}

static void put_catalog(struct listing *listing, const struct ksym_catalog *catalog)
{
	const struct list_args *args = listing->args;
	struct ksym_buf *out = &listing->text;

	ksym_vec_for_each(entry, &catalog->entries) {
		if (wants(args, (int)entry->kind, entry->name, entry->alias, entry->pmu))
			put_event(listing, entry);
	}
	put_metrics(listing);

	if (args->json) {
		ksym_buf_puts(out, out->len ? "\n]\n" : "[]\n");
	} else if (args->raw_dump) {
		ksym_buf_putc(out, '\n');
	} else if (!args->words.count && !args->pmu) {
		ksym_buf_putc(out, '\n');
		put_row(out, "rNNN", NULL, "Raw hardware event descriptor");
		put_row(out, "pmu/term=value,.../modifiers", NULL, "Raw hardware event descriptor");
		put_row(out, "mem:address[/length][:rwx]", NULL, "Hardware breakpoint");
	}
}

static struct ksym_error *list(const struct list_args *args, struct ksym_log *log,
			       struct listing *listing)
{
	KSYM_AUTO(ksym_catalog_free) struct ksym_catalog catalog = { 0 };
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };

	for (enum ksym_event_kind kind = 0; kind < KSYM_EVENT_KINDS; kind++) {
		if (wants_kind(&args->words, (int)kind))
			KSYM_TRY(ksym_catalog_add(&catalog, &ksym_this_system, kind, log));
	}
	put_catalog(listing, &catalog);
	if (!args->output) {
		pager_start();
		return stdout_drain(&listing->text);
	}
	KSYM_TRY(ksym_outfile_open(&file, args->output, 0666));
	KSYM_TRY(ksym_outfile_drain(&file, &listing->text));
	return ksym_outfile_commit(&file);
}

static int run_list(struct words *words)
{
	KSYM_AUTO(ksym_log_free) struct ksym_log log = KSYM_LOG_INIT;
	struct list_args args = { 0 };
	struct listing listing = { &args, .last_kind = -1 };
	struct ksym_log_entry entry;
	struct ksym_error *err;

	command_parse(&cmd_list, &args, words);
	if (args.json && args.raw_dump)
		return fail_usage(&cmd_list, ksym_error_new("give -j or --raw-dump, not both"));
	args.words = *words;
	err = list(&args, &log, &listing);
	ksym_buf_free(&listing.text);
	pager_stop();
	for (size_t i = 0; ksym_log_get(&log, i, &entry); i++)
		say("%s", entry.text);
	return fail(err);
}

const struct command cmd_list = {
	.name = "list",
	.summary = "list the events that this machine offers",
	.usage = "[FLAGS] [hw|sw|tool|cache|pmu|pfm|tracepoint|metric|metricgroup|PATTERN]...",
	.description =
		"Lists the events that -e takes on this machine: the generic ones that its kernel accepts,\n"
		"those that its PMUs describe in sysfs, the vendor's that libpfm4 knows, and its\n"
		"tracepoints. Tool events and metrics are for 'ksym stat'. A PATTERN is a part of a name,\n"
		"or a shell pattern for all of it.\n"
		"\n"
		"    ksym list hw cache\n"
		"    ksym list 'sched:*'",
	.options = list_options,
	.run = run_list,
};
