// SPDX-License-Identifier: MIT
#include "cli/perf_flags.h"

/* A command's own table comes first. A flag with advice belongs there, as OPT_REFUSED. */
static const struct perf_flags {
	const char *command, *letters, *names;
} lacking[] = {
	{ "", "", "debug-file" },
	{ "annotate", "",
	  "addr2line code-with-type demangle-kernel insn-stat skip-empty stdio-color type-stat" },
	{ "data", "fiv", "all force input time to-ctf to-json tod verbose" },
	{ "lock", "D", "dump-raw-trace output" },
	{ "mem", "DUx", "dump-raw-samples field-separator hide-unresolved" },
	{ "mem record", "fx", "dump-raw-samples field-separator force hide-unresolved input" },
	{ "report", "",
	  "addr2line addr2line-style asm-raw disable-order percent-type prefix prefix-strip "
	  "pretty samples show-on-off-events" },
	{ "sched", "D", "dump-raw-trace" },
	{ "script", "",
	  "addr-range addr2line call-ret-trace debug-mode demangle-kernel "
	  "dump-unsorted-raw-trace graph-function list-dlfilters max-blocks merge-callchains "
	  "show-bpf-events show-namespace-events show-on-off-events show-round-events "
	  "show-text-poke-events stop-bt switch-off switch-on xed" },
	{ "stat", "g", "group" },
	{ "top", "", "addr2line branch-history filter" },
	{ "trace", "",
	  "force-btf libtraceevent_print map-dump print-sample proc-map-timeout "
	  "show-on-off-events switch-off switch-on tool_stats" },
};

/* Commands such as "sched record" and "mem report" pass their flags on. */
static bool applies(const struct perf_flags *flags, const char *command)
{
	if (ksym_streq(flags->command, "record") && ksym_ends_with(command, " record"))
		return true;
	return ksym_streq(flags->command, command) ||
	       (ksym_streq(flags->command, "report") && ksym_streq(command, "mem report"));
}

bool perf_has_letter(const char *command, char letter)
{
	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		if (applies(&lacking[i], command) && strchr(lacking[i].letters, letter))
			return true;
	}
	return false;
}

static bool is_listed(const char *names, const char *word, size_t len, bool may_abbreviate)
{
	for (size_t name_len; *names; names += name_len + (names[name_len] == ' ')) {
		name_len = strcspn(names, " ");
		if ((len == name_len || (may_abbreviate && len && len < name_len)) &&
		    strncmp(names, word, len) == 0)
			return true;
	}
	return false;
}

bool perf_has_name(const char *command, const char *word, size_t len, bool may_abbreviate)
{
	size_t skipped = len > strlen("no-") && ksym_starts_with(word, "no-") ? strlen("no-") : 0;

	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		if (applies(&lacking[i], command) &&
		    (is_listed(lacking[i].names, word, len, may_abbreviate) ||
		     is_listed(lacking[i].names, word + skipped, len - skipped, may_abbreviate)))
			return true;
	}
	return false;
}

struct ksym_error *perf_refuse_subcommand(const char *command, const char *name)
{
	static const struct {
		const char *command, *names;
	} subcommands[] = {
		{ "lock", "info script" },
		{ "sched", "replay" },
		{ "script", "record report" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (ksym_streq(subcommands[i].command, command) &&
		    is_listed(subcommands[i].names, name, strlen(name), false))
			return ksym_error_new(
				"ksym does not support perf's '%s %s'%s", command, name,
				ksym_streq(name, "script") ? "; use 'ksym script'" : "");
	}
	return NULL;
}
