// SPDX-License-Identifier: MIT
#include "space/image.h"

#include "elf/file.h"
#include "space/lines.h"
#include "space/variables.h"
#include "symtab/arch.h"

void ksym_image_init(struct ksym_image *image, const struct ksym_image_ops *ops,
		     enum ksym_image_kind kind)
{
	*image = (struct ksym_image){
		.ops = ops,
		.kind = kind,
		.dso = "[unknown]",
		.path = "[unknown]",
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

void ksym_image_destroy(struct ksym_image *image)
{
	ksym_vec_free(&image->verdicts);
	ksym_image_lines_free(image->lines);
	image->lines = NULL;
	ksym_variables_free(image->variables);
	image->variables = NULL;
}

struct ksym_error *ksym_image_load(struct ksym_image *image)
{
	struct ksym_error *err = NULL;

	if (!image->ops->load || atomic_load_explicit(&image->loaded, memory_order_acquire))
		return NULL;
	pthread_mutex_lock(&image->lock);
	if (!atomic_load_explicit(&image->loaded, memory_order_relaxed)) {
		err = image->ops->load(image);
		atomic_store_explicit(&image->loaded, !err, memory_order_release);
	}
	pthread_mutex_unlock(&image->lock);
	return err;
}

struct ksym_error *ksym_image_name_first(struct ksym_image *image, uint64_t offset,
					 struct ksym_answer *answer)
{
	if (image->ops->name_unloaded)
		KSYM_TRY(image->ops->name_unloaded(image, offset, answer));
	if (answer->symbol || answer->reason)
		return NULL;
	KSYM_TRY(ksym_image_load(image));
	image->ops->name(image, offset, answer);
	return NULL;
}

struct ksym_error *ksym_image_lock(struct ksym_image *image)
{
	if (!image->ops->name_unloaded)
		KSYM_TRY(ksym_image_load(image));
	pthread_mutex_lock(&image->lock);
	return NULL;
}

struct ksym_error *ksym_image_each_symbol(struct ksym_image *image, const char *name,
					  ksym_image_symbol_fn *visit, void *context)
{
	if (!image->ops->each_symbol)
		return NULL;
	KSYM_TRY(ksym_image_load(image));
	return image->ops->each_symbol(image, name, visit, context);
}

struct walk {
	struct ksym_image *image;
	ksym_image_symbol_fn *visit;
	void *context;
	bool stopped;
};

static bool visit_symbol(void *context, const struct ksym_symbol *symbol)
{
	struct walk *walk = context;

	walk->stopped = !walk->visit(walk->context, walk->image, symbol);
	return !walk->stopped;
}

struct ksym_error *ksym_image_visit(struct ksym_image *image, const struct ksym_symtab *table,
				    const struct ksym_symtab *more, const char *name,
				    ksym_image_symbol_fn *visit, void *context)
{
	struct walk walk = { image, visit, context };

	if (table)
		KSYM_TRY(ksym_symtab_find_name(table, name, visit_symbol, &walk));
	return more && !walk.stopped ? ksym_symtab_find_name(more, name, visit_symbol, &walk)
				     : NULL;
}

struct ksym_error *ksym_image_object(struct ksym_image *image, uint64_t offset,
				     enum ksym_object_use use, struct ksym_object *out)
{
	struct ksym_error *err;

	if (!image->ops->object)
		return ksym_error_coded(ENOENT, "no file holds the code of %s", image->dso);
	KSYM_TRY(ksym_image_lock(image));
	err = image->ops->object(image, offset, use, out);
	pthread_mutex_unlock(&image->lock);
	return err;
}

const struct ksym_elf_section *ksym_object_section(const struct ksym_object *object,
						   uint64_t *offset)
{
	const struct ksym_elf *elf = object->elf;

	*offset = object->address;
	if (elf->type == ET_REL)
		return object->section < elf->sections.len ? &elf->sections.at[object->section]
							   : NULL;
	ksym_vec_for_each(section, &elf->sections) {
		*offset = object->address - section->address;
		if ((section->flags & SHF_ALLOC) && !(section->flags & SHF_TLS) &&
		    *offset < section->size)
			return section;
	}
	return NULL;
}

static struct ksym_bytes bytes_from(struct ksym_bytes all, uint64_t offset)
{
	if (offset >= all.size)
		return (struct ksym_bytes){ 0 };
	return (struct ksym_bytes){ all.data + offset, all.size - offset };
}

struct ksym_bytes ksym_object_bytes(const struct ksym_object *object)
{
	const struct ksym_elf *elf = object->elf;
	struct ksym_bytes file = { elf->blob.data, elf->blob.size };
	uint64_t offset;
	const struct ksym_elf_section *section = ksym_object_section(object, &offset);

	if (section)
		return bytes_from(ksym_elf_section_bytes(elf, section), offset);
	ksym_vec_for_each(segment, &elf->segments) {
		struct ksym_bytes bytes = bytes_from(file, segment->offset);

		bytes.size = KSYM_MIN(bytes.size, segment->file_size);
		if (segment->type == PT_LOAD && object->address - segment->address < bytes.size)
			return bytes_from(bytes, object->address - segment->address);
	}
	return (struct ksym_bytes){ 0 };
}

struct ksym_error *ksym_image_read(struct ksym_image *image, uint64_t offset,
				   struct ksym_image_bytes *out)
{
	struct ksym_object object = { 0 };
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *no_file = ksym_image_object(image, offset, KSYM_OBJECT_CODE, &object);
	const struct ksym_elf *elf = object.elf;
	struct ksym_error *err;

	*out = (struct ksym_image_bytes){ 0 };
	if (!no_file) {
		*out = (struct ksym_image_bytes){ ksym_object_bytes(&object), elf->path,
						  ksym_arch_from_elf(elf->machine, elf->is_64),
						  elf->big_endian, object };
		return out->bytes.size
			       ? NULL
			       : ksym_error_new("%s does not hold the instructions", elf->path);
	}
	if (!image->ops->read || ksym_error_code(no_file) != ENOENT)
		return KSYM_TAKE(no_file);

	KSYM_TRY(ksym_image_lock(image));
	err = image->ops->read(image, offset, out);
	pthread_mutex_unlock(&image->lock);
	return err || out->bytes.size ? err : KSYM_TAKE(no_file);
}

static void give_reason(const struct ksym_image *image, uint64_t offset KSYM_UNUSED,
			struct ksym_answer *answer)
{
	answer->reason = container_of(image, struct ksym_nameless_image, image)->reason;
}

void ksym_nameless_image_init(struct ksym_nameless_image *nameless, enum ksym_reason reason)
{
	static const struct ksym_image_ops ops = { .name = give_reason };

	ksym_image_init(&nameless->image, &ops, KSYM_IMAGE_UNKNOWN);
	nameless->reason = reason;
}
