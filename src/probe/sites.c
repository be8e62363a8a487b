// SPDX-License-Identifier: MIT
#include "probe/sites.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "probe/variable.h"

enum {
	MAX_SUGGESTIONS = 5
};

/* The kinds of function clones, by the compiler's suffix. */
enum clone {
	CLONE_WHOLE, /* the function itself, or a specialised copy */
	CLONE_PART,  /* its later part, which the first part calls */
	CLONE_COLD,  /* its unlikely branches, which nothing calls */
};

struct search {
	struct ksym_probe_target *target;
	const struct ksym_probe_expression *expression;
	const struct ksym_probe_rules *rules;
	struct ksym_probe_sites *out;
	const char *refusal; /* why the last site was left out */
	size_t refused;
};

static bool is_pattern(const char *name)
{
	return strpbrk(name, "*?[");
}

static enum clone clone_of(const char *suffix)
{
	if (strstr(suffix, ".cold"))
		return CLONE_COLD;
	return strstr(suffix, ".part.") ? CLONE_PART : CLONE_WHOLE;
}

static struct ksym_error *add_site(struct search *search, const struct ksym_probe_site *site)
{
	const char *refusal = NULL;

	if (!search->rules->any_section)
		KSYM_TRY(ksym_probe_blacklisted(search->target, site->location, &refusal));
	if (!refusal)
		KSYM_TRY_ALLOC(ksym_vec_push(search->out, *site));
	search->refusal = refusal ? refusal : search->refusal;
	search->refused += refusal != NULL;
	return NULL;
}

static struct ksym_error *add_source_site(struct search *search,
					  struct ksym_probe_instance *instance, uint64_t pc,
					  uint32_t view)
{
	struct ksym_probe_site site = {
		.location.image = instance->debug->image,
		.function = dwarf_diename(&instance->die),
		.is_entry = !instance->inlined && pc == instance->entry,
		.instance = *instance,
		.pc = pc,
		.view = view,
	};
	const char *refusal =
		ksym_probe_section_blacklisted(ksym_probe_debug_section(instance->debug, pc));

	if (ksym_probe_debug_offset(instance->debug, pc, &site.location.offset))
		return add_site(search, &site);
	/* A loaded module's init code has been freed. */
	search->refusal = refusal ? refusal : search->refusal;
	search->refused += refusal != NULL;
	return NULL;
}

/* Matches symbol names exactly or, if none matches, as a pattern against demangled names. */
static struct ksym_error *find_functions(const struct ksym_probe_target *target, const char *name,
					 struct ksym_probe_symbols *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	bool scan;
	size_t kept = 0;

	KSYM_TRY(ksym_probe_find_symbols(target, NULL, name, out));
	scan = !out->len;
	if (scan)
		KSYM_TRY(ksym_probe_find_symbols(target, NULL, NULL, out));

	ksym_vec_for_each(found, out) {
		const char *own = found->symbol.name;

		if (!ksym_probe_is_function(&found->symbol))
			continue;
		if (!scan ||
		    (clone_of(own) != CLONE_COLD && !ksym_ends_with(own, "@plt") &&
		     !fnmatch(name, ksym_shown_name(own, target->symbol_opts->demangle, &scratch),
			      0)))
			out->at[kept++] = *found;
	}
	out->len = kept;
	return NULL;
}

struct ksym_error *ksym_probe_find_source(struct ksym_probe_target *target,
					  const struct ksym_probe_expression *expression,
					  struct ksym_probe_instances *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	KSYM_AUTO(ksym_freep) char *function = NULL;
	const struct ksym_image *searched = NULL;
	struct ksym_probe_debug *debug;

	if (expression->function) {
		/* DWARF has neither the namespace in the name nor the compiler's suffix. */
		const char *colon = strrchr(expression->function, ':');
		const char *name = colon ? colon + 1 : expression->function;

		KSYM_TRY_ALLOC(function = strndup(name, strcspn(name, ".")));
		KSYM_TRY(ksym_probe_find_symbols(target, NULL, expression->function, &symbols));
	}
	if (!symbols.len)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&symbols, (struct ksym_probe_symbol){ target->image }));

	ksym_vec_for_each(found, &symbols) {
		if (found->image == searched)
			continue;
		searched = found->image;
		KSYM_TRY(ksym_probe_target_debug(target, found->image, &debug));
		KSYM_TRY(ksym_probe_find_instances(debug, function, expression->file, out));
	}
	if (out->len)
		return NULL;
	return ksym_error_coded(ESRCH, "the debug information of %s has no code of %s%s%s",
				searched->owner, function ? function : "",
				function && expression->file ? " in " : "",
				expression->file ? expression->file : "");
}

/* A line may have many statements; the one nearest to the entry is probed. */
static const struct ksym_probe_statement *
choose_statement(const struct ksym_probe_statements *statements, uint64_t entry, uint32_t line)
{
	const struct ksym_probe_statement *best = NULL;

	ksym_vec_for_each(statement, statements) {
		if (statement->line != line)
			continue;
		if (!best || statement->is_call < best->is_call ||
		    (statement->is_call == best->is_call &&
		     statement->pc - entry < best->pc - entry))
			best = statement;
	}
	return best;
}

static struct ksym_error *find_lines(struct search *search)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_instances instances = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_statements statements = { 0 };
	const struct ksym_probe_expression *expression = search->expression;

	KSYM_TRY(ksym_probe_find_source(search->target, expression, &instances));
	if (!expression->function)
		KSYM_TRY(ksym_probe_keep_owners(&instances, expression->line));
	ksym_vec_for_each(instance, &instances) {
		const struct ksym_probe_statement *chosen;
		int first = 0;
		uint32_t line;

		dwarf_decl_line(&instance->die, &first);
		line = expression->line + (expression->function ? (uint32_t)first : 0);
		if (instance->inlined && search->rules->no_inlines)
			continue;

		KSYM_TRY(ksym_probe_find_statements(instance, &statements));
		chosen = choose_statement(&statements, instance->entry, line);
		if (line == (uint32_t)first && !instance->continues)
			KSYM_TRY(add_source_site(search, instance, instance->entry,
						 ksym_probe_entry_view(&instance->die)));
		else if (line != (uint32_t)first && chosen)
			KSYM_TRY(add_source_site(search, instance, chosen->pc, chosen->view));
	}
	if (search->out->len || search->refused)
		return NULL;
	return ksym_error_new("line %u of %s has no code; -L shows the lines that have",
			      expression->line,
			      expression->function ? expression->function : expression->file);
}

/* Consumes `no_dwarf`, which says why DWARF does not describe the site. */
static struct ksym_error *add_btf_site(struct search *search, struct ksym_probe_site site,
				       struct ksym_error *no_dwarf)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first = no_dwarf;
	struct ksym_error *err =
		ksym_probe_find_prototype(search->target, site.location, &site.prototype);

	if (err && ksym_error_code(err) == ENOENT)
		return ksym_error_wrap(err, "%s; and BTF cannot stand in",
				       ksym_error_message(first));
	return err ?: add_site(search, &site);
}

/* Adds a site found by symbol. Looks up its DWARF function if the probe has @FILE or variables. */
static struct ksym_error *add_symbol_site(struct search *search, struct ksym_probe_site site)
{
	const char *file = search->expression->file;
	struct ksym_probe_debug *debug;
	struct ksym_error *err;

	site.view = site.is_entry ? 0 : KSYM_PROBE_LAST_VIEW;
	site.is_by_number = search->expression->has_offset || search->expression->has_address;
	if (!file && !search->rules->with_variables)
		return add_site(search, &site);

	err = ksym_probe_target_debug(search->target, site.location.image, &debug);
	if (err && ksym_error_code(err) == ENOENT && search->target->kernel && !file)
		return add_btf_site(search, site, err);
	KSYM_TRY(err);
	if (!ksym_probe_debug_pc(debug, site.location.offset, &site.pc) ||
	    !ksym_probe_instance_at(debug, site.pc, &site.instance)) {
		if (file)
			return NULL;
		err = ksym_error_new("the debug information of %s does not describe %s",
				     debug->image->owner, site.function ?: "that address");
		site.instance = (struct ksym_probe_instance){ 0 };
		return search->target->kernel ? add_btf_site(search, site, err) : err;
	}
	if (file && !ksym_probe_path_matches(ksym_dwarf_source_file(&site.instance.die), file))
		return NULL;
	if (search->target->kernel && search->rules->with_variables &&
	    ksym_probe_is_untracked_entry(&site)) {
		struct ksym_probe_prototype prototype = { 0 };

		KSYM_TRY(ksym_error_only_nomem(
			ksym_probe_find_prototype(search->target, site.location, &prototype)));
		if (prototype.type) {
			site.prototype = prototype;
			site.instance = (struct ksym_probe_instance){ 0 };
		}
	}
	return add_site(search, &site);
}

static struct ksym_error *add_symbols(struct search *search,
				      const struct ksym_probe_symbols *symbols, enum clone wanted)
{
	const struct ksym_probe_expression *expression = search->expression;
	bool has_own_name = false;

	ksym_vec_for_each(found, symbols)
		has_own_name |= ksym_streq(found->symbol.name, expression->function);

	ksym_vec_for_each(found, symbols) {
		const struct ksym_symbol *symbol = &found->symbol;
		bool has_stem = ksym_starts_with(symbol->name, expression->function);
		const char *suffix = symbol->name + (has_stem ? strlen(expression->function) : 0);
		struct ksym_probe_site site = { { found->image,
						  symbol->start + expression->offset },
						symbol->name,
						!expression->offset };

		/* An offset applies to the named symbol only, not to its clones. */
		if (clone_of(suffix) != wanted || (expression->offset && has_own_name && *suffix))
			continue;
		if (expression->offset && expression->offset >= symbol->size)
			return ksym_error_new("%s has %" PRIu64
					      " bytes, so it ends before offset %" PRIu64,
					      symbol->name, symbol->size, expression->offset);
		if (wanted == CLONE_PART)
			ksym_warn(
				search->target->symbol_opts->log,
				"%s exists only as %s: calls that end in its inlined first part will not be seen",
				expression->function, symbol->name);
		KSYM_TRY(add_symbol_site(search, site));
	}
	return NULL;
}

/* Missing debug information is no error here: symbols are enough for a probe. */
static struct ksym_error *add_inlined(struct search *search)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_instances instances = { 0 };
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err =
		ksym_probe_find_source(search->target, search->expression, &instances);
	const struct ksym_probe_expression *expression = search->expression;

	if (err && ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);
	if (err)
		ksym_log_add(search->target->symbol_opts->log,
			     ksym_error_code(err) == EINVAL ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
			     "no inlined copies are probed: %s", ksym_error_message(err));

	ksym_vec_for_each(instance, &instances) {
		const char *section = ksym_probe_debug_section(instance->debug, instance->entry);

		if (instance->inlined && (expression->on_return || expression->has_offset))
			return ksym_error_new(
				"%s exists only inlined, so it has no %s", expression->function,
				expression->on_return ? "return to probe" : "offsets");
		if (instance->inlined ? !instance->continues
				      : ksym_probe_section_blacklisted(section) && !search->refused)
			KSYM_TRY(add_source_site(search, instance, instance->entry,
						 ksym_probe_entry_view(&instance->die)));
	}
	return NULL;
}

static int compare_by_length(const void *a, const void *b)
{
	const char *x = ((const struct ksym_probe_symbol *)a)->symbol.name;
	const char *y = ((const struct ksym_probe_symbol *)b)->symbol.name;

	return strlen(x) != strlen(y) ? KSYM_COMPARE(strlen(x), strlen(y)) : strcmp(x, y);
}

static struct ksym_error *not_found(const struct search *search)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf advice = { 0 };
	const struct ksym_probe_expression *expression = search->expression;
	const struct ksym_image *image = search->target->image;
	size_t similar = 0, shown = 0;

	KSYM_TRY(ksym_probe_find_symbols(search->target, NULL, NULL, &symbols));
	ksym_vec_for_each(found, &symbols) {
		if (ksym_probe_is_function(&found->symbol) &&
		    strcasestr(found->symbol.name, expression->function))
			symbols.at[similar++] = *found;
	}
	ksym_sort(symbols.at, similar, sizeof(*symbols.at), compare_by_length);
	for (size_t i = 0; i < similar && shown < MAX_SUGGESTIONS; i++) {
		if (!i || compare_by_length(&symbols.at[i - 1], &symbols.at[i]))
			ksym_buf_printf(&advice, "%s%s", shown++ ? ", " : "; it has ",
					symbols.at[i].symbol.name);
	}
	if (!shown && !search->target->debugs.len)
		ksym_buf_puts(&advice, "; if it is inlined, only debug information can find it");

	return ksym_error_coded(ENOENT, "%s has no function %s%s%s%s",
				image->kind == KSYM_IMAGE_KERNEL ? "the kernel" : image->owner,
				expression->function, expression->file ? " in " : "",
				expression->file ? expression->file : "", ksym_buf_string(&advice));
}

static struct ksym_error *find_entries(struct search *search)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	const struct ksym_probe_expression *expression = search->expression;
	bool is_plain = !is_pattern(expression->function) && !strchr(expression->function, '.');
	bool needs_symbol = expression->on_return || expression->has_offset;

	KSYM_TRY(find_functions(search->target, expression->function, &symbols));
	KSYM_TRY(add_symbols(search, &symbols, CLONE_WHOLE));
	if (is_plain && !search->rules->no_inlines && !(needs_symbol && symbols.len))
		KSYM_TRY(add_inlined(search));
	if (!search->out->len && !search->refused)
		KSYM_TRY(add_symbols(search, &symbols, CLONE_PART));
	return search->out->len || search->refused ? NULL : not_found(search);
}

/* For a user file, the address is an offset in the file, as ksym and perf print it. */
static struct ksym_error *find_address(struct search *search)
{
	const struct ksym_probe_target *target = search->target;
	uint64_t address = search->expression->address;
	struct ksym_probe_site site = { { target->image, address } };
	struct ksym_answer answer;

	if (target->image->kind == KSYM_IMAGE_KERNEL)
		site.location = ksym_resolver_locate(target->resolver, address);
	KSYM_TRY(ksym_image_name(site.location.image, site.location.offset, &answer));
	if (!answer.symbol && target->kernel)
		return ksym_error_new("no function is known at 0x%" PRIx64, address);
	site.function = answer.symbol;
	site.is_entry = answer.symbol && !answer.offset;
	return add_symbol_site(search, site);
}

static struct ksym_error *find_markers(struct search *search)
{
	const struct ksym_probe_expression *expression = search->expression;
	struct ksym_probe_target *target = search->target;

	KSYM_TRY(ksym_probe_target_markers(target));
	ksym_vec_for_each(marker, &target->markers) {
		struct ksym_probe_site site = { { target->image, marker->offset },
						marker->name,
						.marker = marker };

		if (fnmatch(expression->provider, marker->provider, 0) ||
		    fnmatch(expression->function, marker->name, 0))
			continue;
		if (marker->has_semaphore && !marker->semaphore)
			return ksym_error_new(
				"%s: the semaphore of %s:%s is not in the file's data, so the kernel cannot raise it",
				target->path, marker->provider, marker->name);
		KSYM_TRY_ALLOC(ksym_vec_push(search->out, site));
	}
	if (search->out->len)
		return NULL;
	return ksym_error_coded(ENOENT, "%s has no SDT marker %s:%s; --sdt lists them",
				target->path, expression->provider, expression->function);
}

/* By address; at one address, the innermost function's site comes first. */
static int compare_sites(const void *a, const void *b)
{
	const struct ksym_probe_site *x = a, *y = b;

	if (x->location.offset != y->location.offset)
		return KSYM_COMPARE(x->location.offset, y->location.offset);
	if (x->location.image != y->location.image)
		return strcmp(x->location.image->owner, y->location.image->owner);
	if (x->instance.inlined != y->instance.inlined)
		return KSYM_COMPARE(y->instance.inlined, x->instance.inlined);
	return x->function && y->function ? strcmp(x->function, y->function) : 0;
}

static void drop_repeats(struct ksym_probe_sites *sites)
{
	size_t kept = 0;

	ksym_vec_sort(sites, compare_sites);
	ksym_vec_for_each(site, sites) {
		const struct ksym_location *last = kept ? &sites->at[kept - 1].location : NULL;

		if (!last || last->image != site->location.image ||
		    last->offset != site->location.offset)
			sites->at[kept++] = *site;
	}
	sites->len = kept;
}

struct ksym_error *ksym_probe_find_sites(struct ksym_probe_target *target,
					 const struct ksym_probe_expression *expression,
					 const struct ksym_probe_rules *rules,
					 struct ksym_probe_sites *out)
{
	struct search search = { target, expression, rules, out };
	const char *place = expression->text + expression->position;
	int len = (int)strcspn(place + 1, " \t%") + 1;

	if (expression->provider)
		KSYM_TRY(find_markers(&search));
	else if (expression->has_address)
		KSYM_TRY(find_address(&search));
	else if (expression->has_line)
		KSYM_TRY(find_lines(&search));
	else
		KSYM_TRY(find_entries(&search));
	drop_repeats(out);
	ksym_vec_for_each(site, out)
		site->on_return = expression->on_return;

	if (!out->len)
		return ksym_error_coded(EPERM, "%.*s cannot be probed: it %s", len, place,
					search.refusal);
	if (search.refused)
		ksym_warn(target->symbol_opts->log, "%.*s: left out %zu of its places; the last %s",
			  len, place, search.refused, search.refusal);
	if (out->len > rules->max_sites)
		return ksym_error_coded(E2BIG, "%.*s has %zu places, and --max-probes allows %u",
					len, place, out->len, rules->max_sites);
	return NULL;
}
