// SPDX-License-Identifier: MIT
#include "api/result.h"

#include "space/lines.h"
#include "symtab/demangle.h"

struct ksym_error *ksym_result_lines(const struct ksym_result *result, ksym_source_line_fn *visit,
				     void *context)
{
	struct ksym_location location = ksym_result_location(result);
	const struct ksym_lines *lines;

	if (!location.image)
		return ksym_error_coded(ENOENT, result->symbol
							? "the symbol is not in any code"
							: "no known code lies at the address");
	KSYM_TRY(ksym_image_lines(location.image, location.offset, &lines));
	if (!lines->count)
		return ksym_error_coded(ENOENT, "%s", lines->why);

	for (uint32_t i = 0; i < lines->count; i++) {
		const struct ksym_source_line line = {
			.function = lines->at[i].function,
			.path = lines->at[i].path,
			.line = lines->at[i].line,
			.column = lines->at[i].column,
			.inlined = i + 1 < lines->count,
		};

		if (!visit(context, &line))
			break;
	}
	return NULL;
}

struct ksym_error *ksym_readable_name(const char *symbol, char **out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	char *copy;

	if (!ksym_demangle(symbol, &name))
		ksym_buf_puts(&name, symbol);
	copy = ksym_buf_take_string(&name);
	KSYM_TRY_ALLOC(copy);
	*out = copy;
	return NULL;
}
