// SPDX-License-Identifier: MIT
#include "analysis/thread_key.h"

#include "base/json.h"

struct ksym_value ksym_thread_key_value(struct ksym_buf *text, union ksym_cell cell)
{
	const struct ksym_thread_key *thread = cell.object;

	ksym_buf_put_printable(text, thread->comm);
	ksym_buf_printf(text, ":%d", thread->tid);
	return (struct ksym_value){ .number = thread->tid,
				    .name = thread->comm,
				    .address = (uint64_t)thread->pid,
				    .size = (uint64_t)thread->parent };
}

void ksym_thread_key_put_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			      const struct ksym_value *value)
{
	ksym_json_number_if(out, "tid", (uint64_t)value->number, value->number >= 0);
	ksym_json_number_if(out, "pid", value->address, (int64_t)value->address >= 0);
	if ((int64_t)value->size >= 0)
		ksym_json_number(out, "ppid", value->size);
	ksym_json_string(out, "comm", value->name);
}
