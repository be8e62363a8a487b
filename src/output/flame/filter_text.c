// SPDX-License-Identifier: MIT
/* Tells the reader of a flame graph which flags left samples or frames out of it. */
#include "output/flame/flame.h"

bool ksym_flame_is_filtered(const struct ksym_filter *filter)
{
	return filter->time || filter->cpus || filter->comms || filter->pids || filter->tids ||
	       filter->dsos || filter->symbols || filter->no_host || filter->no_guest;
}

/* A graph is made to be passed on, so paths in the list lose their directories. */
static void put_list(struct ksym_buf *out, const char *flag, const char *list)
{
	if (!list)
		return;
	ksym_buf_printf(out, " %s ", flag);
	for (const char *item = list, *end; *item; item = end) {
		end = item + strcspn(item, ",");
		end += *end == ',';
		if (ksym_starts_with(item, "file://")) {
			ksym_buf_puts(out, "file://");
			item = (const char *)memrchr(item, '/', (size_t)(end - item)) + 1;
		} else if (*item == '/') {
			item = (const char *)memrchr(item, '/', (size_t)(end - item)) + 1;
		}
		ksym_buf_put(out, item, (size_t)(end - item));
	}
}

void ksym_flame_put_filter(struct ksym_buf *out, const struct ksym_export_filter *selection)
{
	const struct ksym_filter *filter = &selection->filter;

	if (ksym_flame_is_filtered(filter)) {
		ksym_buf_printf(out, "%sfilter:", out->len ? " · " : "");
		put_list(out, "--time", filter->time);
		put_list(out, "--cpu", filter->cpus);
		put_list(out, "--comms", filter->comms);
		put_list(out, "--pid", filter->pids);
		put_list(out, "--tid", filter->tids);
		put_list(out, "--dsos", filter->dsos);
		put_list(out, "--symbols", filter->symbols);
		ksym_buf_puts(out, filter->no_host ? " --no-host" : "");
		ksym_buf_puts(out, filter->no_guest ? " --no-guest" : "");
	}
	if (selection->max_depth != KSYM_WHOLE_CHAIN)
		ksym_buf_printf(out, "%s--max-stack %u", out->len ? " · " : "",
				selection->max_depth);
}
