// SPDX-License-Identifier: MIT
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "perfdata/bpf_names.h"
#include "record/synthesize.h"

enum {
	MAX_FUNCTIONS = 512 /* of one program; the verifier allows 256 */
};

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MAX_FUNCTIONS];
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

/* Leaves `out` empty if the types cannot be read. */
static struct ksym_error *read_btf(uint32_t id, struct ksym_buf *out)
{
	struct bpf_btf_info info = { 0 };
	uint32_t size;

	if (!get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		return NULL;
	size = info.btf_size;
	KSYM_TRY_ALLOC(ksym_buf_reserve(out, size));
	info = (struct bpf_btf_info){ .btf = (uintptr_t)out->data, .btf_size = size };
	if (get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		out->len = KSYM_MIN(size, info.btf_size);
	return NULL;
}

struct output {
	const struct ksym_perf_header *header;
	struct ksym_buf *records;
};

static struct ksym_error *put_function(void *context, const struct ksym_perf_bpf_function *function)
{
	const struct output *output = context;
	const struct ksym_perf_sideband record = {
		.type = PERF_RECORD_KSYMBOL,
		.ksymbol = { function->start, function->size, PERF_RECORD_KSYMBOL_TYPE_BPF,
			     .name = function->name },
	};

	ksym_perf_sideband_encode(output->header, &record, output->records);
	return NULL;
}

#define CURSOR_OVER(object) ksym_cursor_make(&(object), sizeof(object), false)

static struct ksym_error *put_program(const struct program *program, struct output *output)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf types = { 0 };
	KSYM_AUTO(ksym_btf_free) struct ksym_btf btf = { 0 };
	struct ksym_bpf_program parts = {
		.info = CURSOR_OVER(program->info),
		.addresses = CURSOR_OVER(program->starts),
		.lengths = CURSOR_OVER(program->sizes),
		.func_info = CURSOR_OVER(program->functions),
		.btf = &btf,
	};

	if (program->info.nr_prog_tags)
		parts.tags = CURSOR_OVER(program->tags);
	if (program->info.nr_func_info)
		KSYM_TRY(read_btf(program->info.btf_id, &types));
	KSYM_TRY(ksym_btf_parse(ksym_cursor_make(types.data, types.len, false), &btf));
	return ksym_bpf_each_function(parts, put_function, output);
}

struct ksym_error *ksym_synthesize_bpf(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_freep) struct program *program = malloc(sizeof(*program));
	union bpf_attr attr;

	KSYM_TRY_ALLOC(program);
	for (uint32_t id = 0; call_bpf(BPF_PROG_GET_NEXT_ID, with_id(&attr, id)) == 0;) {
		id = attr.next_id;
		if (read_program(id, program))
			KSYM_TRY(put_program(program, &(struct output){ header, out }));
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
