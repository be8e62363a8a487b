// SPDX-License-Identifier: MIT
/* The frames in a line of a log, and whether each is an instruction or a return address. */
#include <elf.h>

#include "oops/oops.h"

enum {
	SHORTEST_ADDRESS = 8, /* in digits */
	LONGEST_ADDRESS = 16,
};

/* The labels of the program counter in a register dump. */
/* clang-format off */
static const char *const pc_labels[] = {
	"IP: ", "RIP ", "EIP is at ", "NIP ",
	"pc : ", "PC is at ", /* arm, arm64 and riscv's "epc : " */
	"epc   : ", "ERA: ", /* MIPS and LoongArch */
	"pc is at ", " PC: ", "TPC: ", "TPC<", "IAOQ[0]: ", "ERET: ",
	NULL,
};

/* Other text that is followed by the instruction that was running. */
static const char *const exact_labels[] = {
	"--- interrupt", "--- Exception", "Faulting instruction address: ", "hard LOCKUP @ ",
	"skipped: idling at ", "invalid instruction at ",
	"_svc) from ", "_svc from ", /* arm: "(__irq_svc) from" */
	" read in ", " write in ", /* KFENCE: "use-after-free read in" */
	NULL,
};

/* The labels of return addresses. For "WARNING: ", see is_labelled_exact(). */
static const char *const return_labels[] = {
	"lr : ", "LR is at ", "LR [", " ra : ", "ra    : ", " ra: ", "WARNING: ", NULL,
};

/* The labels of a lock, from the checks of spinlocks, and of its key, from lockdep. */
static const char *const variable_labels[] = { " lock: ", "... key      at: ", NULL };
/* clang-format on */

static bool has_label(const struct ksym_text_line *before, const char *const *labels)
{
	while (*labels && !ksym_oops_after(before, *labels))
		labels++;
	return *labels;
}

static bool is_word_char(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
	       c == '.' || c == '$';
}

/* Steps over a word, or else a byte. */
static const char *skip_token(const char *at, const char *end)
{
	if (!is_word_char(*at))
		return at + 1;
	while (at < end && is_word_char(*at))
		at++;
	return at;
}

/* Reads OPEN, hexadecimal digits and CLOSE. Returns what follows them, or NULL. */
static const char *take_address(const char *at, const char *end, const char *open,
				const char *close, size_t least_digits, uint64_t *address)
{
	struct ksym_text_line digits;

	if (!ksym_oops_starts_with(at, end, open))
		return NULL;
	digits.start = digits.end = at + strlen(open);
	while (digits.end < end && ksym_hex_digit(*digits.end) >= 0)
		digits.end++;
	if (ksym_text_length(&digits) < least_digits ||
	    ksym_text_length(&digits) > LONGEST_ADDRESS ||
	    !ksym_oops_starts_with(digits.end, end, close) || !ksym_text_hex(&digits, address))
		return NULL;
	return digits.end + strlen(close);
}

/* A mailer may break a line inside a number, which would give a wrong line or a wrong size. */
static bool is_cut(const struct ksym_oops_frame *frame, const char *end)
{
	return (frame->reference.size && frame->reference.offset > frame->reference.size) ||
	       (frame->end + 1 == end && *frame->end == '=' && frame->end[-1] != ']');
}

static bool take_name(const char *at, const char *end, struct ksym_oops_frame *frame)
{
	const char *plus = at < end && is_word_char(*at) ? skip_token(at, end) : at;
	size_t len;

	if (!ksym_oops_starts_with(plus, end, "+0x"))
		return false;
	len = ksym_symref_parse(at, (size_t)(end - at), &frame->reference);
	frame->start = at;
	frame->end = at + len;
	frame->has_name = len && !is_cut(frame, end);
	return frame->has_name;
}

/* Extends a raw frame over OpenWrt's " [module@BASE+0xSIZE]", if that follows. */
static void take_load_address(const char *end, struct ksym_oops_frame *frame)
{
	const char *name = frame->end + KSYM_MIN((size_t)(end - frame->end), strlen(" [")),
		   *at = name;
	size_t len;

	while (at < end && is_word_char(*at))
		at++;
	len = (size_t)(at - name);
	if (!ksym_oops_starts_with(frame->end, end, " [") || !len ||
	    len >= sizeof(frame->reference.module) || !ksym_oops_starts_with(at, end, "@"))
		return;
	/* Until its random numbers are ready, the kernel prints "(ptrval)" for a pointer. */
	at = take_address(at, end, "@", "", 1, &frame->module_base)
		     ?: ksym_oops_skip(at, end, "@(_ptrval)");
	at = take_address(at, end, "+0x", "]", 1, &frame->module_size);
	if (at) {
		memcpy(frame->reference.module, name, len);
		frame->reference.module[len] = '\0';
		frame->end = at;
	} else {
		frame->module_base = 0;
	}
}

/* "[<ADDRESS>]" or "[ADDRESS]", alone or before its name. A second copy of it may stand between. */
static bool take_bracketed(const char *at, const char *end, struct ksym_oops_frame *frame)
{
	const char *after = take_address(at, end, "[<", ">]", SHORTEST_ADDRESS, &frame->address);
	bool is_code = after; /* ppc prints stack pointers in plain brackets, too */
	const char *next, *again;
	uint64_t copy = 0;

	if (!after)
		after = take_address(at, end, "[", "]", SHORTEST_ADDRESS, &frame->address);
	if (!after)
		return false;

	next = ksym_oops_skip(after, end, " \t?(");
	again = take_address(next, end, "[<", ">]", SHORTEST_ADDRESS, &copy);
	if (again && copy == frame->address)
		return false;
	frame->has_address = true;
	if (take_name(next, end, frame))
		return true;

	again = take_address(next, end, "0x", "", 1, &copy);
	frame->start = at;
	frame->end = again && copy == frame->address ? again : after;
	/* arm may name a function without an offset, as in "[<c0108d10>] (show_stack) from". */
	frame->has_address = frame->end == again || (is_code && next[-1] != '(');
	frame->reference.module[0] = '\0';
	take_load_address(end, frame);
	return frame->has_address;
}

/* Whether the last word before a bare address shows that it is a frame. */
static bool introduces_frame(const struct ksym_text_line *before, uint64_t address)
{
	struct ksym_text_line word = *before;
	uint64_t copy;

	while (word.end > word.start && (word.end[-1] == ' ' || word.end[-1] == '\t'))
		word.end--;
	if (word.end == word.start || (word.end[-1] && strchr("]?>(;", word.end[-1])))
		return true;
	word.start = memrchr(word.start, ' ', ksym_text_length(&word)) ?: word.start - 1;
	word.start++;
	/* MIPS and LoongArch print the register's value in front of its name. */
	return ksym_text_equals(&word, "kernel:") || ksym_text_equals(&word, "MESSAGE=") ||
	       (ksym_text_hex(&word, &copy) && copy == address);
}

/* An address that the kernel had no name for. Only the text around it marks it as one. */
static bool take_bare(const struct ksym_text_line *before, const char *end,
		      struct ksym_oops_frame *frame)
{
	const char *next;

	frame->start = before->end;
	frame->end = take_address(frame->start, end, "0x", "", SHORTEST_ADDRESS, &frame->address);
	if (!frame->end)
		return false;
	take_load_address(end, frame);
	next = ksym_oops_skip(frame->end, end, " \t)}");
	if (next != end && !ksym_oops_starts_with(next, end, ", CPU#") &&
	    !ksym_oops_starts_with(next, end, "(P)") && !ksym_oops_starts_with(next, end, "()"))
		return false;

	frame->has_address = has_label(before, pc_labels) || has_label(before, exact_labels) ||
			     has_label(before, return_labels) ||
			     introduces_frame(before, frame->address);
	/* These two segments of x86 hold user code. */
	return frame->has_address && !ksym_oops_after(before, "RIP: 0033:") &&
	       !ksym_oops_after(before, "RIP: 0023:");
}

/* Where WARN() is a call, its line has a return address. Elsewhere it is a trap instruction. */
static bool warns_by_call(const struct ksym_arch *arch)
{
	return arch->elf_machine == EM_ARM || arch->elf_machine == EM_MIPS;
}

static bool is_labelled_exact(const struct ksym_oops_reader *reader,
			      const struct ksym_text_line *before,
			      const struct ksym_oops_frame *frame)
{
	const char *end = reader->rest.end;

	if (frame->is_pc || has_label(before, exact_labels))
		return true;
	if (ksym_oops_after(before, "Krnl PSW"))
		return !reader->psw_is_past;
	/* Old kernels warn by a call everywhere, and put "()" behind the frame. */
	if (ksym_oops_after(before, "WARNING: "))
		return !warns_by_call(reader->arch) &&
		       !ksym_oops_starts_with(frame->end, end, "()");
	/* arm64 marks a saved pc, and ftrace shows a kprobe as "event: (func+0x1a/0x90)". */
	return ksym_oops_starts_with(frame->end, end, " (P)") ||
	       (ksym_text_length(before) >= 3 &&
		ksym_oops_starts_with(before->end - 3, end, ": (") &&
		ksym_oops_starts_with(frame->end, end, ")"));
}

static void classify(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame)
{
	struct ksym_text_line before = { reader->rest.start, frame->start };
	/* x86 marks its guesses, and lockdep lists places that have not called each other. */
	bool is_in_trace = !ksym_oops_after(&before, " ? ") && !ksym_oops_after(&before, " at (") &&
			   !ksym_oops_after(&before, ", at: ");
	bool is_entry_frame =
		frame->has_name && ksym_arch_is_irq_entry(reader->arch, frame->reference.name);
	uint64_t digest = frame->has_name
				  ? ksym_hash_mix(ksym_hash_string(frame->reference.name) +
							  ksym_hash_string(frame->reference.module),
						  frame->reference.offset)
				  : frame->address;

	frame->is_variable = reader->line_is_variable || has_label(&before, variable_labels);
	frame->is_pc = has_label(&before, pc_labels);
	/* With frame pointers, arm's "Function entered at" is the start of the function. */
	frame->is_guess = !is_in_trace || ksym_oops_after(&before, "Function entered at");
	if (reader->psw_is_past && ksym_oops_after(&before, "Krnl PSW"))
		reader->psw_digest = digest;
	if (is_labelled_exact(reader, &before, frame) ||
	    (reader->next_is_exact && is_in_trace && !is_entry_frame &&
	     digest != reader->psw_digest)) {
		reader->exact_digest = digest;
		frame->exact = true;
	} else {
		frame->exact =
			(digest == reader->exact_digest && !has_label(&before, return_labels)) ||
			reader->saves_call || (frame->has_name && !frame->reference.offset);
	}
	if (is_in_trace)
		reader->next_is_exact = is_entry_frame;
}

/*
 * On s390 only a page fault or an interrupt leaves the PSW on the instruction. A warning, a BUG()
 * and any other program check leave it behind, like a return address.
 */
static void follow_s390(struct ksym_oops_reader *reader, const struct ksym_text_line *line)
{
	if (ksym_oops_after(line, " ilc:"))
		reader->psw_is_past = !ksym_oops_after(line, "Oops: ");
	else if (ksym_oops_after(line, "WARNING: "))
		reader->psw_is_past = true;
	else if (ksym_oops_after(line, "Call Trace:") || ksym_oops_after(line, "Krnl GPRS"))
		reader->psw_is_past = false;

	/* The next line has the address of a branch. */
	if (ksym_oops_after(line, "Last Breaking-Event-Address:"))
		reader->next_is_exact = reader->line_had_frame = true;
}

void ksym_oops_start_line(struct ksym_oops_reader *reader, const struct ksym_text_line *line)
{
	reader->rest = *line;
	if (line->start == line->end)
		return;
	/* Any other line ends the trace; x86 gives the interrupted frame a label. */
	reader->next_is_exact &= reader->line_had_frame;
	reader->line_had_frame = false;
	reader->line_is_variable = reader->next_is_variable;
	reader->next_is_variable = ksym_oops_after(line, "belongs to the variable:");
	reader->saves_call |= ksym_oops_after(line, "TSTATE: ") != NULL;
	follow_s390(reader, line);
}

bool ksym_oops_next_frame(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame)
{
	const char *end = reader->rest.end;

	for (const char *at = reader->rest.start; at < end; at = skip_token(at, end)) {
		struct ksym_text_line before = { reader->rest.start, at };
		bool found;

		frame->has_name = frame->has_address = false;
		frame->reference.module[0] = '\0';
		frame->module_base = 0;
		if (*at == '[')
			found = take_bracketed(at, end, frame);
		else
			found = *at == '0' ? take_bare(&before, end, frame)
					   : take_name(at, end, frame);
		if (!found)
			continue;

		/* /proc/PID/stack hides its addresses as zeros. */
		frame->has_address = frame->has_address && frame->address;
		if (!frame->has_name && !frame->has_address)
			continue;
		/* A return to Thumb or microMIPS code has bit 0 set. */
		if (frame->has_name)
			frame->reference.offset &= reader->arch->code_address_mask;
		if (frame->has_address)
			frame->address &= reader->arch->code_address_mask;
		classify(reader, frame);
		reader->rest.start = frame->end;
		reader->line_had_frame = true;
		return true;
	}
	reader->rest.start = end;
	return false;
}

void ksym_oops_set_name(struct ksym_oops_reader *reader, const struct ksym_oops_frame *frame,
			const char *name)
{
	if (!frame->is_guess)
		reader->next_is_exact = ksym_arch_is_irq_entry(reader->arch, name);
}
