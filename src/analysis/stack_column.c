// SPDX-License-Identifier: MIT
#include "analysis/stack_column.h"

#include <inttypes.h>

#include "base/json.h"
#include "table/rows.h"

void ksym_put_call_site(struct ksym_buf *text, const struct ksym_frame *frame)
{
	const struct ksym_site site = { frame, .name = frame->name, .label = frame->label };

	if (frame->address)
		ksym_site_put_name(text, &site, 0);
	else
		ksym_buf_puts(text, "Unknown");
	if (frame->name)
		ksym_site_put_offset(text, &site);
}

struct ksym_value ksym_stack_column_value(struct ksym_buf *text, const struct ksym_stack *stack,
					  const char *parent KSYM_UNUSED)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		ksym_buf_printf(text, "%s%#" PRIx64 " ", i ? KSYM_FRAME_SEPARATOR : "",
				stack->frames[i]->address);
		ksym_put_call_site(text, stack->frames[i]);
	}
	return (struct ksym_value){ 0 };
}

void ksym_stack_column_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			    const struct ksym_value *value)
{
	ksym_json_string(out, "stack", value->text);
}
