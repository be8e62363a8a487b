// SPDX-License-Identifier: MIT
#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>

#include "capture/scan.h"

enum {
	MAX_FUNCTIONS = 512, /* of one program; the verifier allows 256 */
	MAX_NAME = 512,	     /* the kernel's limit for a symbol */
	BTF_KIND_NEWEST = 19,
};

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MAX_FUNCTIONS];
};

/* The names of a program's types, by id from 1. */
struct type_names {
	struct ksym_buf btf;
	KSYM_VEC(const char *) names;
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel wants all of the union that a command does not use to be zero. */
static union bpf_attr *with_id(union bpf_attr *attr, uint32_t id)
{
	memset(attr, 0, sizeof(*attr));
	attr->start_id = id;
	return attr;
}

static bool get_info(enum bpf_cmd open_command, uint32_t id, void *info, size_t size)
{
	union bpf_attr attr;
	KSYM_AUTO(ksym_closep) int fd = call_bpf(open_command, with_id(&attr, id));

	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = (uint32_t)size;
	attr.info.info = (uintptr_t)info;
	return fd >= 0 && call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0;
}

static bool read_program(uint32_t id, struct program *program)
{
	struct bpf_prog_info sizes = { 0 }, *info = &program->info;

	/* An older kernel refuses a question about fields that it lacks. */
	if (!get_info(BPF_PROG_GET_FD_BY_ID, id, &sizes, sizeof(sizes)) ||
	    sizes.nr_jited_ksyms > MAX_FUNCTIONS ||
	    sizes.nr_jited_func_lens != sizes.nr_jited_ksyms)
		return false;

	memset(program, 0, sizeof(*program));
	info->nr_jited_ksyms = info->nr_jited_func_lens = sizes.nr_jited_ksyms;
	info->jited_ksyms = (uintptr_t)program->starts;
	info->jited_func_lens = (uintptr_t)program->sizes;
	if (sizes.nr_prog_tags) {
		info->nr_prog_tags = MAX_FUNCTIONS;
		info->prog_tags = (uintptr_t)program->tags;
	}
	if (sizes.nr_func_info) {
		info->nr_func_info = MAX_FUNCTIONS;
		info->func_info_rec_size = sizeof(program->functions[0]);
		info->func_info = (uintptr_t)program->functions;
	}
	return get_info(BPF_PROG_GET_FD_BY_ID, id, info, sizeof(*info));
}

/* The bytes that follow a type's common part. */
static size_t type_tail_size(uint32_t info)
{
	static const uint8_t fixed[BTF_KIND_NEWEST + 1] = { [BTF_KIND_INT] = 4,
							    [BTF_KIND_ARRAY] = 12,
							    [BTF_KIND_VAR] = 4,
							    [BTF_KIND_DECL_TAG] = 4 };
	static const uint8_t each[BTF_KIND_NEWEST + 1] = {
		[BTF_KIND_STRUCT] = 12,	   [BTF_KIND_UNION] = 12,   [BTF_KIND_ENUM] = 8,
		[BTF_KIND_FUNC_PROTO] = 8, [BTF_KIND_DATASEC] = 12, [BTF_KIND_ENUM64] = 12
	};
	uint32_t kind = BTF_INFO_KIND(info);

	return kind > BTF_KIND_NEWEST ? SIZE_MAX : fixed[kind] + each[kind] * BTF_INFO_VLEN(info);
}

static struct ksym_cursor btf_section(const struct ksym_buf *btf, uint64_t offset, uint32_t size)
{
	struct ksym_cursor in = ksym_cursor_make(btf->data, btf->len, false);

	ksym_cursor_take(&in, offset);
	return ksym_cursor_split(&in, size);
}

static struct ksym_error *read_type_names(uint32_t btf_id, struct type_names *out)
{
	struct bpf_btf_info info = { 0 };
	struct ksym_cursor types, strings;
	struct btf_header header;

	if (!get_info(BPF_BTF_GET_FD_BY_ID, btf_id, &info, sizeof(info)))
		return NULL;
	KSYM_TRY_ALLOC(ksym_buf_reserve(&out->btf, info.btf_size));
	info = (struct bpf_btf_info){ .btf = (uintptr_t)out->btf.data, .btf_size = info.btf_size };
	out->btf.len = info.btf_size;
	if (info.btf_size < sizeof(header) ||
	    !get_info(BPF_BTF_GET_FD_BY_ID, btf_id, &info, sizeof(info)))
		return NULL;

	memcpy(&header, out->btf.data, sizeof(header));
	types = btf_section(&out->btf, (uint64_t)header.hdr_len + header.type_off, header.type_len);
	strings = btf_section(&out->btf, (uint64_t)header.hdr_len + header.str_off, header.str_len);
	while (types.left) {
		struct ksym_cursor name = strings;
		uint32_t kind_and_count;

		ksym_cursor_take(&name, ksym_cursor_u32(&types));
		kind_and_count = ksym_cursor_u32(&types);
		ksym_cursor_u32(&types);
		ksym_cursor_take(&types, type_tail_size(kind_and_count));
		KSYM_TRY_ALLOC(ksym_vec_push(&out->names, ksym_cursor_string(&name)));
	}
	return NULL;
}

static void free_type_names(struct type_names *types)
{
	ksym_buf_free(&types->btf);
	ksym_vec_free(&types->names);
}

/* What follows the tag in the kernel's name for the function; NULL if that cannot be known. */
static const char *function_name(const struct program *program, const struct type_names *types,
				 uint32_t index)
{
	uint32_t type = program->functions[index].type_id;

	if (!program->info.nr_func_info)
		return program->info.nr_jited_ksyms > 1 ? "F" : program->info.name;
	return type && type <= types->names.len ? types->names.at[type - 1] : NULL;
}

static struct ksym_error *put_program(const struct ksym_perf_header *header,
				      const struct program *program, struct ksym_buf *out)
{
	KSYM_AUTO(free_type_names) struct type_names types = { 0 };
	const struct bpf_prog_info *info = &program->info;

	if (info->nr_func_info)
		KSYM_TRY(read_type_names(info->btf_id, &types));

	for (uint32_t i = 0; i < info->nr_jited_ksyms; i++) {
		const char *function = function_name(program, &types, i);
		const uint8_t *tag = info->nr_prog_tags ? program->tags[i] : info->tag;
		struct ksym_perf_sideband record = { .type = PERF_RECORD_KSYMBOL };
		char name[MAX_NAME];

		if (!function || !program->starts[i])
			continue;
		snprintf(name, sizeof(name), "bpf_prog_%016llx%s%s",
			 (unsigned long long)ksym_load_u64(tag, !KSYM_HOST_BIG_ENDIAN),
			 *function ? "_" : "", function);
		record.ksymbol.start = program->starts[i];
		record.ksymbol.size = program->sizes[i];
		record.ksymbol.type = PERF_RECORD_KSYMBOL_TYPE_BPF;
		record.ksymbol.name = name;
		ksym_perf_sideband_encode(header, &record, out);
	}
	return NULL;
}

struct ksym_error *ksym_scan_bpf(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_freep) struct program *program = malloc(sizeof(*program));
	union bpf_attr attr;

	KSYM_TRY_ALLOC(program);
	for (uint32_t id = 0; call_bpf(BPF_PROG_GET_NEXT_ID, with_id(&attr, id)) == 0;) {
		id = attr.next_id;
		if (read_program(id, program))
			KSYM_TRY(put_program(header, program, out));
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
