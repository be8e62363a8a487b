// SPDX-License-Identifier: MIT
#include "cli/resolve/query.h"

#include "api/result.h"
#include "space/lines.h"

/* One query, while its replies are made. */
struct query_state {
	struct replies *replies;
	const char *text;
	size_t first_reply;
	bool out_of_memory;
};

static bool add_match(struct query_state *query_state, const struct ksym_result *result,
		      bool has_address)
{
	struct reply reply = { query_state->text, .has_address = has_address, .result = *result };

	query_state->out_of_memory |= !ksym_vec_push(&query_state->replies->list, reply);
	return !query_state->out_of_memory;
}

static struct ksym_error *add_fault(struct query_state *query_state, enum query_fault fault,
				    const char *why)
{
	struct reply reply = { query_state->text, .fault = fault };

	reply.why = ksym_arena_strdup(&query_state->replies->texts, why);
	KSYM_TRY_ALLOC(reply.why && ksym_vec_push(&query_state->replies->list, reply));
	return NULL;
}

static struct ksym_error *find_vacated(struct replies *replies)
{
	size_t count;
	const struct ksym_kernel_region *regions =
		ksym_kernel_regions(replies->subject->resolver.kernel, &count);

	for (size_t i = 0; i < count; i++) {
		const struct ksym_region *region = &regions[i].region;
		uint64_t *last = replies->vacated.len ? ksym_vec_last(&replies->vacated) : NULL;

		if (regions[i].unload_time == KSYM_TIME_END)
			continue;
		if (last && region->start <= *last)
			*last = KSYM_MAX(*last, region->end);
		else
			KSYM_TRY_ALLOC(ksym_vec_push(&replies->vacated, region->start) &&
				       ksym_vec_push(&replies->vacated, region->end));
	}
	replies->vacated_known = true;
	return NULL;
}

/* Without --time the end counts, which may not be the moment that the user has in mind. */
static struct ksym_error *warn_if_vacated(struct replies *replies, uint64_t address)
{
	const struct subject *subject = replies->subject;

	if (!subject->session.replay || subject->time != KSYM_TIME_END)
		return NULL;
	if (!replies->vacated_known)
		KSYM_TRY(find_vacated(replies));
	if (ksym_upper_bound_u64(replies->vacated.at, replies->vacated.len, address) % 2)
		ksym_warn(subject->session.symbols.symbol_opts.log,
			  "an address held other code earlier in the recording; answers are for "
			  "its end, unless --time says otherwise");
	return NULL;
}

static struct ksym_error *ask_address(struct query_state *query_state, uint64_t address)
{
	struct subject *subject = query_state->replies->subject;
	struct ksym_result result;

	KSYM_TRY(ksym_resolve(&subject->resolver, address, &result, sizeof(result)));
	add_match(query_state, &result, true);
	return warn_if_vacated(query_state->replies, address);
}

static bool add_named(void *context, const struct ksym_result *result)
{
	return add_match(context, result, result->address != 0);
}

static struct ksym_error *ask_name(struct query_state *query_state,
				   const struct ksym_symref *reference)
{
	struct replies *replies = query_state->replies;
	uint64_t address;

	KSYM_TRY(ksym_resolve_name(&replies->subject->resolver,
				   *reference->module ? reference->module : NULL, reference->name,
				   add_named, query_state));
	if (replies->list.len > query_state->first_reply)
		return NULL;

	/* A short word such as "f00" is an address only if it is no name. */
	if (!*reference->module && strpbrk(reference->name, "0123456789") &&
	    ksym_text_hex(
		    &(struct ksym_text_line){ reference->name, strchr(reference->name, '\0') },
		    &address))
		return ask_address(query_state, address);
	return add_fault(query_state, QUERY_NO_SUCH_SYMBOL, "no symbol at hand has that name");
}

static struct ksym_error *ask_reference(struct query_state *query_state,
					const struct ksym_symref *reference)
{
	static const enum query_fault faults[] = {
		[KSYM_SYMREF_UNKNOWN] = QUERY_NO_SUCH_SYMBOL,
		[KSYM_SYMREF_OTHER_BUILD] = QUERY_OTHER_BUILD,
		[KSYM_SYMREF_PAST_END] = QUERY_PAST_END,
	};
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	struct replies *replies = query_state->replies;
	const struct subject *subject = replies->subject;

	if (!replies->finder)
		replies->finder =
			ksym_symref_finder_new(subject->resolver.kernel, subject->time,
					       subject->session.symbols.symbol_opts.trust_symbols);
	KSYM_TRY_ALLOC(replies->finder);
	KSYM_TRY(ksym_symref_find(replies->finder, reference, &found));
	if (found.fault)
		return add_fault(query_state, faults[found.fault], found.why);

	ksym_vec_for_each(match, &found.matches) {
		/* An offset that equals the size is a return address: the call lies before it. */
		bool is_return = reference->offset && reference->offset == reference->size;
		struct ksym_location location = match->location;
		struct ksym_answer answer;
		struct ksym_result result;

		location.offset -= is_return;
		KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
		answer.offset += is_return;
		result = ksym_result_make(match->address, location, &answer);
		add_match(query_state, &result, match->has_address);
	}
	return NULL;
}

/* A number that is unlikely to be a name; also as "[<...>]" or before a colon, as in logs. */
static bool parse_address(struct ksym_text_line word, uint64_t *address)
{
	while (word.start < word.end && strchr("[<(", *word.start))
		word.start++;
	while (word.start < word.end && strchr("]>):", word.end[-1]))
		word.end--;

	return ksym_text_hex(&word, address) &&
	       (*word.start <= '9' || ksym_text_length(&word) >= 8);
}

/* "[MODULE:]NAME[+OFFSET[/SIZE]][ [MODULE]]". Returns the bytes that it took, or 0. */
static size_t parse_reference(struct ksym_text_line line, struct ksym_text_line word,
			      struct ksym_symref *reference)
{
	const char *colon = memchr(word.start, ':', ksym_text_length(&word));
	size_t prefix = colon && colon + 1 < word.end ? (size_t)(colon + 1 - word.start) : 0;
	size_t taken =
		ksym_symref_parse(line.start + prefix, ksym_text_length(&line) - prefix, reference);

	if (!taken || prefix + taken < ksym_text_length(&word) ||
	    prefix > sizeof(reference->module) || (prefix && *reference->module))
		return 0;
	if (prefix) {
		memcpy(reference->module, word.start, prefix - 1);
		reference->module[prefix - 1] = '\0';
	}
	return prefix + taken;
}

/* In bytes, or 0. The quotes are those of a spreadsheet's cells. */
static size_t separator_size(const char *at, const char *end)
{
	return *at && strchr("\n\r,;\"", *at) ? 1 : ksym_text_blank_size(at, end);
}

/* Takes the first query off a line that starts with one. */
static struct ksym_error *ask_first(struct query_state *query_state, struct ksym_text_line *line)
{
	struct ksym_text_line word = { line->start, line->start };
	struct ksym_symref reference;
	size_t reference_len = 0;
	uint64_t address;
	bool is_address;

	while (word.end < line->end && !separator_size(word.end, line->end))
		word.end++;
	is_address = parse_address(word, &address);
	if (!is_address)
		reference_len = parse_reference(*line, word, &reference);

	line->start = reference_len ? word.start + reference_len : word.end;
	query_state->text = ksym_arena_strndup(&query_state->replies->texts, word.start,
					       (size_t)(line->start - word.start));
	KSYM_TRY_ALLOC(query_state->text);

	if (is_address)
		return ask_address(query_state, address);
	if (!reference_len)
		return add_fault(query_state, QUERY_MALFORMED,
				 "neither a 64-bit address nor NAME[+OFFSET[/SIZE]]");
	return reference.has_offset ? ask_reference(query_state, &reference)
				    : ask_name(query_state, &reference);
}

struct ksym_error *replies_ask(struct replies *replies, struct ksym_text_line line)
{
	while (line.start < line.end && *line.start != '#') {
		struct query_state query_state = { replies, .first_reply = replies->list.len };
		/* An oops puts a question mark before a frame that it is unsure of. */
		size_t skipped = *line.start == '?' ? 1 : separator_size(line.start, line.end);
		size_t count;

		line.start += skipped;
		if (skipped)
			continue;
		KSYM_TRY(ask_first(&query_state, &line));
		KSYM_TRY_ALLOC(!query_state.out_of_memory);

		count = replies->list.len - query_state.first_reply;
		for (size_t i = 0; i < count; i++) {
			struct reply *reply = &replies->list.at[query_state.first_reply + i];

			reply->match = reply->fault ? 0 : (uint32_t)i + 1;
			reply->matches = reply->fault ? 0 : (uint32_t)count;
		}
	}
	return NULL;
}

struct ksym_error *replies_ask_words(struct replies *replies, const struct words *words)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };
	const char *text;

	for (int i = 0; i < words->count; i++)
		ksym_buf_printf(&line, "%s ", words->at[i]);
	text = ksym_buf_string(&line);
	KSYM_TRY_ALLOC(!line.failed);
	return replies_ask(replies, ksym_text_of(text));
}

struct ksym_error *replies_add_lines(struct replies *replies)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_location) locations = { 0 };
	KSYM_AUTO(ksym_freep) const struct ksym_lines **lines = NULL;
	size_t next = 0;

	ksym_vec_for_each(reply, &replies->list) {
		if (reply->result.private_image)
			KSYM_TRY_ALLOC(
				ksym_vec_push(&locations, ksym_result_location(&reply->result)));
	}
	if (!locations.len)
		return NULL;

	lines = calloc(locations.len, sizeof(const struct ksym_lines *));
	KSYM_TRY_ALLOC(lines);
	KSYM_TRY(ksym_locations_lines(locations.at, locations.len,
				      replies->subject->session.symbols.jobs, lines));
	ksym_vec_for_each(reply, &replies->list) {
		if (reply->result.private_image)
			reply->lines = lines[next++];
	}
	return NULL;
}

void replies_clear(struct replies *replies)
{
	replies->list.len = 0;
	ksym_arena_free(&replies->texts);
}

void replies_free(struct replies *replies)
{
	ksym_vec_free(&replies->list);
	ksym_arena_free(&replies->texts);
	ksym_vec_free(&replies->vacated);
	ksym_symref_finder_freep(&replies->finder);
}
