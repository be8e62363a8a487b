/* SPDX-License-Identifier: MIT */
/*
 * The rules for naming the frames of a stack, for recordings, oopses and `resolve` alike:
 *
 * - The innermost frame is an instruction, and so is the frame after an interrupt entry point
 *   (ksym_arch_is_irq_entry()). Every other frame is a return address.
 * - A return address is looked up one byte earlier, since a call may end its function. Its source
 *   line is that of the call, which on MIPS lies before a delay slot.
 * - A return address that no call pushed, such as ret_from_fork+0, is named as it is.
 */
#ifndef KSYM_SPACE_RETURN_ADDRESS_H
#define KSYM_SPACE_RETURN_ADDRESS_H

#include "space/image.h"
#include "symtab/arch.h"

/*
 * `*location` is that of the address minus `is_return`, and is left where source lines are to be
 * looked up. The answer's offset is that of the address itself, as the kernel prints it.
 * `arch` may be NULL if the call has no delay slot.
 */
struct ksym_error *ksym_name_frame(const struct ksym_arch *arch, struct ksym_location *location,
				   bool is_return, struct ksym_answer *answer);
/* Whether the frame after a return address, which was named `symbol`, is an instruction. */
struct ksym_error *ksym_frame_is_irq_entry(const struct ksym_arch *arch,
					   struct ksym_location location, const char *symbol,
					   bool *out);

#endif
