// SPDX-License-Identifier: MIT
#include "probe/show.h"

#include <dwarf.h>

#include "base/escape.h"
#include "find/source_file.h"
#include "probe/variable.h"

/* Lines to be sorted. All zeros is empty. */
struct listing {
	KSYM_VEC(const char *) lines;
	struct ksym_arena arena;
};

static void listing_free(struct listing *listing)
{
	ksym_vec_free(&listing->lines);
	ksym_arena_free(&listing->arena);
}

static struct ksym_error *listing_add(struct listing *listing, struct ksym_buf *line)
{
	const char *copy = ksym_arena_strdup(&listing->arena, ksym_buf_string(line));

	KSYM_TRY_ALLOC(copy && !line->failed && ksym_vec_push(&listing->lines, copy));
	line->len = 0;
	return NULL;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void listing_put(struct listing *listing, struct ksym_buf *out)
{
	ksym_vec_sort(&listing->lines, compare_lines);
	ksym_vec_for_each(line, &listing->lines) {
		if (line == listing->lines.at || !ksym_streq(*line, line[-1])) {
			ksym_buf_puts(out, *line);
			ksym_buf_putc(out, '\n');
		}
	}
}

struct ksym_error *ksym_probe_show_functions(const struct ksym_probe_target *target,
					     const char *filter, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	KSYM_AUTO(listing_free) struct listing listing = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };

	KSYM_TRY(ksym_probe_find_symbols(target, target->image, NULL, &symbols));
	ksym_vec_for_each(found, &symbols) {
		const char *name = ksym_shown_name(found->symbol.name,
						   target->symbol_opts->demangle, &scratch);

		if (ksym_probe_is_function(&found->symbol) &&
		    ksym_name_filter_matches(filter, name)) {
			ksym_buf_put_printable(&line, name);
			KSYM_TRY(listing_add(&listing, &line));
		}
	}
	listing_put(&listing, out);
	return NULL;
}

/* A declaration that dwz moved to another file has its line table there, which is not read. */
static struct ksym_error *find_md5(struct ksym_probe_instance *instance, const uint8_t **md5)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(&instance->die, DW_AT_decl_file, &attribute),
			    &index) ||
	    dwarf_cu_getdwarf(attribute.cu) != instance->debug->libdw.dw ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	return ksym_dwarf_file_md5(instance->debug->dwarf, &unit, index, md5);
}

struct ksym_error *ksym_probe_show_markers(struct ksym_probe_target *target, const char *filter,
					   struct ksym_buf *out)
{
	KSYM_AUTO(listing_free) struct listing listing = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };

	KSYM_TRY(ksym_probe_target_markers(target));
	ksym_vec_for_each(marker, &target->markers) {
		line.len = 0;
		ksym_buf_puts(&line, KSYM_PROBE_SDT_GROUP);
		ksym_buf_put_printable(&line, marker->provider);
		ksym_buf_putc(&line, ':');
		ksym_buf_put_printable(&line, marker->name);
		if (ksym_name_filter_matches(filter, ksym_buf_string(&line)))
			KSYM_TRY(listing_add(&listing, &line));
	}
	listing_put(&listing, out);
	return NULL;
}

static struct ksym_error *open_source(const struct ksym_symbol_opts *symbol_opts,
				      struct ksym_probe_instance *instance,
				      struct ksym_source_file *out)
{
	const char *file = ksym_dwarf_source_file(&instance->die), *dir;
	KSYM_AUTO(ksym_freep) char *path = NULL;
	const uint8_t *md5 = NULL;
	Dwarf_Attribute attribute;

	KSYM_TRY(find_md5(instance, &md5));
	dir = dwarf_formstring(dwarf_attr(&instance->unit, DW_AT_comp_dir, &attribute));
	if (dir && ksym_starts_with(file, dir) && file[strlen(dir)] == '/')
		file += strlen(dir) + 1;
	path = dir && *file != '/' ? ksym_format("%s/%s", dir, file) : strdup(file);
	KSYM_TRY_ALLOC(path);
	return ksym_source_file_open(symbol_opts, path, *file == '/' ? NULL : file, md5,
				     instance->debug->path, out);
}

/* One function's source, or one file's. */
struct excerpt {
	const struct ksym_probe_expression *range;
	const char *file;
	int base; /* the line of the function's name, or 0 */
	struct ksym_source_file source;
	bool *has_code; /* by line */
	size_t last_code;
};

static bool is_part_of(const struct excerpt *excerpt, struct ksym_probe_instance *instance)
{
	const char *file = ksym_dwarf_source_file(&instance->die);
	int line = 0;

	dwarf_decl_line(&instance->die, &line);
	return file && ksym_streq(file, excerpt->file) &&
	       (!excerpt->range->function || line == excerpt->base);
}

static void mark_line(struct excerpt *excerpt, size_t line)
{
	if (line <= excerpt->source.lines.len) {
		excerpt->has_code[line] = true;
		excerpt->last_code = KSYM_MAX(excerpt->last_code, line);
	}
}

/* Takes the excerpt's instances out of the list. */
static struct ksym_error *mark_lines(struct excerpt *excerpt,
				     struct ksym_probe_instances *instances)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_statements statements = { 0 };
	size_t kept = 0;

	KSYM_TRY_ALLOC(excerpt->has_code = calloc(excerpt->source.lines.len + 1, sizeof(bool)));
	ksym_vec_for_each(instance, instances) {
		int first = 0;

		if (!is_part_of(excerpt, instance)) {
			instances->at[kept++] = *instance;
			continue;
		}
		dwarf_decl_line(&instance->die, &first);
		mark_line(excerpt, (size_t)first);
		KSYM_TRY(ksym_probe_find_statements(instance, &statements));
		ksym_vec_for_each(statement, &statements)
			mark_line(excerpt, statement->line);
	}
	instances->len = kept;
	return NULL;
}

/* Tabs are the source's own layout; anything else that is not plain text is escaped. */
static void put_source_text(const char *text, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(text);

	out->failed |= !copy;
	for (char *rest = copy; rest;) {
		ksym_buf_put_printable(out, strsep(&rest, "\t"));
		ksym_buf_putc(out, rest ? '\t' : '\n');
	}
}

static struct ksym_error *put_excerpt(const struct excerpt *excerpt, struct ksym_buf *out)
{
	const struct ksym_probe_expression *range = excerpt->range;
	size_t base = (size_t)excerpt->base, first = KSYM_MAX(base + range->line, 1);
	size_t last = KSYM_MIN(base + (uint64_t)range->last_line, excerpt->source.lines.len);

	if (first > last)
		return ksym_error_new("%s has only %zu lines", excerpt->source.path,
				      excerpt->source.lines.len);
	ksym_buf_printf(out, "<%s%s", range->function ? range->function : "",
			range->function ? "@" : "");
	ksym_buf_put_printable(out, excerpt->source.path);
	ksym_buf_printf(out, ":%zu>\n", first - base);

	for (size_t line = first; line <= last; line++) {
		const char *text = ksym_source_file_line(&excerpt->source, line);

		if (excerpt->has_code[line])
			ksym_buf_printf(out, "%7zu  ", line - base);
		else if (*text)
			ksym_buf_fill(out, ' ', 9);
		put_source_text(text, out);
		if (range->function && range->last_line == UINT32_MAX &&
		    line >= excerpt->last_code && strchr(text, '}') &&
		    (*text == '}' || line == base))
			break;
	}
	return NULL;
}

struct ksym_error *ksym_probe_show_lines(struct ksym_probe_target *target,
					 const struct ksym_probe_expression *range,
					 struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_instances instances = { 0 };
	struct ksym_error *err = ksym_probe_find_source(target, range, &instances);

	while (!err && instances.len) {
		struct excerpt excerpt = { range, ksym_dwarf_source_file(&instances.at->die) };

		if (!excerpt.file ||
		    (range->function &&
		     (dwarf_decl_line(&instances.at->die, &excerpt.base) || excerpt.base < 0)))
			return ksym_error_new(
				"the debug information does not say where the source of %s is",
				range->text);
		err = open_source(target->symbol_opts, instances.at, &excerpt.source);
		if (!err)
			err = mark_lines(&excerpt, &instances);
		if (!err)
			err = put_excerpt(&excerpt, out);
		ksym_source_file_free(&excerpt.source);
		free(excerpt.has_code);
	}
	return err;
}

static void free_value(struct ksym_probe_value *value)
{
	ksym_buf_free(&value->base);
}

static struct ksym_error *put_variables(const struct ksym_probe_target *target,
					struct ksym_probe_site *site, const char *filter,
					bool externs, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_variables variables = { 0 };
	KSYM_AUTO(listing_free) struct listing listing = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };

	if (externs && !site->instance.debug)
		return ksym_error_new("--externs needs DWARF: %s",
				      site->marker ? "a marker has only its arguments"
						   : "BTF has no global variables");
	if (site->prototype.why_not)
		ksym_warn(target->symbol_opts->log, "at %s, any variable %s", site->function,
			  site->prototype.why_not);
	KSYM_TRY(ksym_probe_find_variables(site, externs ? KSYM_SCOPE_UNIT : KSYM_SCOPE_LOCALS,
					   &variables));
	ksym_vec_for_each(variable, &variables) {
		KSYM_AUTO(free_value) struct ksym_probe_value value = { 0 };
		KSYM_AUTO(ksym_error_freep)
		struct ksym_error *err = ksym_probe_locate(target, site, variable, &value);

		if (err && ksym_error_code(err) != ENODATA)
			return KSYM_TAKE(err);
		if (err || !ksym_name_filter_matches(filter, variable->name))
			continue;
		ksym_buf_puts(&line, "\t\t");
		if (site->marker)
			ksym_buf_puts(&line, strrchr(ksym_buf_string(&value.base), ':')
						     ? strrchr(value.base.data, ':') + 1
						     : "");
		else if (site->prototype.btf)
			ksym_put_btf_type(site->prototype.btf, variable->btf_type, &line);
		else
			ksym_put_dwarf_type(&variable->die, &line);
		ksym_buf_putc(&line, '\t');
		ksym_buf_put_printable(&line, variable->name);
		KSYM_TRY(listing_add(&listing, &line));
	}
	listing_put(&listing, out);
	if (!listing.lines.len)
		ksym_buf_puts(out, "\t\t(No matched variables)\n");
	return NULL;
}

struct ksym_error *ksym_probe_show_variables(struct ksym_probe_target *target,
					     const struct ksym_probe_expression *expression,
					     struct ksym_probe_rules rules, const char *filter,
					     bool externs, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_sites sites = { 0 };

	if (expression->arguments.len)
		return ksym_probe_syntax_error(expression->text, expression->arguments.at->position,
					       "-V takes a place without arguments");
	rules.with_variables = rules.any_section = true;
	KSYM_TRY(ksym_probe_find_sites(target, expression, &rules, &sites));

	ksym_buf_printf(out, "Available variables at %s\n", expression->text);
	ksym_vec_for_each(site, &sites) {
		if (!expression->has_offset && !expression->has_address)
			KSYM_TRY(ksym_probe_skip_prologue(site));
		ksym_buf_puts(out, "\t@<");
		KSYM_TRY(ksym_probe_put_name(target, site->location, true, out));
		ksym_buf_puts(out, ">\n");
		KSYM_TRY(put_variables(target, site, filter, externs, out));
	}
	return NULL;
}

/* "[MODULE:]SYMBOL[+OFFSET]" or an address. The image stays NULL if the target cannot tell. */
static struct ksym_error *read_kernel_place(const struct ksym_probe_target *target,
					    const char *place, struct ksym_location *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	const char *colon = strchr(place, ':'), *name = colon ? colon + 1 : place;
	KSYM_AUTO(ksym_freep) char *symbol = strndup(name, strcspn(name, "+"));
	size_t found = 0;

	KSYM_TRY_ALLOC(symbol);
	KSYM_TRY(ksym_probe_find_symbols(target, NULL, symbol, &symbols));
	ksym_vec_for_each(candidate, &symbols) {
		const char *owner = candidate->image->owner;

		if (ksym_streq(candidate->symbol.name, symbol) &&
		    (!colon ||
		     (ksym_starts_with(place, owner) && place + strlen(owner) == colon)) &&
		    !found++)
			*out = (struct ksym_location){
				candidate->image,
				candidate->symbol.start + strtoull(name + strlen(symbol), NULL, 0)
			};
	}
	out->image = found == 1 ? out->image : NULL;
	return NULL;
}

static struct ksym_error *put_where(const struct ksym_probe_target *target,
				    const struct ksym_probe_definition *definition,
				    struct ksym_buf *out)
{
	const char *colon = strrchr(definition->place, ':');
	struct ksym_location location = { 0 };

	if (target && definition->is_user && colon)
		location = (struct ksym_location){ target->image, strtoull(colon + 1, NULL, 0) };
	else if (target && !definition->is_user)
		KSYM_TRY(read_kernel_place(target, definition->place, &location));

	if (location.image)
		KSYM_TRY(ksym_probe_put_name(target, location, false, out));
	else
		ksym_buf_put_printable(out, definition->place);
	if (definition->on_return)
		ksym_buf_puts(out, "%return");
	if (location.image && location.image->kind != KSYM_IMAGE_KERNEL) {
		ksym_buf_puts(out, " in ");
		ksym_buf_put_printable(out, target->path ? target->path : location.image->owner);
	}
	return NULL;
}

struct ksym_error *ksym_probe_show_definition(const struct ksym_probe_target *target,
					      const struct ksym_probe_definition *definition,
					      struct ksym_buf *out)
{
	enum {
		NAME_WIDTH = 22
	};
	size_t start = out->len;

	ksym_buf_printf(out, "  %s:%s", definition->group, definition->event);
	ksym_buf_fill(out, ' ', NAME_WIDTH - KSYM_MIN(out->len - start, NAME_WIDTH));
	ksym_buf_puts(out, " (on ");
	KSYM_TRY(put_where(target, definition, out));

	if (*definition->arguments)
		ksym_buf_puts(out, " with");
	for (const char *at = definition->arguments; *at; at += 1 + strcspn(at + 1, " "))
		ksym_buf_put(out, at, 1 + strcspn(at + 1, "= "));
	ksym_buf_puts(out, ")\n");
	return NULL;
}
