// SPDX-License-Identifier: MIT
/* The frames in a line of a log, and whether each is an instruction or a return address. */
#include <elf.h>

#include "oops/oops.h"

enum {
	SHORTEST_ADDRESS = 8, /* in digits */
	LONGEST_ADDRESS = 16,
};

/* What comes after one of these is the instruction that was running. */
static const char *const exact_labels[] = {
	"IP: ",
	"EIP is at ",
	"NIP ",
	"pc : ",
	"PC is at ",
	"--- interrupt",
	"--- Exception",
	"Faulting instruction address: ",
	/* arm's entries from an interrupt or an exception, as in "(__irq_svc) from" */
	"_svc) from ",
	"_svc from ",
	/* KFENCE, as in "use-after-free read in" */
	" read in ",
	" write in ",
};

static bool is_word_char(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
	       c == '.' || c == '$';
}

static bool starts_with(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

static const char *skip_any(const char *at, const char *end, const char *set)
{
	while (at < end && *at && strchr(set, *at))
		at++;
	return at;
}

/* Steps over a word, one of dmesg's colours, or else a byte. */
static const char *skip_token(const char *at, const char *end)
{
	if (starts_with(at, end, "\033[")) {
		at = skip_any(at + 2, end, "0123456789;");
		return at < end && *at == 'm' ? at + 1 : at;
	}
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

	if (!starts_with(at, end, open))
		return NULL;
	digits.start = digits.end = at + strlen(open);
	while (digits.end < end && ksym_hex_digit(*digits.end) >= 0)
		digits.end++;
	if (ksym_text_length(&digits) < least_digits ||
	    ksym_text_length(&digits) > LONGEST_ADDRESS || !starts_with(digits.end, end, close) ||
	    !ksym_text_hex(&digits, address))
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

	if (!starts_with(plus, end, "+0x"))
		return false;
	len = ksym_symref_parse(at, (size_t)(end - at), &frame->reference);
	frame->start = at;
	frame->end = at + len;
	frame->has_name = len && !is_cut(frame, end);
	return frame->has_name;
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

	next = skip_any(after, end, " \t?(");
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
	return frame->has_address;
}

/* An address that the kernel had no name for. Only the text around it marks it as one. */
static bool take_bare(const struct ksym_text_line *before, const char *end,
		      struct ksym_oops_frame *frame)
{
	const char *at = before->end, *last = at;

	frame->start = at;
	frame->end = take_address(at, end, "0x", "", SHORTEST_ADDRESS, &frame->address);
	if (!frame->end || (frame->end != end && *frame->end != '\033' &&
			    skip_any(frame->end, end, " \t)") != end))
		return false;

	while (last > before->start && (last[-1] == ' ' || last[-1] == '\t'))
		last--;
	frame->has_address = last == before->start || (last[-1] && strchr("]?>:(", last[-1])) ||
			     ksym_oops_after(before, " is at ") ||
			     ksym_oops_after(before, "\033[0m");
	/* These two segments of x86 hold user code. */
	return frame->has_address && !ksym_oops_after(before, "Kernel Offset:") &&
	       !ksym_oops_after(before, "RIP: 0033:") && !ksym_oops_after(before, "RIP: 0023:");
}

static bool is_arm(const struct ksym_oops_reader *reader)
{
	return ksym_arch_from_uname(reader->machine)->elf_machine == EM_ARM;
}

static bool is_labelled_exact(const struct ksym_oops_reader *reader,
			      const struct ksym_text_line *before,
			      const struct ksym_oops_frame *frame)
{
	const char *end = reader->rest.end;

	for (size_t i = 0; i < ARRAY_SIZE(exact_labels); i++) {
		if (ksym_oops_after(before, exact_labels[i]))
			return true;
	}
	if (ksym_oops_after(before, "Krnl PSW"))
		return !reader->psw_is_past;
	/* A warning is a trap; but a call on arm, and in old kernels, which put "()" behind it. */
	if (ksym_oops_after(before, "WARNING: "))
		return !is_arm(reader) && !starts_with(frame->end, end, "()");
	/* arm64 marks a saved pc, and ftrace shows a kprobe as "event: (func+0x1a/0x90)". */
	return starts_with(frame->end, end, " (P)") ||
	       (ksym_text_length(before) >= 3 && starts_with(before->end - 3, end, ": (") &&
		starts_with(frame->end, end, ")"));
}

static void classify(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame)
{
	struct ksym_text_line before = { reader->rest.start, frame->start };
	/* x86 marks its guesses, and lockdep lists places that have not called each other. */
	bool is_in_trace = !ksym_oops_after(&before, " ? ") && !ksym_oops_after(&before, " at (") &&
			   !ksym_oops_after(&before, ", at: ");
	bool is_entry_frame =
		frame->has_name && ksym_arch_is_irq_entry(ksym_arch_from_uname(reader->machine),
							  frame->reference.name);
	uint64_t digest = frame->has_name ? ksym_hash_mix(ksym_hash_string(frame->reference.name),
							  frame->reference.offset)
					  : frame->address;

	if (reader->psw_is_past && ksym_oops_after(&before, "Krnl PSW"))
		reader->psw_digest = digest;
	if (is_labelled_exact(reader, &before, frame) ||
	    (reader->next_is_exact && is_in_trace && !is_entry_frame &&
	     digest != reader->psw_digest)) {
		reader->exact_digest = digest;
		frame->exact = true;
	} else {
		frame->exact = digest == reader->exact_digest ||
			       (frame->has_name && !frame->reference.offset);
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
	/* Any other line ends the trace; x86 gives the interrupted frame a label. */
	reader->next_is_exact &= reader->line_had_frame;
	reader->line_had_frame = false;
	reader->rest = *line;
	follow_s390(reader, line);
}

bool ksym_oops_next_frame(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame)
{
	const char *end = reader->rest.end;

	for (const char *at = reader->rest.start; at < end; at = skip_token(at, end)) {
		struct ksym_text_line before = { reader->rest.start, at };
		bool found;

		frame->has_name = frame->has_address = false;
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
		/* A return to Thumb code has bit 0 set. */
		if (is_arm(reader)) {
			frame->reference.offset &= ~UINT64_C(1);
			frame->address &= ~UINT64_C(1);
		}
		classify(reader, frame);
		reader->rest.start = frame->end;
		reader->line_had_frame = true;
		return true;
	}
	reader->rest.start = end;
	return false;
}
