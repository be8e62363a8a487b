// SPDX-License-Identifier: MIT
/* The columns of the tables of allocations. */
#include "analysis/kmem.h"
#include "analysis/stack_column.h"
#include "base/json.h"

static struct ksym_value call_site_of(struct ksym_buf *text, const struct ksym_view *view,
				      const struct ksym_site *site)
{
	struct ksym_value value = ksym_site_function(view, site);

	value.number = view->by_name ? 0 : (int64_t)site->frame->address;
	ksym_site_put_name(text, site, 0);
	if (site->name) {
		value.address = site->frame->answer.offset;
		ksym_buf_putc(text, '+');
		ksym_buf_put_hex(text, value.address, 0, '0');
	}
	return value;
}

static void put_call_site_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			       const struct ksym_value *value)
{
	ksym_json_address(out, "callsite", (uint64_t)value->number);
	ksym_json_string(out, "dso", value->dso);
	ksym_json_string(out, "symbol", value->name);
	if (value->label)
		ksym_json_string(out, "label", value->label);
	if (value->name)
		ksym_json_number(out, "offset", value->address);
	else
		ksym_json_string(out, "reason", ksym_reason_name(value->reason));
}

static double fragmentation_of(const uint64_t *measures)
{
	return ksym_kmem_fragmentation(measures[KSYM_MEASURE_CELLS + KSYM_KMEM_REQUESTED],
				       measures[KSYM_MEASURE_PERIOD]);
}

static const char *const migrate_types[] = { "UNMOVABL", "RECLAIM",  "MOVABLE",
					     "RESERVED", "CMA/ISLT", "UNKNOWN" };

const char *const ksym_kmem_doubt_names[] = {
	[KSYM_KMEM_NO_DOUBT] = "none",
	[KSYM_KMEM_NO_PROBES] = "no-probes",
	[KSYM_KMEM_PARTIAL_RECORDING] = "partial-recording",
	[KSYM_KMEM_LOST_RECORDS] = "lost-records",
	[KSYM_KMEM_UNRECORDED_FREES] = "unrecorded-frees",
};

const struct ksym_column ksym_kmem_columns[] = {
	[KSYM_KMEM_POINTER] = { "ptr", "Alloc Ptr", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_PFN] = { "page", "Page", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_ORDER] = { "order", "Order" },
	[KSYM_KMEM_MIGRATE_TYPE] = { "migtype", "Mig.type", .names = migrate_types },
	[KSYM_KMEM_GFP] = { "gfp", "GFP", KSYM_TYPE_ADDRESS },
	[KSYM_KMEM_GFP_NAMES] = { "gfp_flags", "GFP flags", KSYM_TYPE_STRING },
	[KSYM_KMEM_REQUESTED] = { "requested", "Requested", KSYM_TYPE_BYTES, KSYM_SUM },
	[KSYM_KMEM_MEAN_BYTES] = { "mean_bytes", "Mean", KSYM_TYPE_BYTES, KSYM_MEAN },
	[KSYM_KMEM_PINGPONGS] = { "pingpong", "Ping-pong", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_KMEM_FIRST] = { "first", "First", KSYM_TYPE_TIME, KSYM_MINIMUM },
	[KSYM_KMEM_LAST] = { "last", "Last", KSYM_TYPE_TIME, KSYM_MAXIMUM },
	[KSYM_KMEM_CERTAIN] = { "certain", "Certain", KSYM_TYPE_COUNT, KSYM_MINIMUM },
	[KSYM_KMEM_DOUBT] = { "doubt", "Doubt", .names = ksym_kmem_doubt_names },
	[KSYM_KMEM_RANK] = { "rank", "Rank", KSYM_TYPE_COUNT, KSYM_MINIMUM },
	{ "bytes", "Bytes", KSYM_TYPE_BYTES, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD },
	{ "hit", "Hits", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	{ "frag", "Frag", KSYM_TYPE_PERCENT, KSYM_SUM, .percent = fragmentation_of },
	{ "callsite", "Callsite", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = call_site_of, .put_json = put_call_site_json },
	KSYM_STACK_COLUMN,
	{ 0 },
};
