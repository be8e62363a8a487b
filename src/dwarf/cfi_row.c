// SPDX-License-Identifier: MIT
/* Runs the DW_CFA_* instructions of an FDE to get the row for one address. */
#include <dwarf.h>

#include "dwarf/cfi_table.h"
#include "dwarf/encoding.h"

enum {
	SHORT_OPERAND = 0x3f, /* the operand of advance_loc, offset and restore */
	MOST_REMEMBERED = 16,

	/* arm64 pointer authentication. Ignored: the unwinder always strips the signature.
	 */
	NEGATE_RA_STATE_WITH_PC = 0x2c,
	NEGATE_RA_STATE = 0x2d,
};

struct machine {
	const struct ksym_cfi *table;
	const struct ksym_cie *cie;
	struct ksym_cursor in;
	uint64_t address;
	struct ksym_cfi_row row, initial;
	unsigned int depth;
	struct ksym_cfi_row *remembered;
};

static uint64_t take_offset(struct machine *machine, bool is_signed)
{
	return ksym_cursor_leb128(&machine->in, is_signed) * machine->cie->data_factor;
}

static struct ksym_bytes take_expression(struct ksym_cursor *in)
{
	struct ksym_cursor block = ksym_cursor_split(in, ksym_cursor_uleb128(in));

	return (struct ksym_bytes){ block.at, block.left };
}

static struct ksym_cfi_rule numbered(enum ksym_cfi_how how, uint64_t number)
{
	return (struct ksym_cfi_rule){ how, .number = number };
}

static struct ksym_cfi_rule take_rule(struct machine *machine, uint8_t opcode, uint64_t number)
{
	struct ksym_cursor *in = &machine->in;

	switch (opcode) {
	case DW_CFA_undefined:
		return numbered(KSYM_CFI_UNDEFINED, 0);
	case DW_CFA_same_value:
		return numbered(KSYM_CFI_SAME, 0);
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return numbered(KSYM_CFI_AT_OFFSET,
				take_offset(machine, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_GNU_negative_offset_extended:
		return numbered(KSYM_CFI_AT_OFFSET, -take_offset(machine, false));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return numbered(KSYM_CFI_IS_OFFSET,
				take_offset(machine, opcode == DW_CFA_val_offset_sf));
	case DW_CFA_register:
		return numbered(KSYM_CFI_IN_REGISTER, ksym_cursor_uleb128(in));
	case DW_CFA_expression:
		return (struct ksym_cfi_rule){ KSYM_CFI_AT_EXPRESSION,
					       .expression = take_expression(in) };
	case DW_CFA_val_expression:
		return (struct ksym_cfi_rule){ KSYM_CFI_IS_EXPRESSION,
					       .expression = take_expression(in) };
	case DW_CFA_restore_extended:
		return machine->initial.registers[number < KSYM_CFI_REGISTERS ? number : 0];
	default:
		in->failed = true;
		return numbered(KSYM_CFI_UNSAID, 0);
	}
}

static void change_register(struct machine *machine, uint8_t opcode, uint64_t number)
{
	struct ksym_cfi_rule rule = take_rule(machine, opcode, number);

	if (number < KSYM_CFI_REGISTERS)
		machine->row.registers[number] = rule;
	if (number == machine->row.return_register)
		machine->row.return_how =
			opcode == DW_CFA_restore_extended ? machine->initial.return_how : rule.how;
}

/* A CFA expression keeps the old register and offset: hand-written assembly relies on that. */
static void change_cfa(struct machine *machine, uint8_t opcode)
{
	struct ksym_cfi_row *row = &machine->row;

	if (opcode == DW_CFA_def_cfa_expression) {
		row->cfa_expression = take_expression(&machine->in);
		return;
	}
	if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
		row->cfa_register = ksym_cursor_uleb128(&machine->in);
		row->cfa_expression = (struct ksym_bytes){ 0 };
	}
	if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		row->cfa_offset = take_offset(machine, true);
	else if (opcode != DW_CFA_def_cfa_register)
		row->cfa_offset = ksym_cursor_uleb128(&machine->in);
}

static void advance(struct machine *machine, uint64_t steps)
{
	machine->address = ksym_add_saturated(machine->address, steps * machine->cie->code_factor);
}

static void step(struct machine *machine, uint8_t opcode)
{
	struct ksym_cursor *in = &machine->in;

	switch (opcode) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + SHORT_OPERAND:
		advance(machine, opcode & SHORT_OPERAND);
		break;
	case DW_CFA_advance_loc1:
		advance(machine, ksym_cursor_u8(in));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, ksym_cursor_u16(in));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, ksym_cursor_u32(in));
		break;
	case DW_CFA_set_loc:
		machine->address =
			ksym_cfi_address(machine->table, in, machine->cie->address_encoding);
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf ... DW_CFA_def_cfa_offset_sf:
		change_cfa(machine, opcode);
		break;
	case DW_CFA_remember_state:
		in->failed = machine->depth == MOST_REMEMBERED;
		if (!in->failed)
			machine->remembered[machine->depth++] = machine->row;
		break;
	case DW_CFA_restore_state:
		in->failed = !machine->depth;
		if (!in->failed)
			machine->row = machine->remembered[--machine->depth];
		break;
	case DW_CFA_GNU_args_size:
		ksym_cursor_uleb128(in);
		break;
	case DW_CFA_nop:
	case NEGATE_RA_STATE:
	case NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_offset ... DW_CFA_offset + SHORT_OPERAND:
		change_register(machine, DW_CFA_offset_extended, opcode & SHORT_OPERAND);
		break;
	case DW_CFA_restore ... DW_CFA_restore + SHORT_OPERAND:
		change_register(machine, DW_CFA_restore_extended, opcode & SHORT_OPERAND);
		break;
	default:
		change_register(machine, opcode, ksym_cursor_uleb128(in));
	}
}

static bool run(struct machine *machine, struct ksym_cursor program, uint64_t up_to)
{
	machine->in = program;
	while (machine->in.left && !machine->in.failed && machine->address <= up_to)
		step(machine, ksym_cursor_u8(&machine->in));
	return !machine->in.failed;
}

bool ksym_cfi_row_at(const struct ksym_cfi *table, uint64_t address, struct ksym_cfi_row *out)
{
	struct ksym_cfi_row remembered[MOST_REMEMBERED];
	struct machine machine;
	struct ksym_fde fde;

	if (!ksym_fde_find(table, address, &fde))
		return false;
	machine =
		(struct machine){ table, &fde.cie, .address = fde.start, .remembered = remembered };
	machine.row.cfa_register = UINT64_MAX;
	machine.row.return_register = fde.cie.return_register;
	machine.row.is_signal = fde.cie.is_signal;

	if (!run(&machine, fde.cie.program, address))
		return false;
	machine.initial = machine.row;
	if (!run(&machine, fde.program, address))
		return false;
	*out = machine.row;
	return out->cfa_expression.size || out->cfa_register != UINT64_MAX;
}
