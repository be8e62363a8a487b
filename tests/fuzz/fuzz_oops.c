// SPDX-License-Identifier: MIT
/* A kernel log, in as many batches as it has parts, decoded with a small list of symbols. */
#include "fuzz/harness.h"
#include "oops/decode.h"

static const char kallsyms[] = "ffffffff81000000 T _text\n"
			       "ffffffff81000000 T _stext\n"
			       "ffffffff81000100 T schedule\n"
			       "ffffffff81000190 t read.isra.0\n"
			       "ffffffff81000200 t read.isra.0\n"
			       "ffffffff81000270 T asm_exc_page_fault\n"
			       "ffffffff81001000 T _etext\n"
			       "ffffffffc0000000 t toy_open\t[toy]\n"
			       "ffffffffc0000100 t toy_read\t[toy]\n";

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts)
{
	/* No program is there, so none runs. */
	KSYM_AUTO(ksym_freep) char *objdump = ksym_format("%s/objdump", symbol_opts->symfs);
	KSYM_AUTO(ksym_decoder_free) struct ksym_decoder decoder = { symbol_opts, objdump };

	symbol_opts->kallsyms =
		as_file((struct ksym_bytes){ (const uint8_t *)kallsyms, strlen(kallsyms) });
	while (input.size) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf out = { 0 };
		struct ksym_bytes log = take_part(&input);

		require_ok(ksym_decode(&decoder, (const char *)log.data, log.size, &out));
		require(out.len >= log.size);
	}
}
