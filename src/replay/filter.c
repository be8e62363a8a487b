// SPDX-License-Identifier: MIT
#include "replay/filter.h"

#include "base/file.h"
#include "base/line_reader.h"
#include "base/text.h"
#include "replay/labels.h"

#define FILE_PREFIX "file://"

/* Whether each function so far has a wanted label, since making a label is slow. */
struct ksym_label_matches {
	pthread_mutex_t lock;
	struct ksym_map answers; /* 1 for no and 2 for yes, by a hash of the image and start */
};

static bool parse_seconds(const char **text, uint64_t *nanoseconds)
{
	struct ksym_text_line word = { *text, *text + strspn(*text, "0123456789.") };

	*text = word.end;
	return word.start < word.end && ksym_text_seconds(&word, nanoseconds);
}

static bool skip(const char **text, char wanted)
{
	return **text == wanted && ++*text;
}

/* "start,stop", either of which may be left out. */
static bool parse_time_range(const char **text, struct ksym_interval *range)
{
	*range = (struct ksym_interval){ 0, UINT64_MAX };
	if (**text != ',' && !parse_seconds(text, &range->first))
		return false;
	if (skip(text, ',') && **text && **text != ' ' && !parse_seconds(text, &range->last))
		return false;
	return range->first <= range->last && (!**text || skip(text, ' '));
}

static bool parse_percent(const char **text, double *share)
{
	uint64_t billionths;

	if (!parse_seconds(text, &billionths))
		return false;
	*share = (double)billionths / 1e11;
	return skip(text, '%');
}

/* "10%/2" is the second tenth, "10%" the first, and "10%-20%" the second again. */
static bool parse_share(const char **text, struct ksym_interval span, struct ksym_interval *range)
{
	double length = (double)(span.last - span.first), from = 0, to;
	uint64_t slice;

	if (!parse_percent(text, &to))
		return false;
	if (skip(text, '-')) {
		from = to;
		if (!parse_percent(text, &to))
			return false;
	} else if (skip(text, '/')) {
		if (!ksym_take_decimal(text, &slice) || !slice)
			return false;
		from = to * (double)(slice - 1);
		to *= (double)slice;
	}
	if (from >= to || to > 1 + 1e-9)
		return false;
	/* Half-open but for the last, so that slices share no sample. */
	range->first = span.first + (uint64_t)(from * length);
	range->last = to >= 1 - 1e-9 ? span.last : span.first + (uint64_t)(to * length) - 1;
	return !**text || skip(text, ',');
}

static struct ksym_error *parse_times(struct ksym_matcher *matcher, const char *text,
				      struct ksym_interval span)
{
	matcher->needs_span = text && strchr(text, '%');
	for (const char *at = text; at && *at;) {
		struct ksym_interval range;

		if (matcher->needs_span ? !parse_share(&at, span, &range)
					: !parse_time_range(&at, &range))
			return ksym_error_new(
				"--time: '%s' is not like 12.5,13.25 (seconds), 10%%/2 or 0%%-10%%",
				text);
		KSYM_TRY_ALLOC(ksym_vec_push(&matcher->times, range));
	}
	return NULL;
}

static struct ksym_error *parse_numbers(struct ksym_intervals *ranges, const char *flag,
					const char *text)
{
	struct ksym_error *err = text && *text ? ksym_intervals_parse(ranges, text) : NULL;

	return err ? ksym_error_wrap(err, "%s", flag) : NULL;
}

static struct ksym_error *add_lines(void *names, struct ksym_text *lines)
{
	struct ksym_text_line line;

	while (ksym_text_next_line(lines, &line))
		KSYM_TRY_ALLOC(ksym_strings_intern(names, line.start, ksym_text_length(&line)));
	return NULL;
}

static struct ksym_error *add_file(struct ksym_strings *names, const char *path)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(ksym_file_open(path, KSYM_FILE_ANY_KIND, &fd, NULL));
	/* An empty file selects nothing, where an empty set would select everything. */
	KSYM_TRY_ALLOC(ksym_strings_intern(names, "\n", 1));
	return ksym_read_lines(&(struct ksym_line_reader){ fd, path }, add_lines, names);
}

/* In a C++ name, a comma in parentheses or before a blank separates parameters. */
static size_t name_length(const char *text, bool is_symbol)
{
	size_t len = 0;

	for (int depth = 0; text[len]; len++) {
		depth += (text[len] == '(') - (text[len] == ')');
		if (text[len] == ',' && !(is_symbol && (depth > 0 || text[len + 1] == ' ')))
			break;
	}
	return len;
}

static struct ksym_error *parse_names(struct ksym_strings *names, const char *text, bool is_symbol)
{
	/* The whole text counts too, since a thread's or file's name may hold commas. */
	if (text && *text)
		KSYM_TRY_ALLOC(ksym_strings_intern(names, text, strlen(text)));
	for (const char *at = text; at && *at; at += *at == ',') {
		const char *name = ksym_strings_intern(names, at, name_length(at, is_symbol));

		KSYM_TRY_ALLOC(name);
		if (ksym_starts_with(name, FILE_PREFIX))
			KSYM_TRY(add_file(names, name + strlen(FILE_PREFIX)));
		at += strlen(name);
	}
	return NULL;
}

struct ksym_error *ksym_matcher_init(struct ksym_matcher *matcher, const struct ksym_filter *filter,
				     struct ksym_interval span)
{
	const char *symbol;

	*matcher =
		(struct ksym_matcher){ .no_host = filter->no_host, .no_guest = filter->no_guest };
	KSYM_TRY(parse_times(matcher, filter->time, span));
	if (filter->is_relative && !matcher->needs_span) {
		matcher->needs_span = matcher->times.len;
		ksym_vec_for_each(range, &matcher->times) {
			range->first = ksym_add_saturated(range->first, span.first);
			range->last = ksym_add_saturated(range->last, span.first);
		}
	}
	KSYM_TRY(parse_numbers(&matcher->cpus, "--cpu", filter->cpus));
	KSYM_TRY(parse_numbers(&matcher->pids, "--pid", filter->pids));
	KSYM_TRY(parse_numbers(&matcher->tids, "--tid", filter->tids));
	KSYM_TRY(parse_names(&matcher->comms, filter->comms, false));
	KSYM_TRY(parse_names(&matcher->dsos, filter->dsos, false));
	KSYM_TRY(parse_names(&matcher->symbols, filter->symbols, true));
	ksym_map_for_each(symbol, &matcher->symbols.index) {
		if (matcher->labels || !strchr(symbol, '('))
			continue;
		KSYM_TRY_ALLOC(matcher->labels = calloc(1, sizeof(*matcher->labels)));
		pthread_mutex_init(&matcher->labels->lock, NULL);
	}
	return NULL;
}

void ksym_matcher_free(struct ksym_matcher *matcher)
{
	ksym_vec_free(&matcher->times);
	ksym_vec_free(&matcher->cpus);
	ksym_vec_free(&matcher->pids);
	ksym_vec_free(&matcher->tids);
	ksym_strings_free(&matcher->comms);
	ksym_strings_free(&matcher->dsos);
	ksym_strings_free(&matcher->symbols);
	if (matcher->labels)
		ksym_map_free(&matcher->labels->answers);
	free(matcher->labels);
}

struct ksym_error *ksym_filter_check(const struct ksym_filter *filter)
{
	KSYM_AUTO(ksym_matcher_free) struct ksym_matcher matcher;
	/* Any text is a list of names, and a list in a pipe can be read only once. */
	struct ksym_filter numbers = *filter;

	numbers.comms = numbers.dsos = numbers.symbols = NULL;
	return ksym_matcher_init(&matcher, &numbers, (struct ksym_interval){ 0 });
}

/* The caller holds the lock. */
static struct ksym_error *match_labels(const struct ksym_matcher *matcher,
				       const struct ksym_frame *frame, bool *out)
{
	uint64_t key =
		ksym_hash_mix((uintptr_t)frame->location.image, ksym_frame_function_start(frame));
	uintptr_t known = (uintptr_t)ksym_map_get(&matcher->labels->answers, key);
	const char *symbol;

	*out = known == 2;
	if (known)
		return NULL;
	ksym_map_for_each(symbol, &matcher->symbols.index) {
		if (!*out)
			KSYM_TRY(ksym_frame_has_label(frame, symbol, out));
	}
	KSYM_TRY_ALLOC(ksym_map_put(&matcher->labels->answers, key, (void *)(uintptr_t)(1 + *out)));
	return NULL;
}

struct ksym_error *ksym_matcher_wants_code(const struct ksym_matcher *matcher,
					   const struct ksym_frame *frame, bool *out)
{
	const struct ksym_image *image = frame->location.image;
	struct ksym_error *err;

	*out = !matcher->dsos.index.count || ksym_strings_hold(&matcher->dsos, image->dso) ||
	       ksym_strings_hold(&matcher->dsos, image->path);
	if (!*out || !matcher->symbols.index.count)
		return NULL;
	*out = frame->name && (ksym_strings_hold(&matcher->symbols, frame->name) ||
			       ksym_strings_hold(&matcher->symbols, frame->answer.symbol));
	if (*out || !frame->name || !matcher->labels)
		return NULL;

	pthread_mutex_lock(&matcher->labels->lock);
	err = match_labels(matcher, frame, out);
	pthread_mutex_unlock(&matcher->labels->lock);
	return err;
}
