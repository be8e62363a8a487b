// SPDX-License-Identifier: MIT
/* KSYMBOL records for the BPF programs that were loaded before the recording began. */
#include <bpf/bpf.h>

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

static bool get_info(int fd, void *info, uint32_t size)
{
	return fd >= 0 && bpf_obj_get_info_by_fd(fd, info, &size) == 0;
}

static bool read_program(uint32_t id, struct program *program)
{
	KSYM_AUTO(ksym_closep) int fd = bpf_prog_get_fd_by_id(id);
	struct bpf_prog_info sizes = { 0 }, *info = &program->info;

	/* Ask only for the arrays that this kernel reports: an older one rejects unknown fields. */
	if (!get_info(fd, &sizes, sizeof(sizes)) || sizes.nr_jited_ksyms > MAX_FUNCTIONS ||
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
	return get_info(fd, info, sizeof(*info));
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
	KSYM_AUTO(btf__freep)
	struct btf *btf =
		program->info.nr_func_info ? ksym_btf_from_kernel(program->info.btf_id) : NULL;
	struct ksym_bpf_program parts = {
		.info = CURSOR_OVER(program->info),
		.addresses = CURSOR_OVER(program->starts),
		.lengths = CURSOR_OVER(program->sizes),
		.func_info = CURSOR_OVER(program->functions),
		.btf = btf,
	};

	if (program->info.nr_prog_tags)
		parts.tags = CURSOR_OVER(program->tags);
	return ksym_bpf_each_function(parts, put_function, output);
}

struct ksym_error *ksym_synthesize_bpf(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_freep) struct program *program = malloc(sizeof(*program));

	KSYM_TRY_ALLOC(program);
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		if (read_program(id, program))
			KSYM_TRY(put_program(program, &(struct output){ header, out }));
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
