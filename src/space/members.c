// SPDX-License-Identifier: MIT
/* The member and the type at an offset in a variable, and the offset of a member. */
#include "space/variables.h"
#include "type/path.h"

/* What is known about one byte. */
struct member {
	const char *path, *type; /* each may be NULL */
	uint64_t offset, size;	 /* in the variable */
};

struct request {
	struct ksym_variables *table;
	const struct ksym_variable *variable;
	const char *path; /* to follow; or NULL, to search for `offset` */
	uint64_t offset;
	bool is_pointee;
	const char *const *types; /* optional: what the pointer may point to */

	/* These outlive a jump out of libdw. */
	struct ksym_buf steps, text;
	struct member member;
};

static bool has_namesake(const struct ksym_variable_list *list,
			 const struct ksym_variable *variable)
{
	ksym_vec_for_each(other, list) {
		if (other != variable && ksym_streq(other->name, variable->name))
			return true;
	}
	return false;
}

static struct ksym_error *open_once(struct ksym_variables *table, bool *opened,
				    struct ksym_error *(*open)(struct ksym_variables *table))
{
	if (open && !*opened)
		KSYM_TRY(open(table));
	*opened = true;
	return NULL;
}

static struct ksym_error *find_type(struct request *request, struct ksym_type *type,
				    const char **name)
{
	struct ksym_variables *table = request->table;
	const struct ksym_variable *variable = request->variable;
	struct ksym_type_query query = { variable->name, variable->size, variable->section,
					 variable->value };

	/* Per-CPU symbols that start at zero do not move with the kernel. */
	if (!table->from_elf)
		query.value = variable->is_per_cpu && !table->per_cpu.at->start
				      ? variable->start
				      : variable->start - table->bias;
	KSYM_TRY(ksym_type_catalog_dwarf(&table->types, &query, type, name));
	/* A module's BTF needs a copy of the kernel's, and seldom has other variables. */
	if (type->ops || (table->image->kind == KSYM_IMAGE_MODULE && !variable->is_per_cpu))
		return NULL;
	KSYM_TRY(open_once(table, &table->btf_opened, table->ops->open_btf));
	KSYM_TRY(ksym_type_catalog_btf(&table->types, &query, type));
	if (type->ops &&
	    (has_namesake(&table->per_cpu, variable) || has_namesake(&table->statics, variable)))
		type->ops = NULL;
	return NULL;
}

static struct ksym_error *intern(struct request *request, const char **out)
{
	struct ksym_buf *text = &request->text;

	KSYM_TRY_ALLOC(!text->failed && !request->steps.failed &&
		       (*out = ksym_strings_intern(&request->table->strings, ksym_buf_string(text),
						   text->len)));
	text->len = 0;
	return NULL;
}

static struct ksym_error *search(void *context)
{
	struct request *request = context;
	const char *name = request->variable->name;
	bool big_endian = request->table->big_endian;
	struct ksym_type type;
	struct ksym_part part;

	KSYM_TRY(find_type(request, &type, &name));
	if (!type.ops && request->path && *request->path)
		return ksym_error_new("no DWARF or BTF was found that gives the type of %s", name);
	if (!type.ops)
		return NULL;

	if (request->path) {
		KSYM_TRY(ksym_type_follow(&type, request->path, big_endian, &part));
		ksym_buf_puts(&request->steps, request->path);
	} else if (request->variable->size || request->offset < type.size || !type.size) {
		part = request->is_pointee
			       ? ksym_type_path_to_pointee(&type, request->offset, request->types,
							   big_endian, &request->steps)
			       : ksym_type_path_at(&type, request->offset, big_endian,
						   &request->steps);
	} else {
		return NULL;
	}

	request->member.offset = part.offset;
	request->member.size = part.size;
	part.type.ops->put_declared(&part.type, &request->text);
	KSYM_TRY(intern(request, &request->member.type));
	if (!request->steps.len)
		return NULL;
	ksym_buf_puts(&request->text, name);
	ksym_buf_put(&request->text, request->steps.data, request->steps.len);
	return intern(request, &request->member.path);
}

static struct ksym_error *answer(struct request *request)
{
	struct ksym_variables *table = request->table;
	struct ksym_error *err;

	KSYM_TRY(open_once(table, &table->dwarf_opened, table->ops->open_dwarf));
	err = ksym_libdw_guard(&table->types.libdw, search, request);
	ksym_buf_free(&request->steps);
	ksym_buf_free(&request->text);

	/* After running out of memory, libdw's handle may only be closed. */
	if (err && ksym_error_code(err) == ENOMEM) {
		ksym_type_catalog_free(&table->types);
		table->dwarf_opened = table->btf_opened = false;
	}
	return err;
}

static void set_member(struct ksym_data_result *data, const struct member *member)
{
	data->member = member->path;
	data->type = member->type;
	if (member->path) {
		data->member_offset = data->offset - member->offset;
		data->member_size = member->size;
	}
}

static struct ksym_error *add_member(struct ksym_variables *table, struct ksym_data_result *data,
				     bool is_pointee, const char *const *types)
{
	const struct ksym_variable_list *list =
		data->memory == KSYM_MEMORY_PER_CPU ? &table->per_cpu : &table->statics;
	struct request request = { table, ksym_variable_at(list, data->private_offset),
				   .offset = data->offset, .is_pointee = is_pointee,
				   .types = types };
	struct ksym_map *cache = is_pointee ? &table->pointees : &table->members;
	struct member *known = ksym_map_get(cache, data->private_offset);

	if (!request.variable)
		return NULL;
	if (types) {
		KSYM_TRY(answer(&request));
		known = &request.member;
	} else if (!known) {
		KSYM_TRY(answer(&request));
		known = ksym_arena_copy(&table->strings.arena, &request.member, sizeof(*known));
		KSYM_TRY_ALLOC(known && ksym_map_put(cache, data->private_offset, known));
	}
	set_member(data, known);
	return NULL;
}

static struct ksym_error *add_part(struct ksym_data_result *data, bool is_pointee,
				   const char *const *types)
{
	struct ksym_variables *table;
	struct ksym_error *err;

	if (!data->symbol || data->memory == KSYM_MEMORY_CODE || data->type)
		return NULL;
	table = ksym_data_image(data)->variables;
	pthread_mutex_lock(&table->lock);
	err = add_member(table, data, is_pointee, types);
	pthread_mutex_unlock(&table->lock);
	return err;
}

struct ksym_error *ksym_data_add_member(struct ksym_data_result *data)
{
	return add_part(data, false, NULL);
}

struct ksym_error *ksym_data_add_pointee(struct ksym_data_result *data)
{
	return add_part(data, true, NULL);
}

struct ksym_error *ksym_data_add_typed_pointee(struct ksym_data_result *data,
					       const char *const *types)
{
	return add_part(data, true, types);
}

struct ksym_error *ksym_variables_follow(struct ksym_variables *table,
					 const struct ksym_variable *variable, const char *path,
					 struct ksym_data_result *data)
{
	struct request request = { table, variable, path };
	struct ksym_error *err;

	pthread_mutex_lock(&table->lock);
	err = answer(&request);
	pthread_mutex_unlock(&table->lock);
	KSYM_TRY(err);
	ksym_variables_describe(table, variable, request.member.offset, data);
	set_member(data, &request.member);
	return NULL;
}
