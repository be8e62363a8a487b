// SPDX-License-Identifier: MIT
/*
 * Sorts a table's rows. Each thing that they are ordered by is read as a number. The bits in which
 * those numbers differ between rows are packed into a prefix, which decides most comparisons.
 */
#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "table/paths.h"

enum {
	PREFIX_BITS = 128,
};

struct criterion {
	enum {
		BY_RANK,
		BY_NUMBER,
		BY_PERCENT,
		BY_LONGEST_CHAIN
	} kind;
	const struct ksym_field *field;
	uint32_t event;
	bool largest_first;
	uint64_t varying;	   /* the bits that are not the same in all rows */
	unsigned int shift, width; /* of the bits that the prefix has room for */
};

struct order {
	const struct ksym_rows *rows;
	KSYM_VEC(struct criterion) criteria; /* the most significant first */
	size_t in_prefix;		     /* how many of them */
};

static uint64_t ordered_bits(double number)
{
	uint64_t bits;

	number += 0.0; /* -0 becomes 0 */
	memcpy(&bits, &number, sizeof(bits));
	return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

/* The row with the lower number comes first. */
static inline uint64_t number_of(const struct ksym_rows *rows, const struct criterion *by,
				 const struct ksym_row *row)
{
	uint64_t number = row->longest_chain;

	if (by->kind == BY_RANK) {
		const struct ksym_value *value = ksym_row_value(row, by->field->index);

		number = value ? value->rank : 0;
	} else if (by->kind == BY_NUMBER) {
		number = ksym_row_number(rows, row, by->event, by->field);
	} else if (by->kind == BY_PERCENT) {
		number = ordered_bits(ksym_row_percent(rows, row, by->event, by->field));
	}
	return by->largest_first ? ~number : number;
}

static int compare_rows(const void *a, const void *b, const void *context)
{
	const struct order *order = context;

	ksym_vec_for_each(by, &order->criteria) {
		uint64_t left = number_of(order->rows, by, a),
			 right = number_of(order->rows, by, b);

		if (left != right)
			return KSYM_COMPARE(left, right);
	}
	return 0;
}

static struct ksym_sort_prefix prefix_of(const void *row, const void *context)
{
	const struct order *order = context;
	struct ksym_sort_prefix prefix = { 0 };

	for (size_t i = 0; i < order->in_prefix; i++) {
		const struct criterion *by = &order->criteria.at[i];
		unsigned int unused = 64 - by->width;
		uint64_t bits = number_of(order->rows, by, row) >> by->shift << unused >> unused;

		/* In two steps, since the width may be 64. */
		prefix.high = prefix.high << (by->width - 1) << 1 | prefix.low >> unused;
		prefix.low = prefix.low << (by->width - 1) << 1 | bits;
	}
	return prefix;
}

static struct ksym_error *add_aggregate(struct order *order, const struct ksym_field *field)
{
	const struct ksym_view *view = order->rows->view;
	uint32_t events = order->rows->events.count;
	uint32_t first = view->sort_event < events ? view->sort_event : 0;
	struct criterion by = { field->column->percent ? BY_PERCENT : BY_NUMBER, field, first,
				field->largest_first };

	KSYM_TRY_ALLOC(ksym_vec_push(&order->criteria, by));
	for (by.event = 0; by.event < events; by.event++)
		KSYM_TRY_ALLOC(by.event == first || ksym_vec_push(&order->criteria, by));

	/* This puts a caller above a callee that has all of its samples. */
	by.kind = BY_LONGEST_CHAIN;
	by.largest_first ^= !view->graph.callers_first;
	KSYM_TRY_ALLOC(field->index != KSYM_MEASURE_CHILDREN ||
		       ksym_vec_push(&order->criteria, by));
	return NULL;
}

static struct ksym_error *find_varying(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				       size_t end)
{
	const struct order *order = context;
	const struct ksym_rows *rows = order->rows;

	ksym_vec_for_each(by, &order->criteria) {
		uint64_t any = number_of(rows, by, rows->rows.at[0]), varying = 0;

		for (size_t i = first; i < end; i++)
			varying |= number_of(rows, by, rows->rows.at[i]) ^ any;
		if (varying & ~__atomic_load_n(&by->varying, __ATOMIC_RELAXED))
			__atomic_fetch_or(&by->varying, varying, __ATOMIC_RELAXED);
	}
	return NULL;
}

/* Drops the criteria in which no rows differ. */
static void lay_out_prefix(struct order *order)
{
	unsigned int room = PREFIX_BITS;
	size_t kept = 0;

	ksym_vec_for_each(by, &order->criteria) {
		unsigned int top;

		if (!by->varying)
			continue;
		top = 64 - (unsigned int)__builtin_clzll(by->varying);
		by->width = KSYM_MIN(top - (unsigned int)__builtin_ctzll(by->varying), room);
		by->shift = top - by->width;
		room -= by->width;
		order->in_prefix += by->width > 0;
		order->criteria.at[kept++] = *by;
	}
	order->criteria.len = kept;
}

static void order_free(struct order *order)
{
	ksym_vec_free(&order->criteria);
}

struct ksym_error *ksym_rows_sort(struct ksym_rows *rows)
{
	KSYM_AUTO(order_free) struct order order = { rows };
	unsigned int jobs = ksym_replay_jobs(rows->replay);

	ksym_fields_for_each(field, &rows->view->order) {
		struct criterion by_rank = { BY_RANK, field,
					     .largest_first = field->largest_first };

		if (field->column->aggregate)
			KSYM_TRY(add_aggregate(&order, field));
		else
			KSYM_TRY_ALLOC(ksym_vec_push(&order.criteria, by_rank));
	}
	KSYM_TRY(ksym_parallel_ranges(jobs, rows->rows.len, find_varying, &order));
	lay_out_prefix(&order);
	return ksym_parallel_sort(jobs, rows->rows.at, rows->rows.len,
				  &(struct ksym_sort_order){ compare_rows, prefix_of, &order });
}
