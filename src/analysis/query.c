// SPDX-License-Identifier: MIT
#include "analysis/query.h"

#include <ctype.h>

#include "api/result.h"
#include "space/data.h"
#include "space/lines.h"
#include "space/return_address.h"

/* The query that is being answered. */
struct query {
	struct ksym_replies *replies;
	const char *text;
	size_t first_reply;
	bool out_of_memory;
};

static bool add_match(struct query *query, const struct ksym_result *result, bool has_address)
{
	struct ksym_reply reply = { query->text, .has_address = has_address, .result = *result };

	query->out_of_memory |= !ksym_vec_push(&query->replies->list, reply);
	return !query->out_of_memory;
}

static bool add_data(struct query *query, const struct ksym_data_result *data, bool has_address)
{
	struct ksym_result result = { data->address, data->offset, data->size,
				      data->symbol,  data->owner,  data->section,
				      data->source,  data->reason, data->trust };

	if (!add_match(query, &result, has_address))
		return false;
	ksym_vec_last(&query->replies->list)->is_data = true;
	ksym_vec_last(&query->replies->list)->data = *data;
	return true;
}

static struct ksym_error *add_fault(struct query *query, enum ksym_symref_fault fault,
				    const char *why)
{
	struct ksym_reply reply = { query->text, .fault = fault };

	reply.why = ksym_arena_strdup(&query->replies->texts, why);
	KSYM_TRY_ALLOC(reply.why && ksym_vec_push(&query->replies->list, reply));
	return NULL;
}

static struct ksym_error *find_unloaded(struct ksym_replies *replies)
{
	size_t count;
	const struct ksym_kernel_region *regions =
		ksym_kernel_regions(replies->resolver->kernel, &count);

	for (size_t i = 0; i < count; i++) {
		const struct ksym_region *region = &regions[i].region;
		uint64_t *last = replies->unloaded.len ? ksym_vec_last(&replies->unloaded) : NULL;

		if (regions[i].unload_time == KSYM_TIME_END)
			continue;
		if (last && region->start <= *last)
			*last = KSYM_MAX(*last, region->end);
		else
			KSYM_TRY_ALLOC(ksym_vec_push(&replies->unloaded, region->start) &&
				       ksym_vec_push(&replies->unloaded, region->end));
	}
	replies->unloaded_known = true;
	return NULL;
}

/* Without --time, answers are for the end of the recording, which the user may not expect. */
static struct ksym_error *warn_if_unloaded(struct ksym_replies *replies, uint64_t address)
{
	const struct ksym_resolver *resolver = replies->resolver;

	if (!resolver->recording || resolver->time != KSYM_TIME_END)
		return NULL;
	if (!replies->unloaded_known)
		KSYM_TRY(find_unloaded(replies));
	if (ksym_upper_bound_u64(replies->unloaded.at, replies->unloaded.len, address) % 2)
		ksym_warn(resolver->symbol_opts->log,
			  "an address held other code earlier in the recording; answers are for "
			  "its end, unless --time says otherwise");
	return NULL;
}

/* Adds the answer of a lookup of code, or if that has no name, what is known of data there. */
static struct ksym_error *add_code_or_data(struct query *query, const struct ksym_result *code)
{
	const struct ksym_resolver *resolver = query->replies->resolver;
	struct ksym_data_result data = { 0 };

	if (!code->symbol && !resolver->file)
		KSYM_TRY(ksym_resolve_data(resolver, code->address, &data, sizeof(data)));
	if (!resolver->kernel && !data.symbol &&
	    (code->reason != KSYM_REASON_UNMAPPED || data.memory < KSYM_MEMORY_STACK))
		data.memory = KSYM_MEMORY_UNKNOWN;
	/* Where neither has a name, the lookup of code knows more about code and the module area.
	 */
	if (data.memory && data.memory != KSYM_MEMORY_MODULE_AREA &&
	    data.memory != KSYM_MEMORY_CODE &&
	    (data.owner || data.memory == KSYM_MEMORY_PER_CPU || !code->owner))
		add_data(query, &data, true);
	else
		add_match(query, code, true);
	return NULL;
}

static struct ksym_error *ask_address(struct query *query, uint64_t address)
{
	struct ksym_result result;

	KSYM_TRY(ksym_resolve(query->replies->resolver, address, &result, sizeof(result)));
	KSYM_TRY(add_code_or_data(query, &result));
	return warn_if_unloaded(query->replies, address);
}

static bool add_named(void *context, const struct ksym_result *result)
{
	return add_match(context, result, result->address != 0);
}

static bool add_named_data(void *context, const struct ksym_data_result *data)
{
	return add_data(context, data, data->memory != KSYM_MEMORY_PER_CPU || data->cpu >= 0);
}

/* Whether a variable replaces a reply that only gave its symbol. It takes over a missing size. */
static bool hand_over(const struct ksym_reply *reply, struct ksym_reply *from,
		      struct ksym_reply *end)
{
	for (; !reply->is_data && !reply->result.private_image && from < end; from++) {
		if (!from->is_data || !ksym_streq(from->data.symbol, reply->result.symbol) ||
		    !ksym_streq(from->data.owner, reply->result.owner))
			continue;
		if (from->data.memory == KSYM_MEMORY_PER_CPU)
			return true;
		if (from->data.address == reply->result.address) {
			from->result.size = from->result.size ?: reply->result.size;
			return true;
		}
	}
	return false;
}

static struct ksym_error *ask_variable(struct query *query, const char *owner, const char *path)
{
	struct ksym_replies *replies = query->replies;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err =
		ksym_resolve_data_name(replies->resolver, owner, path, add_named_data, query);
	size_t kept = query->first_reply;

	if (err && ksym_error_code(err) != EINVAL)
		return KSYM_TAKE(err);
	if (err && replies->list.len == query->first_reply)
		return add_fault(query, KSYM_SYMREF_UNKNOWN, ksym_error_message(err));

	for (size_t i = kept; i < replies->list.len; i++) {
		struct ksym_reply *reply = &replies->list.at[i];

		if (!hand_over(reply, reply, replies->list.at + replies->list.len))
			replies->list.at[kept++] = *reply;
	}
	replies->list.len = kept;
	return NULL;
}

static bool found_only_code(const struct query *query)
{
	for (size_t i = query->first_reply; i < query->replies->list.len; i++) {
		if (!query->replies->list.at[i].result.private_image)
			return false;
	}
	return query->replies->list.len > query->first_reply;
}

static struct ksym_error *ask_name(struct query *query, const struct ksym_symref *reference)
{
	struct ksym_replies *replies = query->replies;
	const char *owner = *reference->module ? reference->module : NULL;
	uint64_t address;

	KSYM_TRY(ksym_resolve_name(replies->resolver, owner, reference->name, add_named, query));
	if (replies->resolver->kernel && !found_only_code(query))
		KSYM_TRY(ask_variable(query, owner, reference->name));
	if (replies->list.len > query->first_reply)
		return NULL;

	/* A short word such as "f00" is an address only if it is no name. */
	if (!*reference->module && strpbrk(reference->name, "0123456789") &&
	    ksym_text_hex(
		    &(struct ksym_text_line){ reference->name, strchr(reference->name, '\0') },
		    &address))
		return ask_address(query, address);
	return add_fault(query, KSYM_SYMREF_UNKNOWN, "no known symbol has that name");
}

static struct ksym_error *ask_reference(struct query *query, const struct ksym_symref *reference)
{
	KSYM_AUTO(ksym_symref_result_free) struct ksym_symref_result found = { 0 };
	const struct ksym_arch *arch = ksym_kernel_identity(query->replies->resolver->kernel)->arch;
	/* An offset that equals the size can only be a return address. */
	bool is_return = reference->offset && reference->offset == reference->size;

	KSYM_TRY(ksym_resolver_find(query->replies->resolver, reference, &found));
	if (found.fault)
		return add_fault(query, found.fault, found.why);

	ksym_vec_for_each(match, &found.matches) {
		struct ksym_answer answer;
		struct ksym_result result;

		match->location.offset -= is_return;
		KSYM_TRY(ksym_name_frame(arch, &match->location, is_return, &answer));
		result = ksym_result_make(match->address, match->location, &answer);
		if (match->has_address)
			KSYM_TRY(add_code_or_data(query, &result));
		else
			add_match(query, &result, false);
	}
	return NULL;
}

/* The same in user code, where the functions of one name differ in their files or sizes. */
static struct ksym_error *ask_user_reference(struct query *query,
					     const struct ksym_symref *reference)
{
	const struct ksym_resolver *resolver = query->replies->resolver;
	bool is_return = reference->offset && reference->offset == reference->size;
	__auto_type list = &query->replies->list;
	size_t kept = query->first_reply, named, sized = 0;

	KSYM_TRY(ksym_resolve_name(resolver, *reference->module ? reference->module : NULL,
				   reference->name, add_named, query));
	named = list->len - kept;
	for (size_t i = kept; i < list->len; i++) {
		const struct ksym_result symbol = list->at[i].result;
		uint64_t address = symbol.address + reference->offset;

		if (!ksym_streq(symbol.symbol, reference->name)) {
			named--;
			continue;
		}
		if (reference->size && reference->size != symbol.size)
			continue;
		sized++;
		if (reference->offset - is_return >= symbol.size)
			continue;
		list->at[kept] = list->at[i];
		KSYM_TRY(ksym_resolve_stack(resolver, NULL, &address, &(size_t){ 1 },
					    is_return ? KSYM_STACK_SKIPPED : 0,
					    &list->at[kept++].result, sizeof(symbol)));
	}
	list->len = kept;
	if (kept > query->first_reply)
		return NULL;
	if (sized)
		return add_fault(query, KSYM_SYMREF_PAST_END,
				 "the offset is past the symbol's end");
	return named ? add_fault(query, KSYM_SYMREF_OTHER_BUILD,
				 "no symbol of that name has that size")
		     : add_fault(query, KSYM_SYMREF_UNKNOWN, "no known symbol has that name");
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

/* "[MODULE:]NAME[+OFFSET[/SIZE]][ [MODULE]]". Returns the number of bytes read, or 0. */
static size_t parse_reference(struct ksym_text_line line, struct ksym_text_line word,
			      struct ksym_symref *reference)
{
	const char *colon = memchr(word.start, ':', ksym_text_length(&word));
	size_t prefix = colon && colon + 1 < word.end && colon[1] != ':'
				? (size_t)(colon + 1 - word.start)
				: 0;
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

/* "[MODULE:]PATH", where the path has an index or a CPU, as no function's name does. */
static bool parse_path(struct ksym_text_line word, struct ksym_symref *reference)
{
	size_t len = ksym_text_length(&word);
	const char *colon = memchr(word.start, ':', len), *path = colon ? colon + 1 : word.start;
	const char *index = memchr(word.start, '[', len);

	if (len >= sizeof(reference->name) || path - word.start > KSYM_SYMREF_MAX_MODULE ||
	    !((index && index > path && index + 1 < word.end && isdigit((unsigned char)index[1])) ||
	      memchr(word.start, '@', len)))
		return false;
	*reference = (struct ksym_symref){ 0 };
	memcpy(reference->module, word.start, colon ? (size_t)(colon - word.start) : 0);
	memcpy(reference->name, path, (size_t)(word.end - path));
	return true;
}

/* The size in bytes of the separator at `at`, or 0. CSV puts quotes around its cells. */
static size_t separator_size(const char *at, const char *end)
{
	return *at && strchr("\n\r,;\"", *at) ? 1 : ksym_text_blank_size(at, end);
}

/* Answers the query at the start of the line, and removes it from the line. */
static struct ksym_error *ask_first(struct query *query, struct ksym_text_line *line)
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
		reference_len = parse_path(word, &reference)
					? ksym_text_length(&word)
					: parse_reference(*line, word, &reference);

	line->start = reference_len ? word.start + reference_len : word.end;
	query->text = ksym_arena_strndup(&query->replies->texts, word.start,
					 (size_t)(line->start - word.start));
	KSYM_TRY_ALLOC(query->text);

	if (is_address)
		return ask_address(query, address);
	if (!reference_len)
		return add_fault(query, KSYM_SYMREF_MALFORMED,
				 "neither a 64-bit address nor NAME[+OFFSET[/SIZE]]");
	if (!reference.has_offset)
		return ask_name(query, &reference);
	return query->replies->resolver->kernel ? ask_reference(query, &reference)
						: ask_user_reference(query, &reference);
}

struct ksym_error *ksym_replies_ask(struct ksym_replies *replies, struct ksym_text_line line)
{
	while (line.start < line.end && *line.start != '#') {
		struct query query = { replies, .first_reply = replies->list.len };
		/* An oops puts a question mark before a frame that it is unsure of. */
		size_t skipped = *line.start == '?' ? 1 : separator_size(line.start, line.end);
		size_t count;

		line.start += skipped;
		if (skipped)
			continue;
		KSYM_TRY(ask_first(&query, &line));
		KSYM_TRY_ALLOC(!query.out_of_memory);

		count = replies->list.len - query.first_reply;
		for (size_t i = 0; i < count; i++) {
			struct ksym_reply *reply = &replies->list.at[query.first_reply + i];

			reply->match = reply->fault ? 0 : (uint32_t)i + 1;
			reply->matches = reply->fault ? 0 : (uint32_t)count;
		}
	}
	return NULL;
}

struct ksym_error *ksym_replies_add_lines(struct ksym_replies *replies, unsigned int jobs)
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
	KSYM_TRY(ksym_locations_lines(locations.at, locations.len, jobs, lines));
	ksym_vec_for_each(reply, &replies->list) {
		if (reply->result.private_image)
			reply->lines = lines[next++];
	}
	return NULL;
}

void ksym_replies_clear(struct ksym_replies *replies)
{
	replies->list.len = 0;
	ksym_arena_free(&replies->texts);
}

void ksym_replies_free(struct ksym_replies *replies)
{
	ksym_vec_free(&replies->list);
	ksym_arena_free(&replies->texts);
	ksym_vec_free(&replies->unloaded);
}
