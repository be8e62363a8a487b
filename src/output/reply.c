// SPDX-License-Identifier: MIT
#include "output/reply.h"

#include "base/json.h"
#include "space/data.h"
#include "space/reason.h"
#include "symtab/demangle.h"

static const char *reason_name(const struct ksym_reply *reply)
{
	static const char *const faults[] = {
		[KSYM_SYMREF_UNKNOWN] = "no-such-symbol",
		[KSYM_SYMREF_OTHER_BUILD] = "other-build",
		[KSYM_SYMREF_PAST_END] = "past-end",
		[KSYM_SYMREF_MALFORMED] = "malformed",
	};

	if (reply->fault)
		return faults[reply->fault];
	return reply->result.symbol ? NULL : ksym_reason_name(reply->result.reason);
}

static const char *reason_text(const struct ksym_reply *reply)
{
	if (reply->fault)
		return reply->why;
	if (reply->result.symbol)
		return NULL;
	return reply->is_data ? ksym_data_why(&reply->data)
			      : ksym_reason_text(reply->result.reason);
}

static void put_lines_text(struct ksym_buf *out, const struct ksym_lines *lines, bool demangle)
{
	for (uint32_t i = 0; i < lines->count; i++) {
		const char *function = ksym_line_function(&lines->at[i], demangle);

		ksym_buf_puts(out, "    ");
		ksym_buf_put_printable(out, function ? function : "??");
		ksym_buf_puts(out, " at ");
		ksym_buf_put_printable(out, lines->at[i].file);
		ksym_buf_putc(out, ':');
		ksym_buf_put_decimal(out, lines->at[i].line, 0, ' ');
		ksym_buf_puts(out, i + 1 < lines->count ? " (inlined)\n" : "\n");
	}
	if (!lines->count) {
		ksym_buf_puts(out, "    no source line: ");
		ksym_buf_put_printable(out, lines->why);
		ksym_buf_putc(out, '\n');
	}
}

static void put_symbol_text(struct ksym_buf *out, const struct ksym_result *result, bool demangle)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };

	ksym_buf_put_printable(out, ksym_shown_name(result->symbol, demangle, &scratch));
	ksym_buf_puts(out, "+0x");
	ksym_buf_put_hex(out, result->offset, 0, '0');
	if (result->size) {
		ksym_buf_puts(out, "/0x");
		ksym_buf_put_hex(out, result->size, 0, '0');
	}
}

static bool is_per_cpu_symbol(const struct ksym_reply *reply)
{
	return reply->is_data && reply->data.memory == KSYM_MEMORY_PER_CPU && !reply->has_address;
}

static void put_data_text(struct ksym_buf *out, const struct ksym_reply *reply, bool demangle)
{
	const struct ksym_data_result *data = &reply->data;

	if (data->member) {
		ksym_buf_putc(out, ' ');
		ksym_data_put(out, data, demangle ? KSYM_DATA_DEMANGLE : 0);
	}
	if (data->cpu >= 0)
		ksym_buf_printf(out, " on CPU %d", data->cpu);
	if (data->type) {
		ksym_buf_puts(out, " (");
		ksym_buf_put_printable(out, data->type);
		ksym_buf_putc(out, ')');
	}
	if (is_per_cpu_symbol(reply)) {
		ksym_buf_puts(out, " (at 0x");
		ksym_buf_put_hex(out, data->address, 0, '0');
		ksym_buf_puts(out, " plus a CPU's base; the bases are unknown)");
	}
}

static void put_data_json(struct ksym_buf *out, const struct ksym_reply *reply)
{
	const struct ksym_data_result *data = &reply->data;

	ksym_json_string(out, "memory", ksym_memory_name(data->memory));
	ksym_json_string(out, "member", data->member);
	ksym_json_number_if(out, "member_offset", data->member_offset, data->member);
	ksym_json_number_if(out, "member_size", data->member_size, data->member);
	ksym_json_string(out, "type", data->type);
	ksym_json_number_if(out, "cpu", (uint64_t)data->cpu, data->cpu >= 0);
	if (is_per_cpu_symbol(reply))
		ksym_json_address_if(out, "per_cpu_offset", data->address, true);
}

void ksym_reply_put_text(struct ksym_buf *out, const struct ksym_reply *reply, bool demangle)
{
	const struct ksym_result *result = &reply->result;

	if (reply->has_address) {
		ksym_buf_puts(out, "0x");
		ksym_buf_put_hex(out, result->address, 0, '0');
	} else if (is_per_cpu_symbol(reply)) {
		ksym_buf_puts(out, "[per-cpu]");
	} else {
		ksym_buf_put_printable(out, reply->fault ? reply->query : "[unplaced]");
	}
	ksym_buf_putc(out, ' ');

	if (result->symbol)
		put_symbol_text(out, result, demangle);
	else
		ksym_buf_puts(out, "[unknown]");
	if (result->owner && !ksym_streq(result->owner, "vmlinux")) {
		ksym_buf_puts(out, " [");
		ksym_buf_put_printable(out, result->owner);
		ksym_buf_putc(out, ']');
	}

	if (reply->is_data)
		put_data_text(out, reply, demangle);
	if (!result->symbol) {
		ksym_buf_printf(out, " (%s: ", reason_name(reply));
		ksym_buf_put_printable(out, reason_text(reply));
		ksym_buf_putc(out, ')');
	}
	if (reply->matches > 1)
		ksym_buf_printf(out, " (%u of %u)", reply->match, reply->matches);
	ksym_buf_putc(out, '\n');

	if (reply->lines && (reply->lines->count || result->symbol))
		put_lines_text(out, reply->lines, demangle);
}

static void put_lines_json(struct ksym_buf *out, const struct ksym_lines *lines, bool demangle)
{
	ksym_json_open(out, "lines", '[');
	for (uint32_t i = 0; i < lines->count; i++) {
		const struct ksym_line *line = &lines->at[i];

		ksym_json_open(out, NULL, '{');
		ksym_json_string(out, "function", ksym_line_function(line, demangle));
		ksym_json_string(out, "path", line->path);
		ksym_json_number(out, "line", line->line);
		ksym_json_number(out, "column", line->column);
		ksym_json_bool(out, "inlined", i + 1 < lines->count);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_putc(out, ']');
	ksym_json_string(out, "why_no_lines", lines->why);
}

void ksym_reply_put_json_members(struct ksym_buf *out, const struct ksym_reply *reply,
				 bool demangle)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	const struct ksym_result *result = &reply->result;

	ksym_json_string(out, "query", reply->query);
	ksym_json_address_if(out, "address", result->address, reply->has_address);
	ksym_json_string(out, "symbol", ksym_shown_name(result->symbol, demangle, &scratch));
	ksym_json_number_if(out, "offset", result->offset, result->symbol);
	ksym_json_number_if(out, "size", result->size, result->symbol);
	ksym_json_string(out, "owner", result->owner);
	ksym_json_string(out, "section", result->section);
	ksym_json_string(out, "source", result->source);
	ksym_json_string(out, "trust", result->trust ? ksym_trust_name(result->trust) : NULL);
	ksym_json_string(out, "reason", reason_name(reply));
	ksym_json_string(out, "why", reason_text(reply));
	ksym_json_number(out, "match", reply->match);
	ksym_json_number(out, "matches", reply->matches);
	if (reply->is_data)
		put_data_json(out, reply);
	if (reply->lines)
		put_lines_json(out, reply->lines, demangle);
}
