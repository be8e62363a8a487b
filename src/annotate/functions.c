// SPDX-License-Identifier: MIT
#include "annotate/functions.h"

static int compare_functions_of(const struct ksym_hit *a, const struct ksym_hit *b)
{
	if (a->event != b->event)
		return KSYM_COMPARE(a->event, b->event);
	if (a->frame->location.image != b->frame->location.image)
		return KSYM_COMPARE((uintptr_t)a->frame->location.image,
				    (uintptr_t)b->frame->location.image);
	return KSYM_COMPARE(ksym_frame_function_start(a->frame),
			    ksym_frame_function_start(b->frame));
}

static int by_function_and_address(const void *left, const void *right)
{
	const struct ksym_hit *a = left, *b = right;

	return compare_functions_of(a, b)
		       ?: KSYM_COMPARE(a->frame->location.offset, b->frame->location.offset);
}

/* Orders two loads of one module at one address, by where their samples lie. */
static int compare_hits(const struct ksym_hot_function *a, const struct ksym_hot_function *b)
{
	const struct ksym_hit *left = a->hits, *right = b->hits;

	for (uint64_t left_seen = 0, right_seen = 0;
	     left < a->hits + a->hit_count && right < b->hits + b->hit_count;) {
		uint64_t left_end = left_seen + left->samples;
		uint64_t right_end = right_seen + right->samples;

		if (left->frame->answer.offset != right->frame->answer.offset)
			return KSYM_COMPARE(left->frame->answer.offset,
					    right->frame->answer.offset);
		if (left_end <= right_end)
			left_seen += left++->samples;
		if (right_end <= left_end)
			right_seen += right++->samples;
	}
	return 0;
}

static int hottest_first(const void *left, const void *right)
{
	const struct ksym_hot_function *a = left, *b = right;
	int order = KSYM_COMPARE(a->event, b->event);

	order = order ?: KSYM_COMPARE(b->period, a->period);
	order = order ?: KSYM_COMPARE(b->samples, a->samples);
	order = order ?: strcmp(a->symbol, b->symbol);
	order = order ?: strcmp(a->start.image->path, b->start.image->path);
	order = order ?: KSYM_COMPARE(a->start.offset, b->start.offset);
	return order ?: compare_hits(a, b);
}

struct ksym_error *ksym_hot_functions_collect(const struct ksym_profile *profile,
					      struct ksym_hot_functions *out)
{
	ksym_vec_for_each(entry, &profile->stacks) {
		const struct ksym_stack *stack = *entry;
		struct ksym_hit hit = { stack->leaf, stack->event, stack->samples, stack->period };

		if (stack->leaf->name)
			KSYM_TRY_ALLOC(ksym_vec_push(&out->hits, hit));
	}
	ksym_vec_sort(&out->hits, by_function_and_address);

	ksym_vec_for_each(hit, &out->hits) {
		const struct ksym_frame *frame = hit->frame;
		struct ksym_hot_function *function;

		if (hit == out->hits.at || compare_functions_of(hit - 1, hit)) {
			struct ksym_hot_function next = {
				.start = { frame->location.image,
					   ksym_frame_function_start(frame) },
				.size = frame->answer.size,
				.name = frame->name,
				.symbol = frame->answer.symbol,
				.event = hit->event,
				.hits = hit,
			};

			KSYM_TRY_ALLOC(ksym_vec_push(&out->list, next));
		}
		function = ksym_vec_last(&out->list);
		function->size = KSYM_MAX(function->size, frame->answer.offset + 1);
		function->samples += hit->samples;
		function->period = ksym_add_saturated(function->period, hit->period);
		function->hit_count++;
	}
	ksym_vec_sort(&out->list, hottest_first);
	return NULL;
}

void ksym_hot_functions_free(struct ksym_hot_functions *functions)
{
	ksym_vec_free(&functions->list);
	ksym_vec_free(&functions->hits);
}

bool ksym_hot_function_is(const struct ksym_hot_function *function, const char *name)
{
	size_t len = strlen(name);

	return ksym_streq(function->name, name) ||
	       (!strncmp(function->symbol, name, len) &&
		(!function->symbol[len] || function->symbol[len] == '.'));
}
