// SPDX-License-Identifier: MIT
#include "output/syscall_args.h"

#include "base/json.h"

enum {
	CURRENT_DIRECTORY = -100,
	OPEN_CREATE = 0100,
	OPEN_CREATE_MIPS = 0x100,
	OPEN_TMPFILE = 020000000,
	FUTEX_COMMAND = 0x7f,
};

static bool is_signed(enum ksym_arg_type type)
{
	return type == KSYM_ARG_INT || type == KSYM_ARG_LONG || type == KSYM_ARG_OFFSET ||
	       type == KSYM_ARG_FD || type == KSYM_ARG_DIRFD;
}

/* The bits of a register beyond the argument's own mean nothing. */
static uint64_t value_of(const struct ksym_trace *trace, const struct ksym_call *call,
			 const struct ksym_syscall_arg *arg)
{
	const uint64_t *regs = &call->args[arg->index];
	bool is_long = arg->type == KSYM_ARG_HEX || arg->type == KSYM_ARG_STRING ||
		       arg->type == KSYM_ARG_SIZE || arg->type == KSYM_ARG_LONG ||
		       arg->type == KSYM_ARG_OFFSET;

	if (is_long && !call->syscall->abi->is_32)
		return regs[0];
	if (arg->type == KSYM_ARG_OFFSET)
		return regs[!trace->is_big_endian] << 32 | (uint32_t)regs[trace->is_big_endian];
	if (arg->type == KSYM_ARG_MODE || arg->type == KSYM_ARG_CREATE_MODE)
		return (uint16_t)regs[0];
	return is_signed(arg->type) ? (uint64_t)(int64_t)(int32_t)regs[0] : (uint32_t)regs[0];
}

/* False for an argument that this use of the call does not read. */
static bool is_used(const struct ksym_call *call, const struct ksym_syscall_arg *arg)
{
	/* How many each command takes, from FUTEX_WAIT to FUTEX_TRYLOCK_PI. */
	static const uint8_t futex_args[] = { 4, 3, 6, 6, 6, 6, 4, 2, 2 };
	uint64_t create =
		call->syscall->abi->family == KSYM_FAMILY_MIPS ? OPEN_CREATE_MIPS : OPEN_CREATE;

	if (arg->type == KSYM_ARG_CREATE_MODE)
		return call->args[arg->index - 1] & (create | OPEN_TMPFILE);
	return call->syscall->effect != KSYM_EFFECT_FUTEX ||
	       (call->args[1] & FUTEX_COMMAND) >= ARRAY_SIZE(futex_args) ||
	       arg->index < futex_args[call->args[1] & FUTEX_COMMAND];
}

/* Without the string or the path. */
static void put_value(const struct ksym_call *call, const struct ksym_syscall_arg *arg,
		      uint64_t value, struct ksym_buf *out)
{
	if (arg->constants) {
		ksym_constants_put(arg->constants, call->syscall->abi, (uint32_t)value, out);
	} else if (arg->type == KSYM_ARG_MODE || arg->type == KSYM_ARG_CREATE_MODE) {
		ksym_buf_printf(out, "%#o", (unsigned int)value);
	} else if (arg->type == KSYM_ARG_DIRFD && (int64_t)value == CURRENT_DIRECTORY) {
		ksym_buf_puts(out, "CWD");
	} else if (is_signed(arg->type) && (int64_t)value < 0) {
		ksym_buf_putc(out, '-');
		ksym_buf_put_decimal(out, -value, 0, ' ');
	} else if (is_signed(arg->type) || arg->type == KSYM_ARG_SIZE) {
		ksym_buf_put_decimal(out, value, 0, ' ');
	} else {
		ksym_buf_put(out, "0x", 2);
		ksym_buf_put_hex(out, value, 0, '0');
	}
}

static bool shows_zero(enum ksym_arg_type type)
{
	return type == KSYM_ARG_FD || type == KSYM_ARG_DIRFD || type == KSYM_ARG_CHOICE ||
	       type == KSYM_ARG_MODE || type == KSYM_ARG_CREATE_MODE;
}

void ksym_call_put_args(const struct ksym_trace *trace, const struct ksym_call *call,
			struct ksym_buf *out)
{
	const struct ksym_syscall_arg *arg = call->syscall->args;
	size_t start = out->len;

	for (; arg < call->syscall->args + call->syscall->arg_count; arg++) {
		const char *text = ksym_call_text(call, arg->index);
		bool is_string = text && arg->type == KSYM_ARG_STRING;
		uint64_t value = value_of(trace, call, arg);

		if ((!value && !shows_zero(arg->type)) || !is_used(call, arg))
			continue;
		if (out->len > start)
			ksym_buf_put(out, ", ", 2);
		ksym_buf_puts(out, arg->name);
		ksym_buf_put(out, ": ", 2);
		if (!is_string)
			put_value(call, arg, value, out);
		if (!text)
			continue;
		ksym_buf_putc(out, is_string ? '"' : '<');
		ksym_buf_put_printable(out, text);
		ksym_buf_putc(out, is_string ? '"' : '>');
	}
}

static void put_arg_json(struct ksym_trace *trace, const struct ksym_call *call,
			 const struct ksym_syscall_arg *arg, struct ksym_buf *out)
{
	uint64_t value = value_of(trace, call, arg);

	if (arg->type == KSYM_ARG_STRING) {
		ksym_json_string(out, arg->name, ksym_call_text(call, arg->index));
	} else if (is_signed(arg->type)) {
		ksym_json_signed(out, arg->name, (int64_t)value);
	} else if (arg->type == KSYM_ARG_SIZE) {
		ksym_json_number(out, arg->name, value);
	} else {
		trace->scratch.len = 0;
		put_value(call, arg, value, &trace->scratch);
		ksym_json_string(out, arg->name, ksym_buf_string(&trace->scratch));
		out->failed |= trace->scratch.failed;
	}
}

void ksym_call_put_args_json(struct ksym_trace *trace, const struct ksym_call *call,
			     struct ksym_buf *out)
{
	const struct ksym_syscall *syscall = call->syscall;
	unsigned int paths = call->has_text & syscall->descriptors;

	ksym_json_open(out, "args", '{');
	for (unsigned int i = 0; i < syscall->arg_count; i++) {
		if (is_used(call, &syscall->args[i]))
			put_arg_json(trace, call, &syscall->args[i], out);
	}
	ksym_buf_putc(out, '}');
	if (!paths)
		return;
	ksym_json_open(out, "paths", '{');
	for (unsigned int i = 0; i < syscall->arg_count; i++) {
		if (paths & 1U << syscall->args[i].index)
			ksym_json_string(out, syscall->args[i].name,
					 ksym_call_text(call, syscall->args[i].index));
	}
	ksym_buf_putc(out, '}');
}
