// SPDX-License-Identifier: MIT
/* Parses what follows an event's name: /term=value,.../ and :modifiers. */
#include <ctype.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "event/internal.h"
#include "event/vendor.h"
#include "perfdata/event_name.h"

/* A sample's size has 16 bits. */
enum {
	MAX_STACK_SIZE = 65528
};

static struct ksym_error *parse_value(const char *text, uint64_t most, uint64_t *out)
{
	bool hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
	char *end;

	errno = 0;
	*out = strtoull(text, &end, hex ? 16 : 10);
	if (!isdigit((unsigned char)text[0]) || *end)
		return ksym_error_new("'%s' is not a number", text);
	if (errno || *out > most)
		return ksym_error_new("%s is above the limit of %" PRIu64, text, most);
	return NULL;
}

char *ksym_next_token(char **text, const char *separators)
{
	char *start = *text, *end = start;
	bool quoted = false;

	if (!start)
		return NULL;
	for (; *end && (quoted || !strchr(separators, *end)); end++)
		quoted ^= *end == '\'';
	*text = *end ? end + 1 : NULL;

	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return start + strspn(start, " \t\n");
}

static struct ksym_error *parse_stack_size(const char *text, struct ksym_call_graph *out)
{
	uint64_t size;

	KSYM_TRY(parse_value(text, MAX_STACK_SIZE, &size));
	out->stack_size = (uint32_t)ksym_align_up(size, 8);
	return size ? NULL : ksym_error_new("the stack's size must not be 0");
}

static struct ksym_error *parse_max_stack(const char *text, struct ksym_call_graph *out)
{
	uint64_t frames;

	KSYM_TRY(parse_value(text, UINT16_MAX, &frames));
	out->max_stack = (uint16_t)frames;
	return NULL;
}

/* FRAMES and "defer", in either order. */
static struct ksym_error *parse_fp_options(const char *text, struct ksym_call_graph *out)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(text);
	char *rest = copy, *word;

	KSYM_TRY_ALLOC(copy);
	while ((word = ksym_next_token(&rest, ","))) {
		if (ksym_streq(word, "defer"))
			out->defers = true;
		else
			KSYM_TRY(parse_max_stack(word, out));
	}
	return NULL;
}

struct ksym_error *ksym_call_graph_parse(const char *text, struct ksym_call_graph *out)
{
	static const char *const modes[] = {
		[KSYM_CALL_GRAPH_NONE] = "no",
		[KSYM_CALL_GRAPH_FP] = "fp",
		[KSYM_CALL_GRAPH_DWARF] = "dwarf",
		[KSYM_CALL_GRAPH_LBR] = "lbr",
	};
	size_t len = strcspn(text, ",");

	for (size_t mode = KSYM_CALL_GRAPH_NONE; mode < ARRAY_SIZE(modes); mode++) {
		if (strlen(modes[mode]) != len || strncmp(text, modes[mode], len) != 0)
			continue;
		out->mode = (enum ksym_call_graph_mode)mode;
		if (!text[len])
			return NULL;
		if (mode == KSYM_CALL_GRAPH_FP)
			return parse_fp_options(text + len + 1, out);
		if (mode == KSYM_CALL_GRAPH_DWARF)
			return parse_stack_size(text + len + 1, out);
	}
	return ksym_error_new("'%s' is none of fp[,FRAMES][,defer], dwarf[,BYTES] and lbr", text);
}

struct ksym_error *ksym_branch_filter_parse(const char *text, uint64_t *out)
{
	/* In the order of the kernel's bits. */
	static const char *const names[] = {
		"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
		"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
		"no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
	};
	KSYM_AUTO(ksym_freep) char *copy = strdup(text);
	char *rest = copy, *name;

	KSYM_TRY_ALLOC(copy);
	*out = 0;
	while ((name = ksym_next_token(&rest, ","))) {
		size_t bit = 0;

		while (bit < ARRAY_SIZE(names) && strcasecmp(name, names[bit]) != 0)
			bit++;
		if (bit == ARRAY_SIZE(names))
			return ksym_error_new("unknown kind of branch '%s'", name);
		*out |= UINT64_C(1) << bit;
	}
	if (!(*out & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*out |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

bool ksym_raw_event_parse(const char *text, uint64_t *config)
{
	const char *digits;
	size_t len;

	if (text[0] != 'r')
		return false;
	digits = text + (ksym_starts_with(text, "r0x") ? 3 : 1);
	len = strspn(digits, "0123456789abcdefABCDEF");
	if (!len || len > 16 || digits[len])
		return false;
	*config = strtoull(digits, NULL, 16);
	return true;
}

static bool is_symbol(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdefABCDEF");

	/* A long run of hexadecimal digits is an address that lacks its "0x". */
	return (isalpha((unsigned char)*text) || *text == '_') &&
	       (digits < 8 || !strchr("/:", text[digits]));
}

/* After "MODULE:" comes a name, and after "SYMBOL:" the letters of an access or of modifiers. */
static bool starts_with_module(const char *text)
{
	const char *next = text + strcspn(text, ":/");

	return is_symbol(text) && *next++ == ':' &&
	       !strchr(":", next[strspn(next, "rwxukhIGHpPSDWe")]);
}

struct ksym_error *ksym_breakpoint_parse(char **text, struct ksym_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	char *place = *text, *length;
	uint64_t address = 0, size = 0;

	if (starts_with_module(place))
		*text = strchr(place, ':') + 1;
	length = strsep(text, ":");
	strsep(&length, "/");
	if (is_symbol(place))
		event->symbol = place;
	else
		KSYM_TRY(parse_value(place, UINT64_MAX, &address));
	if (length)
		KSYM_TRY(parse_value(length, 8, &size));

	attr->bp_type = HW_BREAKPOINT_RW;
	if (*text && strspn(*text, "rwx")) {
		const char *access = strsep(text, ":");

		if (access[strspn(access, "rwx")])
			return ksym_error_new("'%s' is not made of r, w and x", access);
		attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
				(strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
				(strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	}
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = address;
	attr->bp_len = size
			       ?: attr->bp_type == HW_BREAKPOINT_X ? sizeof(long)
			  : event->symbol			   ? 0
								   : 4;
	return NULL;
}

static char *unquote(char *text)
{
	size_t len = strlen(text);

	if (len < 2 || text[0] != '\'' || text[len - 1] != '\'')
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

/* The terms that every event has. Sets `*known` if `key` is one. */
static struct ksym_error *apply_common_term(struct ksym_event *event, const char *key,
					    const char *value, bool *known)
{
	struct ksym_event_terms *terms = &event->terms;
	uint64_t number;

	*known = true;
	if (ksym_streq(key, "period") || ksym_streq(key, "freq")) {
		terms->period = terms->frequency = 0;
		return parse_value(value, INT64_MAX,
				   key[0] == 'p' ? &terms->period : &terms->frequency);
	}
	if (ksym_streq(key, "inherit") || ksym_streq(key, "no-inherit")) {
		KSYM_TRY(parse_value(value, 1, &number));
		terms->inherit = (key[0] == 'i') == number;
		terms->no_inherit = !terms->inherit;
		return NULL;
	}
	if (ksym_streq(key, "overwrite") || ksym_streq(key, "no-overwrite")) {
		KSYM_TRY(parse_value(value, 1, &number));
		terms->overwrite = (key[0] == 'o') == number;
		terms->no_overwrite = !terms->overwrite;
		return NULL;
	}
	if (ksym_streq(key, "time")) {
		KSYM_TRY(parse_value(value, 1, &number));
		return number ? NULL : ksym_error_new("ksym always records the time");
	}
	if (ksym_starts_with(key, "aux-"))
		return ksym_error_new("the term '%s' is for AUX traces, which ksym does not record",
				      key);
	if (ksym_streq(key, "call-graph"))
		return ksym_call_graph_parse(value, &terms->call_graph);
	if (ksym_streq(key, "stack-size"))
		return parse_stack_size(value, &terms->call_graph);
	if (ksym_streq(key, "max-stack"))
		return parse_max_stack(value, &terms->call_graph);
	if (ksym_streq(key, "branch_type")) {
		terms->branches = 0;
		terms->no_branches = ksym_streq(value, "no");
		return terms->no_branches ? NULL
					  : ksym_branch_filter_parse(value, &terms->branches);
	}
	*known = false;
	return NULL;
}

static struct ksym_error *apply_term(struct ksym_event *event, const char *key, const char *value)
{
	__u64 *config = ksym_attr_config(&event->attr, key);
	uint64_t number;
	bool known;

	KSYM_TRY(apply_common_term(event, key, value, &known));
	if (known)
		return NULL;
	if (!config && !event->pmu)
		return ksym_error_new("unknown term '%s'", key);

	KSYM_TRY(parse_value(value, UINT64_MAX, &number));
	if (!config)
		return ksym_pmu_set_term(event->pmu, key, number, &event->attr);
	*config = number;
	return NULL;
}

static bool is_pmu_term(const char *key)
{
	struct ksym_event unused = { 0 };
	bool known;

	ksym_error_free(apply_common_term(&unused, key, "", &known));
	return !known && !ksym_streq(key, "name") && !ksym_attr_config(&unused.attr, key);
}

size_t ksym_count_pmu_terms(const char *terms)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(terms);
	char *rest = copy, *value;
	size_t count = 0;

	while (*terms && (value = ksym_next_token(&rest, ",")))
		count += is_pmu_term(ksym_next_token(&value, "="));
	return count;
}

static bool has_term(const char *terms, const char *key)
{
	for (const char *at = terms; (at = strstr(at, key)); at++) {
		if ((at == terms || at[-1] == ',' || at[-1] == ' ') && at[strlen(key)] == '=')
			return true;
	}
	return false;
}

/* An event in sysfs expands to terms. The user must give those whose value is "?". */
static struct ksym_error *apply_sysfs_terms(struct ksym_event *event, char *terms,
					    const char *typed)
{
	char *value;

	while ((value = ksym_next_token(&terms, ","))) {
		const char *key = ksym_next_token(&value, "=");
		bool is_parameter = value && ksym_streq(value, "?");

		if (is_parameter && !has_term(typed, key))
			return ksym_error_new("the term '%s' needs a value", key);
		if (!is_parameter && !has_term(typed, key))
			KSYM_TRY(apply_term(event, key, value ? value : "1"));
	}
	return NULL;
}

static bool find_own_encoding(const struct ksym_pmu *pmu, const struct ksym_generic_event *generic,
			      struct ksym_sysfs_value *terms)
{
	static const char *const arm_names[PERF_COUNT_HW_MAX] = {
		[PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
		[PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
		[PERF_COUNT_HW_CACHE_REFERENCES] = "l1d_cache",
		[PERF_COUNT_HW_CACHE_MISSES] = "l1d_cache_refill",
		[PERF_COUNT_HW_BRANCH_MISSES] = "br_mis_pred",
		[PERF_COUNT_HW_BUS_CYCLES] = "bus_cycles",
		[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stall_frontend",
		[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stall_backend",
	};
	const char *arm_name =
		generic->type == PERF_TYPE_HARDWARE ? arm_names[generic->config] : NULL;

	return ksym_pmu_find_event(pmu, generic->name, terms) ||
	       (arm_name && ksym_pmu_find_event(pmu, arm_name, terms));
}

bool ksym_event_use_own_encoding(struct ksym_event *event)
{
	struct ksym_event changed = *event;
	struct ksym_generic_event generic;
	struct ksym_sysfs_value terms;

	for (size_t cursor = 0; ksym_generic_event_next(&cursor, &generic);) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (generic.type != event->attr.type ||
		    generic.config != (event->attr.config & PERF_HW_EVENT_MASK) ||
		    !find_own_encoding(event->pmu, &generic, &terms))
			continue;
		changed.attr.type = event->pmu->type;
		changed.attr.config = 0;
		err = apply_sysfs_terms(&changed, terms.text, "");
		if (!err)
			*event = changed;
		return !err;
	}
	return false;
}

/*
 * A generic event's config has no room for the terms of a PMU's format, so with those it takes the
 * PMU's own encoding.
 */
static struct ksym_error *apply_generic(struct ksym_event *event,
					const struct ksym_generic_event *generic, const char *typed)
{
	struct ksym_sysfs_value terms;

	if (ksym_count_pmu_terms(typed) == 1) {
		event->attr.type = generic->type;
		event->attr.config = generic->config;
		return NULL;
	}
	if (find_own_encoding(event->pmu, generic, &terms))
		return apply_sysfs_terms(event, terms.text, typed);
	return ksym_error_coded(ENOENT,
				"%s does not list the encoding of '%s', so it cannot take that "
				"PMU's terms; give event= and umask= instead",
				event->pmu->name, generic->name);
}

/* libpfm4 is not loaded for a switch of the PMU's format, or one that every event has. */
static struct ksym_error *apply_vendor_name(struct ksym_event *event, const char *word, bool *known)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_vendor_codes codes = { 0 };
	const struct ksym_pmu *pmu = event->pmu;
	struct ksym_sysfs_value format;

	*known = false;
	if (!is_pmu_term(word) || ksym_sysfs_value_read(&format, "%s/format/%s", pmu->dir, word))
		return NULL;
	KSYM_TRY(ksym_vendor_event_find(word, &codes));
	ksym_vec_for_each(attr, &codes) {
		if (attr->type != pmu->type)
			continue;
		event->attr.config = attr->config;
		event->attr.config1 = attr->config1;
		event->attr.config2 = attr->config2;
		*known = true;
	}
	return NULL;
}

/* Sets `*known` if a term without a value is an event of the PMU, or a raw or generic one. */
static struct ksym_error *apply_word(struct ksym_event *event, const char *word, const char *typed,
				     bool *known)
{
	const struct ksym_pmu *pmu = event->pmu;
	struct ksym_generic_event generic;
	struct ksym_sysfs_value terms;
	uint64_t config;

	*known = true;
	if (pmu->is_core && ksym_generic_event_find(word, &generic) &&
	    generic.type != PERF_TYPE_SOFTWARE)
		return apply_generic(event, &generic, typed);
	if (ksym_pmu_find_event(pmu, word, &terms)) {
		event->sysfs_name = word;
		return apply_sysfs_terms(event, terms.text, typed);
	}
	if (ksym_raw_event_parse(word, &config)) {
		event->attr.config = config;
		return NULL;
	}
	return apply_vendor_name(event, word, known);
}

/* The event's name goes first, wherever it stands, since the other terms change its bits. */
static struct ksym_error *apply_event_name(struct ksym_event *event, const char *terms,
					   struct ksym_arena *arena, const char **name)
{
	char *rest = ksym_arena_strdup(arena, terms), *word;

	KSYM_TRY_ALLOC(rest);
	while ((word = ksym_next_token(&rest, ","))) {
		bool known = false;

		if (*word && !strchr(word, '='))
			KSYM_TRY(apply_word(event, word, terms, &known));
		if (known && *name)
			return ksym_error_new("'%s' and '%s' are both events", *name, word);
		if (known)
			*name = word;
	}
	return NULL;
}

struct ksym_error *ksym_event_apply_terms(struct ksym_event *event, const char *terms,
					  struct ksym_arena *arena)
{
	char *rest = ksym_arena_strdup(arena, terms), *value;
	const char *event_name = NULL;

	KSYM_TRY_ALLOC(rest);
	if (event->pmu)
		KSYM_TRY(apply_event_name(event, terms, arena, &event_name));
	while (*terms && (value = ksym_next_token(&rest, ","))) {
		const char *key = ksym_next_token(&value, "=");

		if (!*key || (value && !*value))
			return ksym_error_new("a term is incomplete");
		if (value && ksym_streq(key, "name"))
			event->name = unquote(value);
		else if (value || !event_name || !ksym_streq(key, event_name))
			KSYM_TRY(apply_term(event, key, value ? unquote(value) : "1"));
	}
	return NULL;
}

static const char modifier_letters[] = "ukhIGHpPSDWe";

bool ksym_are_modifiers(const char *text)
{
	return text[strspn(text, modifier_letters)] == '\0';
}

static void apply_levels(struct ksym_event *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;

	if (strpbrk(modifiers, "ukh") && !event->terms.names_levels) {
		event->terms.names_levels = true;
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	}
	if (strpbrk(modifiers, "GH") && !event->terms.names_machine) {
		event->terms.names_machine = true;
		attr->exclude_guest = attr->exclude_host = 1;
	}
	attr->exclude_user &= !strchr(modifiers, 'u');
	attr->exclude_kernel &= !strchr(modifiers, 'k');
	attr->exclude_hv &= !strchr(modifiers, 'h');
	attr->exclude_guest &= !strchr(modifiers, 'G');
	attr->exclude_host &= !strchr(modifiers, 'H');
}

struct ksym_error *ksym_event_apply_modifiers(struct ksym_event *event, const char *modifiers)
{
	unsigned int precision = event->attr.precise_ip;

	if (!ksym_are_modifiers(modifiers))
		return ksym_error_new("'%s' has a modifier other than those in '%s'", modifiers,
				      modifier_letters);
	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p';
	if (precision > 3)
		return ksym_error_new("the highest precision is :ppp");

	apply_levels(event, modifiers);
	event->attr.precise_ip = precision;
	event->attr.exclude_idle |= !!strchr(modifiers, 'I');
	event->attr.pinned |= !!strchr(modifiers, 'D');
	event->attr.exclusive |= !!strchr(modifiers, 'e');
	event->terms.most_precise |= !!strchr(modifiers, 'P');
	event->terms.leader_samples |= !!strchr(modifiers, 'S');
	event->terms.weak_group |= !!strchr(modifiers, 'W');
	return NULL;
}
