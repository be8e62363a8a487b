// SPDX-License-Identifier: MIT
/* The records of BPF programs: their symbols, their code and their source lines. */
#include <bpf/bpf.h>

#include "btf/program.h"
#include "perfdata/piece.h"
#include "record/synthesize.h"

/* As in perf's recordings, the BPF_EVENT ties the KSYMBOL records before it to the program. */
static struct ksym_error *put_program(const struct ksym_perf_header *header,
				      const struct ksym_bpf_function *first,
				      const struct ksym_perf_sideband *load, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf packed = { 0 };

	if (first) {
		KSYM_TRY(ksym_bpf_program_pack(first, &packed));
		ksym_piece_encode(&(struct ksym_piece){ KSYM_PIECE_BPF_PROGRAM,
							-1,
							{ (uint8_t *)packed.data, packed.len } },
				  false, out);
	}
	ksym_perf_sideband_encode(header, load, out);
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}

struct ksym_error *ksym_synthesize_bpf_load(const struct ksym_perf_header *header,
					    const struct ksym_perf_sideband *load,
					    struct ksym_buf *out)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	const struct ksym_bpf_function *first;

	KSYM_TRY(ksym_bpf_program_from_kernel(load->bpf.id, 0, &arena, &first));
	return put_program(header, first, load, out);
}

struct ksym_error *ksym_synthesize_bpf(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
		const struct ksym_perf_sideband load = {
			PERF_RECORD_BPF_EVENT, .bpf = { PERF_BPF_EVENT_PROG_LOAD, .id = id }
		};
		const struct ksym_bpf_function *first;

		KSYM_TRY(ksym_bpf_program_from_kernel(id, 0, &arena, &first));
		for (const struct ksym_bpf_function *each = first; each; each = each->next) {
			const struct ksym_perf_sideband symbol = {
				.type = PERF_RECORD_KSYMBOL,
				.ksymbol = { each->start, each->size, PERF_RECORD_KSYMBOL_TYPE_BPF,
					     .name = each->name },
			};

			if (*each->name)
				ksym_perf_sideband_encode(header, &symbol, out);
		}
		if (first)
			KSYM_TRY(put_program(header, first, &load, out));
	}
	return NULL;
}
