// SPDX-License-Identifier: MIT
#include "probe/plan.h"

#include <ctype.h>

#include "probe/variable.h"

enum {
	/* Leaves room for "__return" or "_L12345", and a number. */
	LONGEST_STEM = KSYM_PROBE_MAX_EVENT_NAME - 14
};

/* Sites share an event only if they want the same name, and their fields have the same layout. */
struct event {
	const char *group, *wanted, *layout, *name;
};

/* The state while one expression is added to the plan. */
struct planner {
	struct ksym_probe_plan *plan;
	const struct ksym_probe_expression *expression;
	const char *group;
	KSYM_VEC(struct event) events;

	/* For each argument: whether any site can fetch it, and why the last site could not. */
	bool fetched[KSYM_PROBE_MAX_ARGUMENTS];
	const char *missing[KSYM_PROBE_MAX_ARGUMENTS];

	struct ksym_buf arguments, layout; /* of the current site */
	size_t argument_count;
	bool lacks_variable;
	KSYM_VEC(const char *) left_out; /* warnings about variables of a list */
};

static const char *keep(struct planner *planner, struct ksym_buf *text)
{
	return text->failed ? NULL
			    : ksym_arena_strdup(&planner->plan->definitions.arena,
						ksym_buf_string(text));
}

static bool is_name_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static void add_field(struct planner *planner, const char *name, const char *fetch)
{
	const char *type = strrchr(fetch, ':');

	ksym_buf_printf(&planner->arguments, " %s%s%s", name ? name : "", name ? "=" : "", fetch);
	ksym_buf_printf(&planner->layout, " %s%s", name ? name : "", type ? type : "");
	planner->argument_count++;
}

static bool is_named_in(const struct ksym_probe_expression *expression, const char *name)
{
	ksym_vec_for_each(argument, &expression->arguments) {
		if (argument->name && ksym_streq(argument->name, name))
			return true;
	}
	return false;
}

static bool is_field_name(const char *name)
{
	size_t len = 0;

	while (is_name_char(name[len]))
		len++;
	return len && !name[len] && len <= KSYM_PROBE_MAX_ARGUMENT_NAME;
}

/* "at vfs_read+0, count is ...". */
static struct ksym_error *describe_miss(struct planner *planner, const struct ksym_probe_site *site,
					const char *name, const char *why, const char **out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_buf_puts(&text, "at ");
	KSYM_TRY(ksym_probe_put_name(planner->plan->target, site->location, true, &text));
	ksym_buf_printf(&text, ", %s %s", name, why);
	KSYM_TRY_ALLOC(*out = keep(planner, &text));
	return NULL;
}

/* Without DWARF a list is of arguments, and the user expects all of them. */
static struct ksym_error *note_left_out(struct planner *planner, const struct ksym_probe_site *site,
					const char *name, const struct ksym_error *err)
{
	const char *text;

	if (site->instance.debug)
		return NULL;
	KSYM_TRY(describe_miss(planner, site, name,
			       ksym_error_code(err) == ENODATA ? ksym_error_message(err)
							       : "is too large to fetch",
			       &text));
	ksym_vec_for_each(known, &planner->left_out) {
		if (ksym_streq(*known, text))
			return NULL;
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&planner->left_out, text));
	return NULL;
}

/* Expands $params or $vars to the variables that can be fetched. */
static struct ksym_error *add_all_variables(struct planner *planner, struct ksym_probe_site *site,
					    const struct ksym_probe_argument *list)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_variables variables = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf fetch = { 0 };

	KSYM_TRY(ksym_probe_find_variables(
		site,
		list->kind == KSYM_ARGUMENT_PARAMETERS ? KSYM_SCOPE_PARAMETERS : KSYM_SCOPE_LOCALS,
		&variables));
	ksym_vec_for_each(variable, &variables) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (!is_field_name(variable->name) ||
		    is_named_in(planner->expression, variable->name))
			continue;
		fetch.len = 0;
		err = ksym_probe_put_fetch(planner->plan->target, site, variable, list,
					   planner->expression->text, &fetch);
		if (err && ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		if (err)
			KSYM_TRY(note_left_out(planner, site, variable->name, err));
		else if (planner->argument_count < KSYM_PROBE_MAX_ARGUMENTS)
			add_field(planner, variable->name, ksym_buf_string(&fetch));
	}
	return NULL;
}

static struct ksym_error *fetch_variable(struct planner *planner, struct ksym_probe_site *site,
					 const struct ksym_probe_argument *argument,
					 struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_variables variables = { 0 };

	KSYM_TRY(ksym_probe_find_variables(site, KSYM_SCOPE_UNIT, &variables));
	ksym_vec_for_each(variable, &variables) {
		if (ksym_streq(variable->name, argument->value))
			return ksym_probe_put_fetch(planner->plan->target, site, variable, argument,
						    planner->expression->text, out);
	}
	if (site->prototype.why_not)
		return ksym_error_coded(ENODATA, "%s", site->prototype.why_not);
	if (site->on_return)
		return ksym_error_coded(ENODATA, "does not exist: the function returns void");
	return ksym_error_coded(ENODATA, site->prototype.btf
						 ? "is no parameter, and other variables need DWARF"
						 : "is not in scope");
}

static struct ksym_error *add_variable(struct planner *planner, struct ksym_probe_site *site,
				       size_t index)
{
	const struct ksym_probe_argument *argument = &planner->expression->arguments.at[index];
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = fetch_variable(planner, site, argument, &text);

	if (!err) {
		add_field(planner, argument->name, ksym_buf_string(&text));
		planner->fetched[index] = true;
		return NULL;
	}
	if (ksym_error_code(err) != ENODATA)
		return KSYM_TAKE(err);

	planner->lacks_variable = true;
	return describe_miss(planner, site, argument->value, ksym_error_message(err),
			     &planner->missing[index]);
}

static struct ksym_error *add_list(struct planner *planner, struct ksym_probe_site *site,
				   size_t index)
{
	if (site->prototype.why_not) {
		planner->lacks_variable = true;
		return describe_miss(planner, site, "the list of arguments",
				     site->prototype.why_not, &planner->missing[index]);
	}
	planner->fetched[index] = true;
	return add_all_variables(planner, site, &planner->expression->arguments.at[index]);
}

static bool note_per_cpu(void *is_per_cpu, const struct ksym_data_result *data)
{
	*(bool *)is_per_cpu = data->memory == KSYM_MEMORY_PER_CPU;
	return *(bool *)is_per_cpu;
}

/* The kernel accepts "@runqueues", and then reads an address that is no CPU's copy. */
static struct ksym_error *refuse_per_cpu(const struct planner *planner,
					 const struct ksym_probe_argument *argument)
{
	const struct ksym_probe_target *target = planner->plan->target;
	const char *at = strchr(argument->value, '@');
	KSYM_AUTO(ksym_freep) char *name = NULL;
	bool is_per_cpu = false;

	if (!at || !target->kernel)
		return NULL;
	KSYM_TRY_ALLOC(name = strndup(at + 1, strcspn(at + 1, "+-)")));
	KSYM_TRY(ksym_error_only_nomem(
		ksym_resolve_data_name(target->resolver, NULL, name, note_per_cpu, &is_per_cpu)));
	if (!is_per_cpu)
		return NULL;
	return ksym_probe_syntax_error(
		planner->expression->text, argument->position,
		"%s is a per-CPU variable, whose address a probe cannot compute", name);
}

/* A plain $retval needs no types, but gets its size and sign from BTF if that has the function. */
static struct ksym_error *add_raw(struct planner *planner, const struct ksym_probe_site *site,
				  const struct ksym_probe_argument *argument)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf fetch = { 0 };
	struct ksym_probe_target *target = planner->plan->target;
	struct ksym_probe_site typed = *site;
	struct ksym_error *err;

	KSYM_TRY(refuse_per_cpu(planner, argument));
	if (target->kernel && ksym_streq(argument->value, KSYM_PROBE_RETVAL) &&
	    (!argument->type || ksym_ends_with(argument->type, "string")))
		KSYM_TRY(ksym_error_only_nomem(
			ksym_probe_find_prototype(target, site->location, &typed.prototype)));
	else
		typed.prototype.type = NULL;
	if (!typed.prototype.type) {
		add_field(planner, argument->name, argument->value);
		if (argument->type)
			ksym_buf_printf(&planner->arguments, ":%s", argument->type);
		return NULL;
	}

	err = fetch_variable(planner, &typed, argument, &fetch);
	if (err && ksym_error_code(err) == ENODATA) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *why = err;

		return ksym_probe_syntax_error(
			planner->expression->text, argument->position,
			"at %s, $retval %s; $retval:x64 reads the register all the same",
			site->function, ksym_error_message(why));
	}
	if (!err)
		add_field(planner, argument->name, ksym_buf_string(&fetch));
	return err;
}

static struct ksym_error *add_arguments(struct planner *planner, struct ksym_probe_site *site)
{
	planner->arguments.len = planner->layout.len = planner->argument_count = 0;
	planner->lacks_variable = false;

	for (size_t i = 0; i < planner->expression->arguments.len; i++) {
		const struct ksym_probe_argument *argument = &planner->expression->arguments.at[i];

		if (argument->kind == KSYM_ARGUMENT_RAW) {
			KSYM_TRY(add_raw(planner, site, argument));
		} else if (argument->kind == KSYM_ARGUMENT_VARIABLE) {
			KSYM_TRY(add_variable(planner, site, i));
		} else {
			KSYM_TRY(add_list(planner, site, i));
		}
	}
	if (site->marker && !planner->expression->arguments.len)
		return add_all_variables(planner, site,
					 &(struct ksym_probe_argument){ KSYM_ARGUMENT_PARAMETERS });
	return NULL;
}

/* As perf names it: after the function, without a compiler's suffix. */
static void put_default_name(const struct planner *planner, const struct ksym_probe_site *site,
			     struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	const struct ksym_probe_expression *expression = planner->expression;
	const char *name =
		site->function
			? ksym_shown_name(site->function,
					  planner->plan->target->symbol_opts->demangle, &scratch)
			: "";

	for (; *name && *name != '.' && *name != '@' && out->len < LONGEST_STEM; name++)
		ksym_buf_putc(out, is_name_char(*name) ? *name : '_');
	if (!out->len) {
		ksym_buf_puts(out, "abs_");
		ksym_buf_put_hex(out, site->location.offset, 0, ' ');
	}
	if (expression->on_return)
		ksym_buf_puts(out, "__return");
	if (expression->has_line && expression->line)
		ksym_buf_printf(out, "_L%u", expression->line);
}

static bool is_taken(const struct planner *planner, const char *name)
{
	return ksym_probe_find_event(planner->plan->existing, planner->group, name) ||
	       ksym_probe_find_event(&planner->plan->definitions, planner->group, name);
}

static struct ksym_error *choose_event(struct planner *planner, const char *wanted,
				       const char **out)
{
	struct ksym_arena *arena = &planner->plan->definitions.arena;
	struct event event = { planner->group, ksym_arena_strdup(arena, wanted),
			       keep(planner, &planner->layout) };

	KSYM_TRY_ALLOC(event.wanted && event.layout);
	ksym_vec_for_each(known, &planner->events) {
		*out = known->name;
		if (planner->plan->can_share && ksym_streq(known->group, event.group) &&
		    ksym_streq(known->wanted, wanted) && ksym_streq(known->layout, event.layout))
			return NULL;
	}
	if (!planner->plan->force &&
	    ksym_probe_find_event(planner->plan->existing, planner->group, wanted))
		return ksym_error_coded(
			EEXIST,
			"the event %s:%s already exists; remove it with -d, add another with -f, or put NAME= before the probe",
			planner->group, wanted);

	event.name = event.wanted;
	for (unsigned int number = 1; is_taken(planner, event.name); number++)
		KSYM_TRY_ALLOC(event.name = ksym_arena_printf(arena, "%.*s_%u",
							      KSYM_PROBE_MAX_EVENT_NAME - 6, wanted,
							      number));
	KSYM_TRY_ALLOC(ksym_vec_push(&planner->events, event));
	*out = event.name;
	return NULL;
}

/* Each provider has its own group: "sdt_libc". */
static struct ksym_error *choose_marker_group(struct planner *planner,
					      const struct ksym_sdt_marker *marker)
{
	char *group =
		ksym_arena_printf(&planner->plan->definitions.arena, KSYM_PROBE_SDT_GROUP "%.*s",
				  LONGEST_STEM, marker->provider);

	KSYM_TRY_ALLOC(planner->group = group);
	for (; *group; group++)
		*group = is_name_char(*group) ? *group : '_';
	return NULL;
}

static struct ksym_error *add_site(struct planner *planner, const struct ksym_probe_site *site)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf place = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	struct ksym_probe_plan *plan = planner->plan;
	struct ksym_probe_definition definition = { .is_user = !plan->target->kernel,
						    .on_return = planner->expression->on_return };

	if (site->marker && !planner->expression->group)
		KSYM_TRY(choose_marker_group(planner, site->marker));
	definition.group = planner->group;
	KSYM_TRY(ksym_probe_put_place(plan->target, site, &place));
	put_default_name(planner, site, &name);
	KSYM_TRY(choose_event(planner,
			      planner->expression->event ? planner->expression->event
							 : ksym_buf_string(&name),
			      &definition.event));

	definition.place = keep(planner, &place);
	definition.arguments = keep(planner, &planner->arguments);
	KSYM_TRY_ALLOC(definition.place && definition.arguments && !name.failed);
	KSYM_TRY_ALLOC(ksym_vec_push(&plan->definitions.list, definition));
	return NULL;
}

static struct ksym_error *add_sites(struct planner *planner, struct ksym_probe_sites *sites,
				    bool lacking)
{
	ksym_vec_for_each(site, sites) {
		KSYM_TRY(add_arguments(planner, site));
		if (planner->lacks_variable == lacking)
			KSYM_TRY(add_site(planner, site));
	}
	return NULL;
}

/* A site without a variable is still probed, but without that field, so that no hit is lost. */
static struct ksym_error *report_missing(const struct planner *planner)
{
	const struct ksym_probe_expression *expression = planner->expression;

	for (size_t i = 0; i < expression->arguments.len; i++) {
		if (planner->missing[i] && !planner->fetched[i])
			return ksym_probe_syntax_error(
				expression->text, expression->arguments.at[i].position,
				"%s; -V shows what is there", planner->missing[i]);
		if (planner->missing[i])
			ksym_warn(planner->plan->target->symbol_opts->log,
				  "%s; such places get a numbered event without it",
				  planner->missing[i]);
	}
	ksym_vec_for_each(text, &planner->left_out)
		ksym_warn(planner->plan->target->symbol_opts->log, "%s; it is left out", *text);
	return NULL;
}

/* "probe", or for /usr/lib/libc.so.6, "probe_libc". */
static const char *default_group(struct ksym_probe_plan *plan)
{
	const char *file = plan->target->path ? ksym_basename(plan->target->path) : NULL;
	int len = 0;

	if (!file)
		return KSYM_PROBE_GROUP;
	while (is_name_char(file[len]) && len < LONGEST_STEM)
		len++;
	return ksym_arena_printf(&plan->definitions.arena, KSYM_PROBE_GROUP "_%.*s", len, file);
}

static struct ksym_error *plan_expression(struct planner *planner)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_sites sites = { 0 };
	const struct ksym_probe_expression *expression = planner->expression;
	struct ksym_probe_rules rules = planner->plan->rules;

	planner->group = expression->group ? ksym_arena_strdup(&planner->plan->definitions.arena,
							       expression->group)
					   : default_group(planner->plan);
	KSYM_TRY_ALLOC(planner->group);
	ksym_vec_for_each(argument, &expression->arguments)
		rules.with_variables |= argument->kind != KSYM_ARGUMENT_RAW;

	KSYM_TRY(ksym_probe_find_sites(planner->plan->target, expression, &rules, &sites));
	ksym_vec_for_each(site, &sites) {
		if (rules.with_variables && !expression->has_offset && !expression->has_address)
			KSYM_TRY(ksym_probe_skip_prologue(site));
	}
	/* The sites that have all the variables come first, and so get the unnumbered event. */
	KSYM_TRY(add_sites(planner, &sites, false));
	KSYM_TRY(add_sites(planner, &sites, true));
	return report_missing(planner);
}

struct ksym_error *ksym_probe_plan_add(struct ksym_probe_plan *plan,
				       const struct ksym_probe_expression *expression)
{
	struct planner planner = { plan, expression };
	struct ksym_error *err = plan_expression(&planner);

	ksym_vec_free(&planner.events);
	ksym_vec_free(&planner.left_out);
	ksym_buf_free(&planner.arguments);
	ksym_buf_free(&planner.layout);
	return err;
}
