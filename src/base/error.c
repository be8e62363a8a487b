// SPDX-License-Identifier: MIT
#include "base/error.h"

#include "base/buf.h"

struct ksym_error {
	int code;
	const char *message;
};

static const struct ksym_error out_of_memory = { ENOMEM, "out of memory" };

struct ksym_error *ksym_error_nomem(void)
{
	return (struct ksym_error *)&out_of_memory;
}

KSYM_PRINTF(3, 0)
static struct ksym_error *make_error(int code, const char *cause, const char *format, va_list args)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_error *err;

	ksym_buf_vprintf(&text, format, args);
	if (cause)
		ksym_buf_printf(&text, ": %s", cause);
	ksym_buf_putc(&text, '\0');
	err = text.failed ? NULL : malloc(sizeof(*err) + text.len);
	if (!err)
		return ksym_error_nomem();
	err->code = code;
	err->message = memcpy(err + 1, text.data, text.len);
	return err;
}

struct ksym_error *ksym_error_coded(int code, const char *format, ...)
{
	struct ksym_error *err;
	va_list args;

	va_start(args, format);
	err = make_error(code, NULL, format, args);
	va_end(args);
	return err;
}

struct ksym_error *ksym_error_os(int code, const char *format, ...)
{
	struct ksym_error *err;
	char text[128];
	va_list args;

	va_start(args, format);
	err = make_error(code, strerror_r(code, text, sizeof(text)), format, args);
	va_end(args);
	return err;
}

struct ksym_error *ksym_error_wrap(struct ksym_error *cause, const char *format, ...)
{
	struct ksym_error *err;
	va_list args;

	va_start(args, format);
	err = make_error(cause->code, cause->message, format, args);
	va_end(args);
	ksym_error_free(cause);
	return err;
}

const char *ksym_error_message(const struct ksym_error *err)
{
	return err->message;
}

const char *ksym_error_clause(const struct ksym_error *err, const char *path)
{
	const char *message = ksym_error_message(err);

	if (ksym_starts_with(message, path) && ksym_starts_with(message + strlen(path), ": "))
		return message + strlen(path) + strlen(": ");
	return message;
}

int ksym_error_code(const struct ksym_error *err)
{
	return err->code;
}

void ksym_error_free(struct ksym_error *err)
{
	if (err != &out_of_memory)
		free(err);
}
