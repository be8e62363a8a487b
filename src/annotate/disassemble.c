// SPDX-License-Identifier: MIT
#include "annotate/disassemble.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "annotate/subprocess.h"
#include "base/escape.h"
#include "base/file.h"

static const struct target {
	uint16_t elf_machine;
	const char *bfd_name;
	const char *triples[2]; /* of cross tools; the first names Debian's package */
} targets[] = {
	{ EM_X86_64, "i386:x86-64", { "x86_64-linux-gnu" } },
	{ EM_386, "i386", { "i686-linux-gnu", "x86_64-linux-gnu" } },
	{ EM_AARCH64, "aarch64", { "aarch64-linux-gnu" } },
	{ EM_ARM, "arm", { "arm-linux-gnueabihf", "arm-linux-gnueabi" } },
	{ EM_PPC64, "powerpc:common64", { "powerpc64le-linux-gnu", "powerpc64-linux-gnu" } },
	{ EM_S390, "s390:64-bit", { "s390x-linux-gnu" } },
	{ EM_RISCV, "riscv:rv64", { "riscv64-linux-gnu" } },
	{ EM_MIPS, NULL, { "mips-linux-gnu", "mipsel-linux-gnu" } },
	{ EM_LOONGARCH, "loongarch64", { "loongarch64-linux-gnu" } },
};

/* Release 6 of MIPS reuses opcodes. The top four bits of e_flags are the ISA. */
static const char *mips_bfd_name(const struct ksym_code *code)
{
	bool is_r6 = code->elf_flags >> 28 >= 9;

	if (code->arch->address_bits == 64)
		return is_r6 ? "mips:isa64r6" : "mips:isa64r2";
	return is_r6 ? "mips:isa32r6" : "mips:isa32r2";
}

static struct ksym_error *run_objdump(const char *program, const struct target *target,
				      const struct ksym_code *code, struct ksym_blob *output)
{
	char start[48];
	const char *argv[16] = {
		program,
		"--disassemble-all",
		"--disassemble-zeroes",
		"--no-show-raw-insn",
		"--target=binary",
		"-m",
		target->bfd_name ?: mips_bfd_name(code),
		code->big_endian ? "-EB" : "-EL",
		start,
		"/proc/self/fd/0",
	};
	const char **next = argv;

	snprintf(start, sizeof(start), "--adjust-vma=0x%" PRIx64, code->address);
	while (*next)
		next++;
	if (code->thumb)
		*next++ = "-Mforce-thumb";
	if (code->style) {
		*next++ = "-M";
		*next = code->style;
	}
	return ksym_run_program(argv, code->bytes, output);
}

static bool is_native(const struct target *target)
{
	struct utsname host;
	uint16_t machine = uname(&host) ? EM_NONE : ksym_arch_from_uname(host.machine)->elf_machine;

	return machine == target->elf_machine ||
	       (machine == EM_X86_64 && target->elf_machine == EM_386);
}

static struct ksym_error *missing_objdump(const struct target *target, const struct ksym_arch *arch)
{
	char package[48] = "binutils";

	if (!is_native(target))
		snprintf(package, sizeof(package), "binutils-%s", target->triples[0]);
	for (char *at = package; (at = strchr(at, '_'));)
		*at = '-';
	return ksym_error_coded(ENOENT, "no objdump for %s was found; install the package %s",
				arch->name, package);
}

static struct ksym_error *run_any_objdump(const struct target *target, const struct ksym_code *code,
					  struct ksym_blob *output)
{
	bool native = is_native(target);
	struct ksym_error *err;

	for (size_t i = 0; !native && i < ARRAY_SIZE(target->triples) && target->triples[i]; i++) {
		char program[48];

		snprintf(program, sizeof(program), "%s-objdump", target->triples[i]);
		err = run_objdump(program, target, code, output);
		if (!err || ksym_error_code(err) != ENOENT)
			return err;
		ksym_error_free(err);
	}

	/* The plain one may have been built for every architecture. */
	err = run_objdump("objdump", target, code, output);
	if (!err || (ksym_error_code(err) != ENOENT && (native || ksym_error_code(err) != EINVAL)))
		return err;
	ksym_error_free(err);
	return missing_objdump(target, code->arch);
}

static const char *tidy_text(char *text, struct ksym_arena *arena)
{
	enum {
		MNEMONIC_WIDTH = 7
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf line = { 0 };

	for (char *part; (part = strsep(&text, "\t"));) {
		if (*part && line.len)
			ksym_buf_fill(&line, ' ',
				      line.len < MNEMONIC_WIDTH ? MNEMONIC_WIDTH - line.len : 1);
		ksym_buf_put_printable(&line, part);
	}
	while (line.len && line.data[line.len - 1] == ' ')
		line.len--;
	return line.failed ? NULL : ksym_arena_strdup(arena, ksym_buf_string(&line));
}

/* An instruction's line is "ADDRESS:<tab>TEXT". */
static struct ksym_error *parse_listing(const struct ksym_code *code, char *listing,
					struct ksym_disassembly *out)
{
	size_t first = out->instructions.len;
	uint64_t next = 0;

	for (char *line; (line = strsep(&listing, "\n"));) {
		char *end;
		uint64_t offset = strtoull(line, &end, 16) - code->address;
		struct ksym_instruction instruction = { code->address + offset };

		if (end == line || !ksym_starts_with(end, ":\t") || offset < next ||
		    offset >= code->bytes.size)
			continue;
		if (out->instructions.len > first)
			ksym_vec_last(&out->instructions)->size = (uint32_t)(offset - (next - 1));
		next = offset + 1;

		instruction.size = (uint32_t)(code->bytes.size - offset);
		KSYM_TRY_ALLOC(instruction.text = tidy_text(end + 2, &out->arena));
		KSYM_TRY_ALLOC(ksym_vec_push(&out->instructions, instruction));
	}
	return next ? NULL : ksym_error_new("objdump printed no instructions");
}

struct ksym_error *ksym_disassemble(const struct ksym_code *code, struct ksym_disassembly *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob listing = { 0 };
	const struct target *target = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (targets[i].elf_machine == code->arch->elf_machine)
			target = &targets[i];
	}
	if (!target)
		return ksym_error_new("cannot disassemble code of an unknown architecture");
	if (!code->bytes.size)
		return NULL;

	KSYM_TRY(code->objdump ? run_objdump(code->objdump, target, code, &listing)
			       : run_any_objdump(target, code, &listing));
	return parse_listing(code, (char *)listing.data, out);
}

void ksym_disassembly_free(struct ksym_disassembly *disassembly)
{
	ksym_vec_free(&disassembly->instructions);
	ksym_arena_free(&disassembly->arena);
}
