// SPDX-License-Identifier: MIT
#include "oops/listing.h"

#include "annotate/disassemble.h"
#include "elf/file.h"

enum {
	ADDRESS_WIDTH = 6,
	BYTES_WIDTH = 24,
	LONGEST_INSTRUCTION = 16,
	MAX_FUNCTION_SIZE = 256 << 10,
};

/*
 * Where instructions vary in size, the printed bytes may start inside one. The file tells where the
 * first whole one starts: at the function's start, or by disassembling from there. Else it is 0.
 */
static struct ksym_error *find_first(const struct ksym_oops_listing *listing, struct ksym_code code,
				     size_t *first)
{
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly head = { 0 };
	const struct ksym_oops_code *printed = listing->code;
	struct ksym_image_bytes file = { 0 };
	struct ksym_location pc = listing->pc;
	struct ksym_answer answer;
	uint64_t hidden;

	if (!pc.image || printed->word_size > 2)
		return NULL;
	KSYM_TRY(ksym_image_name(pc.image, pc.offset, &answer));
	if (!answer.symbol || answer.offset > MAX_FUNCTION_SIZE)
		return NULL;
	KSYM_TRY(
		ksym_error_only_nomem(ksym_image_read(pc.image, pc.offset - answer.offset, &file)));
	if (file.bytes.size <= answer.offset ||
	    file.bytes.data[answer.offset] != printed->bytes[printed->fault])
		return NULL;
	if (answer.offset <= printed->fault) {
		*first = printed->fault - answer.offset;
		return NULL;
	}

	hidden = answer.offset - printed->fault;
	code.bytes = (struct ksym_bytes){ file.bytes.data, KSYM_MIN(hidden + LONGEST_INSTRUCTION,
								    answer.offset + 1) };
	KSYM_TRY(ksym_disassemble(&code, &head));
	ksym_vec_for_each(instruction, &head.instructions) {
		if (instruction->address >= hidden) {
			*first = instruction->address - hidden;
			break;
		}
	}
	return NULL;
}

/* In two runs, so that the faulting instruction is right whatever comes before it. */
static struct ksym_error *disassemble(const struct ksym_oops_listing *listing,
				      struct ksym_disassembly *out)
{
	const struct ksym_oops_code *printed = listing->code;
	struct ksym_code code = { ksym_oops_code_arch(printed, listing->arch),
				  .objdump = listing->objdump };
	struct ksym_object object = { 0 };
	size_t first = 0;

	if (!code.arch)
		return ksym_error_new(
			"neither the log nor the symbol files show an architecture that ksym can disassemble");
	code.thumb = code.arch->elf_machine == EM_ARM && printed->word_size == 2;
	if (code.arch->elf_machine == EM_MIPS && listing->pc.image)
		KSYM_TRY(ksym_error_only_nomem(ksym_image_object(
			listing->pc.image, listing->pc.offset, KSYM_OBJECT_DEBUG, &object)));
	code.elf_flags = object.elf ? object.elf->flags : 0;

	KSYM_TRY(find_first(listing, code, &first));
	code.address = first;
	code.bytes = (struct ksym_bytes){ printed->bytes + first, printed->fault - first };
	KSYM_TRY(ksym_disassemble(&code, out));
	code.address = printed->fault;
	code.bytes = (struct ksym_bytes){ printed->bytes + printed->fault,
					  printed->size - printed->fault };
	return ksym_disassemble(&code, out);
}

/* Groups the bytes into words of the size that the kernel printed. */
static void put_bytes(struct ksym_buf *out, const struct ksym_oops_code *code,
		      const struct ksym_instruction *instruction)
{
	size_t end = KSYM_MIN(instruction->address + instruction->size, code->size),
	       start = out->len;

	for (size_t word = instruction->address; word < end; word += code->word_size) {
		for (size_t at = KSYM_MIN(word + code->word_size, end); at-- > word;)
			ksym_buf_put_hex(out, code->bytes[at], 2, '0');
		ksym_buf_putc(out, ' ');
	}
	ksym_buf_fill(out, ' ', BYTES_WIDTH - KSYM_MIN(out->len - start, BYTES_WIDTH));
}

struct ksym_error *ksym_oops_put_listing(struct ksym_buf *out,
					 const struct ksym_oops_listing *listing,
					 const char *separator)
{
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly disassembly = { 0 };
	const struct ksym_oops_code *code = listing->code;

	KSYM_TRY(disassemble(listing, &disassembly));
	ksym_vec_for_each(instruction, &disassembly.instructions) {
		ksym_buf_puts(out, separator);
		ksym_buf_put_hex(out, instruction->address, ADDRESS_WIDTH, ' ');
		ksym_buf_puts(out, ":  ");
		put_bytes(out, code, instruction);
		ksym_buf_puts(out, instruction->text);
		if (instruction->address ==
		    code->fault + (code->in_delay_slot ? code->word_size : 0))
			ksym_buf_puts(out, "    <-- faulting instruction");
	}
	return NULL;
}
