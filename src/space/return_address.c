// SPDX-License-Identifier: MIT
#include "space/return_address.h"

/* Padding in front of a function, which holds no call. */
static const char *const padding[] = { "__pfx_*", "__cfi_*", NULL };

/* Functions whose first byte is put on a stack as a return address, with no call before it. */
static const char *const trampolines[] = {
	"__restore_rt",
	"__restore",
	"__kernel_rt_sigreturn",
	"__kernel_sigreturn",
	"__kernel_sigtramp*",
	"__vdso_rt_sigreturn",
	"__start_context",
	"ret_from_fork*",
	/* RISC-V and MIPS load these into ra, and jump to the handler. */
	"ret_from_exception",
	"ret_from_irq",
	"return_to_handler",
	"kretprobe_trampoline",
	"__kretprobe_trampoline",
	"arch_rethook_trampoline",
	NULL,
};

struct ksym_error *ksym_name_frame(const struct ksym_arch *arch, struct ksym_location *location,
				   bool is_return, struct ksym_answer *answer)
{
	struct ksym_answer next;

	KSYM_TRY(ksym_image_name(location->image, location->offset, answer));
	if (!is_return)
		return NULL;
	if (!answer->symbol || ++answer->offset >= answer->size) {
		KSYM_TRY(ksym_image_name(location->image, location->offset + 1, &next));
		if (!next.offset && next.symbol &&
		    (ksym_name_in_list(next.symbol, trampolines) ||
		     ksym_name_in_list(answer->symbol, padding))) {
			*answer = next;
			location->offset++;
		}
	}
	if (arch && answer->offset > arch->delay_slot)
		location->offset -= arch->delay_slot;
	return NULL;
}

struct ksym_error *ksym_frame_is_irq_entry(const struct ksym_arch *arch,
					   struct ksym_location location, const char *symbol,
					   bool *out)
{
	struct ksym_answer next;

	/* A C function since Linux 5.8. Before, x86's entry, whose call returns to ret_from_intr.
	 */
	if (symbol && ksym_streq(symbol, "common_interrupt")) {
		KSYM_TRY(ksym_image_name(location.image, location.offset + 1, &next));
		symbol = next.symbol;
	}
	*out = ksym_arch_is_irq_entry(arch, symbol);
	return NULL;
}
