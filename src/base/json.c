// SPDX-License-Identifier: MIT
#include "base/json.h"

static void start_value(struct ksym_buf *out, const char *key)
{
	int last = out->len ? out->data[out->len - 1] : '\n';

	if (last != '{' && last != '[' && last != '\n')
		ksym_buf_putc(out, ',');
	if (key) {
		ksym_buf_put_json(out, key);
		ksym_buf_putc(out, ':');
	}
}

void ksym_json_open(struct ksym_buf *out, const char *key, char bracket)
{
	start_value(out, key);
	ksym_buf_putc(out, bracket);
}

void ksym_json_string(struct ksym_buf *out, const char *key, const char *value)
{
	start_value(out, key);
	ksym_buf_put_json(out, value);
}

void ksym_json_number(struct ksym_buf *out, const char *key, uint64_t value)
{
	start_value(out, key);
	ksym_buf_put_decimal(out, value, 0, ' ');
}

void ksym_json_signed(struct ksym_buf *out, const char *key, int64_t value)
{
	start_value(out, key);
	if (value < 0)
		ksym_buf_putc(out, '-');
	ksym_buf_put_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void ksym_json_address(struct ksym_buf *out, const char *key, uint64_t value)
{
	start_value(out, key);
	ksym_buf_puts(out, "\"0x");
	ksym_buf_put_hex(out, value, 0, '0');
	ksym_buf_putc(out, '"');
}

void ksym_json_number_if(struct ksym_buf *out, const char *key, uint64_t value, bool known)
{
	if (known)
		ksym_json_number(out, key, value);
	else
		ksym_json_null(out, key);
}

void ksym_json_address_if(struct ksym_buf *out, const char *key, uint64_t value, bool known)
{
	if (known)
		ksym_json_address(out, key, value);
	else
		ksym_json_null(out, key);
}

void ksym_json_bool(struct ksym_buf *out, const char *key, bool value)
{
	start_value(out, key);
	ksym_buf_puts(out, value ? "true" : "false");
}

void ksym_json_null(struct ksym_buf *out, const char *key)
{
	ksym_json_string(out, key, NULL);
}
