// SPDX-License-Identifier: MIT
#include "probe/convention.h"

#include <inttypes.h>

/* The kernel's names for the registers, in the order of their DWARF numbers. */
static const struct {
	uint16_t machine;
	const char *prefix; /* of those that are just numbered, from 0 */
	unsigned int numbered;
	const char *others;
} register_names[] = {
	{ EM_X86_64, NULL, 0, "ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15" },
	{ EM_386, NULL, 0, "ax cx dx bx sp bp si di" },
	{ EM_AARCH64, "x", 31, "sp" },
	{ EM_ARM, "r", 11, "fp ip sp lr pc" },
	{ EM_PPC64, "gpr", 32, "" },
	{ EM_PPC, "gpr", 32, "" },
	{ EM_S390, "r", 16, "" },
	{ EM_RISCV, NULL, 0,
	  "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6" },
};

struct ksym_error *ksym_probe_put_register(uint16_t machine, uint64_t number, struct ksym_buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(register_names); i++) {
		const char *name = register_names[i].others;

		if (register_names[i].machine != machine)
			continue;
		if (number < register_names[i].numbered) {
			ksym_buf_printf(out, "%%%s%" PRIu64, register_names[i].prefix, number);
			return NULL;
		}
		for (uint64_t skipped = register_names[i].numbered; skipped < number && *name;
		     skipped++) {
			name += strcspn(name, " ");
			name += *name == ' ';
		}
		if (*name) {
			ksym_buf_printf(out, "%%%.*s", (int)strcspn(name, " "), name);
			return NULL;
		}
	}
	return ksym_error_coded(ENODATA, "is in a register that probes cannot read");
}

bool ksym_probe_is_callee_saved(uint16_t machine, uint64_t number)
{
	switch (machine) {
	case EM_X86_64:
		return number == 3 || number == 6 || (number >= 12 && number <= 15);
	case EM_386:
		return number == 3 || (number >= 5 && number <= 7);
	case EM_AARCH64:
		return number >= 19 && number <= 29;
	case EM_ARM:
		return number >= 4 && number <= 11;
	case EM_PPC64:
	case EM_PPC:
		return number >= 14 && number <= 31;
	case EM_S390:
		return number >= 7 && number <= 13;
	case EM_RISCV:
		return number == 8 || number == 9 || (number >= 18 && number <= 27);
	default:
		return false;
	}
}

enum large {
	LARGE_UNKNOWN,
	LARGE_ON_STACK,
	LARGE_BY_ADDRESS,
};

/* i386 is missing: BTF does not tell asmlinkage functions, whose arguments are all on the stack. */
static const struct convention {
	uint16_t machine;
	uint8_t count, registers[8]; /* by their DWARF numbers */
	int8_t stack_pointer;
	uint16_t stack_offset;	  /* of the first argument on the stack */
	bool has_pairs;		  /* a structure of two words takes two registers */
	enum large large;	  /* how a structure of more words is passed */
	bool has_result_register; /* the address for a large result takes no argument register */
} conventions[] = {
	{ EM_X86_64, 6, { 5, 4, 1, 2, 8, 9 }, 7, 8, true, LARGE_ON_STACK },
	{ EM_AARCH64, 8, { 0, 1, 2, 3, 4, 5, 6, 7 }, 31, 0, true, LARGE_BY_ADDRESS, true },
	{ EM_RISCV, 8, { 10, 11, 12, 13, 14, 15, 16, 17 }, 2, 0, true, LARGE_BY_ADDRESS },
	{ EM_ARM, 4, { 0, 1, 2, 3 }, 13, 0 },
	{ EM_S390, 5, { 2, 3, 4, 5, 6 }, -1 },
	{ EM_PPC64, 8, { 3, 4, 5, 6, 7, 8, 9, 10 }, -1 },
	{ EM_PPC, 8, { 3, 4, 5, 6, 7, 8, 9, 10 }, -1 },
};

/* The state while arguments are assigned to registers and the stack, from the first. */
struct call {
	const struct convention *convention;
	const struct btf *btf;
	uint64_t word;
	bool big_endian;
	unsigned int registers; /* used so far */
	uint64_t stack;
	unsigned int searched;
};

struct slot {
	bool on_stack, by_address;
	uint64_t at; /* an index among the registers, or a distance on the stack */
	uint64_t size;
};

/* Whether it holds only integers and pointers of up to a word, each at its natural alignment. */
static bool is_plain(struct call *call, uint32_t id, uint64_t offset, int depth)
{
	struct ksym_type bare;
	const struct btf_type *type;

	if (depth > KSYM_MAX_TYPE_DEPTH || ++call->searched > KSYM_MAX_MEMBERS_SEARCHED ||
	    !ksym_type_from_btf(call->btf, id, &bare) || bare.is_only_declared)
		return false;
	type = btf__type_by_id(call->btf, bare.id);
	if (btf_is_array(type))
		return is_plain(call, btf_array(type)->type, offset, depth + 1);
	if (!btf_is_composite(type))
		return !btf_is_float(type) && bare.size && bare.size <= call->word &&
		       offset % bare.size == 0;
	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		if (!btf_member_bitfield_size(type, i) &&
		    !is_plain(call, btf_members(type)[i].type,
			      offset + btf_member_bit_offset(type, i) / 8, depth + 1))
			return false;
	}
	return true;
}

/* BTF has no alignments. A structure of two words is aligned to one if it has data in both. */
static bool fills_both_words(const struct call *call, const struct ksym_type *pair)
{
	const struct btf_type *type = btf__type_by_id(call->btf, pair->id);
	uint32_t last = btf_vlen(type) - 1;

	return btf_is_composite(type) && btf_vlen(type) &&
	       btf_member_bit_offset(type, last) / 8 +
			       ksym_btf_size(call->btf, btf_members(type)[last].type) >
		       call->word;
}

static bool take_stack(struct call *call, struct slot *slot)
{
	/* A size that is a multiple of two words may come with that alignment, or a larger one. */
	if (call->convention->stack_pointer < 0 ||
	    (call->stack && slot->size % (2 * call->word) == 0))
		return false;
	slot->on_stack = true;
	slot->at = call->stack;
	call->stack += (slot->size + call->word - 1) / call->word * call->word;
	return true;
}

/* False if its place is not certain, and so neither is that of any later argument. */
static bool assign(struct call *call, uint32_t id, struct slot *slot)
{
	const struct convention *convention = call->convention;
	struct ksym_type type;
	unsigned int words;

	if (!ksym_type_from_btf(call->btf, id, &type) || !type.size)
		return false;
	*slot = (struct slot){ .size = type.size };
	if (type.kind == KSYM_TYPE_STRUCTURE && type.size > 2 * call->word) {
		if (convention->large != LARGE_BY_ADDRESS)
			return convention->large == LARGE_ON_STACK && take_stack(call, slot);
		*slot = (struct slot){ .by_address = true, .size = call->word };
	} else if (!is_plain(call, id, 0, 0)) {
		return false;
	} else if (type.kind == KSYM_TYPE_STRUCTURE && type.size <= call->word) {
		/* These pass the address of a structure, s390 only of one with an odd size. */
		slot->by_address =
			convention->machine == EM_PPC ||
			(convention->machine == EM_S390 && (type.size & (type.size - 1)));
		/* On PowerPC a transparent union, which BTF does not mark, is passed by value. */
		if (convention->machine == EM_PPC &&
		    btf_is_union(btf__type_by_id(call->btf, type.id)))
			return false;
	} else if (type.size > call->word &&
		   (!convention->has_pairs || !fills_both_words(call, &type))) {
		return false;
	}

	words = slot->size > call->word ? 2 : 1;
	if (call->registers + words <= convention->count) {
		slot->at = call->registers;
		call->registers += words;
		return true;
	}
	/* On x86-64, later arguments use the register that is left. The others split or skip it. */
	if (call->registers < convention->count && convention->machine != EM_X86_64)
		return false;
	return take_stack(call, slot);
}

/* A result that is returned in memory makes its address the first argument. */
static bool assign_result(struct call *call, uint32_t id)
{
	const struct convention *convention = call->convention;
	struct ksym_type type;

	if (convention->has_result_register || !ksym_type_from_btf(call->btf, id, &type) ||
	    type.kind != KSYM_TYPE_STRUCTURE)
		return true;
	if (type.size > 2 * call->word || convention->machine == EM_S390 ||
	    (convention->machine == EM_ARM && type.size > call->word)) {
		call->registers++;
		return true;
	}
	/* PowerPC's ABIs differ in this. */
	return convention->machine != EM_PPC64 && convention->machine != EM_PPC && type.size &&
	       is_plain(call, id, 0, 0);
}

static struct ksym_error *put_slot(const struct call *call, const struct slot *slot,
				   bool is_structure, struct ksym_probe_value *out)
{
	const struct convention *convention = call->convention;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf stack_pointer = { 0 };
	uint64_t offset = convention->stack_offset + slot->at;

	if (!slot->on_stack && slot->size > call->word)
		return ksym_error_coded(ENODATA,
					"is split over two registers, which a probe cannot join");
	if (call->big_endian && !slot->by_address && slot->size < call->word &&
	    (is_structure || slot->on_stack))
		return ksym_error_coded(ENODATA,
					"fills only a part of a word, and BTF does not tell which");
	out->kind = slot->on_stack || slot->by_address ? KSYM_VALUE_MEMORY : KSYM_VALUE_DIRECT;
	if (!slot->on_stack)
		return ksym_probe_put_register(convention->machine, convention->registers[slot->at],
					       &out->base);

	KSYM_TRY(ksym_probe_put_register(convention->machine, (uint64_t)convention->stack_pointer,
					 &stack_pointer));
	if (slot->by_address)
		ksym_buf_printf(&out->base, "+%" PRIu64 "(%s)", offset,
				ksym_buf_string(&stack_pointer));
	else
		ksym_buf_puts(&out->base, ksym_buf_string(&stack_pointer));
	out->offset = slot->by_address ? 0 : (int64_t)offset;
	KSYM_TRY_ALLOC(!stack_pointer.failed);
	return NULL;
}

struct ksym_error *ksym_probe_locate_parameter(const struct ksym_arch *arch, const struct btf *btf,
					       const struct btf_type *prototype, uint32_t index,
					       struct ksym_probe_value *out)
{
	struct call call = { NULL, btf, arch->address_bits / 8,
			     btf__endianness(btf) == BTF_BIG_ENDIAN };
	const struct btf_param *parameters = btf_params(prototype);
	struct ksym_type type = { 0 };
	struct slot slot = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
		if (conventions[i].machine == arch->elf_machine)
			call.convention = &conventions[i];
	}
	if (!call.convention)
		return ksym_error_coded(ENODATA,
					"needs DWARF: on %s, BTF does not tell where arguments are",
					arch->name);
	if (!assign_result(&call, prototype->type))
		return ksym_error_coded(
			ENODATA,
			"needs DWARF: BTF does not tell whether the result's address takes the first register");
	for (uint32_t i = 0; i <= index; i++) {
		if (!assign(&call, parameters[i].type, &slot))
			return ksym_error_coded(
				ENODATA, "needs DWARF: BTF does not tell how argument %u is passed",
				i + 1);
	}
	ksym_type_from_btf(btf, parameters[index].type, &type);
	return put_slot(&call, &slot, type.kind == KSYM_TYPE_STRUCTURE, out);
}

struct ksym_error *ksym_probe_locate_result(const struct ksym_arch *arch,
					    const struct ksym_type *type,
					    struct ksym_probe_value *out)
{
	uint16_t machine = arch->elf_machine;

	if (type->size > arch->address_bits / 8u)
		return ksym_error_coded(ENODATA, "is larger than the register that a probe reads");
	if (type->kind == KSYM_TYPE_STRUCTURE && machine != EM_X86_64 && machine != EM_AARCH64 &&
	    machine != EM_RISCV)
		return ksym_error_coded(ENODATA, "is a structure, which %s may return in memory",
					arch->name);
	ksym_buf_puts(&out->base, "$retval");
	return NULL;
}
