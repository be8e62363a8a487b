// SPDX-License-Identifier: MIT
#include "space/object.h"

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
