// SPDX-License-Identifier: MIT
#include "space/data.h"

#include "base/escape.h"
#include "space/reason.h"
#include "symtab/demangle.h"

static const struct {
	const char *name, *why;
} kinds[] = {
	[KSYM_MEMORY_UNKNOWN] = { "unknown", "no known code or variable lay at the address" },
	[KSYM_MEMORY_CODE] = { "code", "no symbol covers the address" },
	[KSYM_MEMORY_STATIC] = { "static", "no variable covers the address" },
	[KSYM_MEMORY_PER_CPU] = { "per-cpu", "no per-CPU variable covers the address" },
	[KSYM_MEMORY_DIRECT_MAP] = { "direct-map", "the address is in the direct map of memory" },
	[KSYM_MEMORY_VMALLOC] = { "vmalloc", "the address is in the vmalloc area" },
	[KSYM_MEMORY_PAGE_ARRAY] = { "page-array", "the address is in the array of struct page" },
	[KSYM_MEMORY_MODULE_AREA] = { "module-area",
				      "no known code or variable lay at the address" },
	[KSYM_MEMORY_NULL_PAGE] = { "null-page", "the address is a null pointer or close to one" },
	[KSYM_MEMORY_USER] = { "user", "the address is in user space" },
	[KSYM_MEMORY_STACK] = { "stack", "the address is on a stack" },
	[KSYM_MEMORY_HEAP] = { "heap", "the address is in the heap" },
	[KSYM_MEMORY_ANONYMOUS] = { "anonymous", "the address is in anonymous memory" },
	[KSYM_MEMORY_FILE] = { "file", "the address is in a mapped file" },
};

const char *ksym_memory_name(enum ksym_memory memory)
{
	return kinds[(unsigned int)memory < ARRAY_SIZE(kinds) ? memory : KSYM_MEMORY_UNKNOWN].name;
}

const char *ksym_data_why(const struct ksym_data_result *data)
{
	if (data->reason == KSYM_REASON_UNLOADED && data->memory == KSYM_MEMORY_STATIC)
		return "the address is in init data, which the kernel has freed";
	if (data->reason == KSYM_REASON_UNPLACED && data->memory == KSYM_MEMORY_STATIC)
		return "nothing says where the module's data was loaded";
	return data->reason == KSYM_REASON_UNMAPPED || data->reason == KSYM_REASON_GAP
		       ? kinds[data->memory].why
		       : ksym_reason_text(data->reason);
}

struct ksym_error *ksym_data_from_code(struct ksym_location location, struct ksym_data_result *data)
{
	struct ksym_answer answer;

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	if (answer.symbol)
		*data = (struct ksym_data_result){
			.address = data->address,
			.offset = answer.offset,
			.size = answer.size,
			.symbol = answer.symbol,
			.owner = location.image->owner,
			.section = answer.section,
			.source = answer.source,
			.cpu = -1,
			.memory = KSYM_MEMORY_CODE,
			.trust = answer.trust,
			.private_offset = location.offset,
			.private_image = location.image,
		};
	return NULL;
}

static void put_name(struct ksym_buf *out, const struct ksym_data_result *data, bool demangle)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	const char *member = data->member;
	uint64_t offset = member ? data->member_offset : data->offset;

	/* A path starts with the symbol where that is not the name in the source, as in C++. */
	if (!member || ksym_starts_with(member, data->symbol))
		ksym_buf_put_printable(out, ksym_shown_name(data->symbol, demangle, &scratch));
	if (member)
		ksym_buf_put_printable(out, ksym_starts_with(member, data->symbol)
						    ? member + strlen(data->symbol)
						    : member);
	if (offset) {
		ksym_buf_puts(out, "+0x");
		ksym_buf_put_hex(out, offset, 0, '0');
	}
}

/* For the other maps of a process, the kind of memory says as much as the owner. */
static bool has_file(const struct ksym_data_result *data)
{
	return data->owner && (data->memory < KSYM_MEMORY_USER || data->memory == KSYM_MEMORY_FILE);
}

void ksym_data_put(struct ksym_buf *out, const struct ksym_data_result *data, unsigned int flags)
{
	if (data->symbol)
		put_name(out, data, flags & KSYM_DATA_DEMANGLE);
	else
		ksym_buf_printf(out, "[%s]", ksym_memory_name(data->memory));
	if ((flags & KSYM_DATA_OWNER) && has_file(data) && !ksym_streq(data->owner, "vmlinux")) {
		ksym_buf_puts(out, " [");
		ksym_buf_put_printable(out, data->owner);
		ksym_buf_putc(out, ']');
	}
	if ((flags & KSYM_DATA_CPU) && data->cpu >= 0)
		ksym_buf_printf(out, " on CPU %d", data->cpu);
}
