// SPDX-License-Identifier: MIT
#include "symtab/arch.h"

#define ALL_BITS UINT64_MAX
#define NO_MODE_BIT (~UINT64_C(1)) /* bit 0 only selects Thumb or microMIPS */
#define SMALLEST_PAGE 0x1000

static const char *const arm_stubs[] = { ".plt", ".init.plt", NULL };
static const char *const arm64_stubs[] = { ".plt", ".init.plt", ".text.ftrace_trampoline",
					   ".init.text.ftrace_trampoline", NULL };
static const char *const ppc64_stubs[] = { ".stubs", NULL };
static const char *const loongarch_stubs[] = { ".plt", ".ftrace_trampoline", NULL };
static const char *const riscv_stubs[] = { ".plt", NULL };

/* clang-format off */
#define X86_ENTRIES \
	"asm_sysvec_*", "asm_exc_*", "asm_common_interrupt", "asm_spurious_interrupt", \
	/* before Linux 5.8 */ \
	"ret_from_intr", "apic_timer_interrupt", "call_function_interrupt", \
	"call_function_single_interrupt", "reschedule_interrupt", "page_fault", "async_page_fault", \
	"irq_work_interrupt", "hyperv_callback_vector", "general_protection", "invalid_op"

static const char *const x86_64_entries[] = {
	X86_ENTRIES, "asm_fred_entrypoint_kernel", "end_repeat_nmi", NULL };
static const char *const i386_entries[] = {
	X86_ENTRIES, "handle_exception", "ret_from_exception", NULL };
static const char *const arm64_entries[] = {
	"el1h_64_irq", "el1h_64_fiq", "el1h_64_sync", "el1h_64_error",
	"el1_irq", "el1_sync", "el1_da", "el1_error", NULL };
static const char *const arm_entries[] = {
	"__irq_svc", "__fiq_svc", "__dabt_svc", "__pabt_svc", "__und_svc*", NULL };
static const char *const ppc64_entries[] = {
	"hardware_interrupt_common*", "decrementer_common*", "data_access_common*",
	"h_virt_irq_common*", "doorbell_super_common*", NULL };
static const char *const s390_entries[] = {
	"ext_int_handler", "io_int_handler", "pgm_check_handler", "mcck_int_handler", NULL };
static const char *const riscv_entries[] = {
	"handle_exception", "ret_from_exception",
	"new_vmalloc_restore_context_a0", "_new_vmalloc_restore_context_a0", NULL };
static const char *const mips_entries[] = {
	"handle_int", "except_vec_vi_end", "except_vec_vi_handler",
	"ret_from_irq", "ret_from_exception", NULL };
static const char *const loongarch_entries[] = {
	"handle_vint", "handle_ade", "handle_ale", "handle_bce", "handle_bp", "handle_ri",
	"handle_fpe", "handle_fpu", "handle_lsx", "handle_lasx", "handle_lbt", "handle_reserved",
	"handle_watch", "tlb_do_page_fault_*", NULL };

static const struct ksym_arch known[] = {
	{ "x86-64", { "x86_64", "x86-64", "amd64" }, EM_X86_64, 64, ALL_BITS, 0x200000,
	  .irq_entries = x86_64_entries, .module_area = 0xffffffffc0000000, .replays_layout = true },
	{ "i386", { "i386", "i486", "i586", "i686" }, EM_386, 32, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = i386_entries, .replays_layout = true },
	/* Before arm, whose prefix would match too. */
	{ "arm64", { "aarch64", "arm64" }, EM_AARCH64, 64, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = arm64_entries, .replays_layout = true, .stub_sections = arm64_stubs },
	{ "arm", { "arm" }, EM_ARM, 32, NO_MODE_BIT, SMALLEST_PAGE,
	  .irq_entries = arm_entries, .replays_layout = true, .stub_sections = arm_stubs },
	{ "ppc64", { "ppc64" }, EM_PPC64, 64, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = ppc64_entries, .replays_layout = true, .keeps_init_text = true,
	  .stub_sections = ppc64_stubs },
	{ "s390x", { "s390x" }, EM_S390, 64, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = s390_entries, .replays_layout = true, .stubs_come_first = true },
	{ "riscv64", { "riscv64" }, EM_RISCV, 64, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = riscv_entries, .stub_sections = riscv_stubs },
	{ "mips64", { "mips64" }, EM_MIPS, 64, NO_MODE_BIT, SMALLEST_PAGE,
	  .delay_slot = 4, .irq_entries = mips_entries },
	{ "mips", { "mips" }, EM_MIPS, 32, NO_MODE_BIT, SMALLEST_PAGE,
	  .delay_slot = 4, .irq_entries = mips_entries },
	{ "loongarch64", { "loongarch64" }, EM_LOONGARCH, 64, ALL_BITS, SMALLEST_PAGE,
	  .irq_entries = loongarch_entries, .stub_sections = loongarch_stubs },
};

static const struct ksym_arch unknown_64 = { "unknown", { 0 }, EM_NONE, 64, ALL_BITS, SMALLEST_PAGE };
static const struct ksym_arch unknown_32 = { "unknown", { 0 }, EM_NONE, 32, ALL_BITS, SMALLEST_PAGE };
/* clang-format on */

const struct ksym_arch *ksym_arch_from_uname(const char *machine)
{
	for (size_t i = 0; machine && i < ARRAY_SIZE(known); i++)
		for (const char *const *prefix = known[i].unames; *prefix; prefix++)
			if (ksym_starts_with(machine, *prefix))
				return &known[i];
	return &unknown_64;
}

const struct ksym_arch *ksym_arch_from_elf(uint16_t machine, bool is_64)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].elf_machine == machine && (known[i].address_bits == 64) == is_64)
			return &known[i];
	return is_64 ? &unknown_64 : &unknown_32;
}

bool ksym_name_in_list(const char *name, const char *const *list)
{
	for (; name && list && *list; list++) {
		const char *pattern = *list;
		size_t len = 0;

		while (pattern[len] && pattern[len] == name[len])
			len++;
		if (pattern[len] == '*' || pattern[len] == name[len])
			return true;
	}
	return false;
}

bool ksym_arch_is_stub_section(const struct ksym_arch *arch, const char *name)
{
	return ksym_name_in_list(name, arch->stub_sections);
}

bool ksym_arch_is_irq_entry(const struct ksym_arch *arch, const char *name)
{
	for (size_t i = 0; arch->elf_machine == EM_NONE && i < ARRAY_SIZE(known); i++)
		if (ksym_name_in_list(name, known[i].irq_entries))
			return true;
	return ksym_name_in_list(name, arch->irq_entries);
}
