// SPDX-License-Identifier: MIT
/* Lists the sampled functions of a profile, and matches one by the name that the user gave. */
#include "annotate/annotate.h"
#include "btf/program.h"
#include "replay/labels.h"

static int by_identity(const void *left, const void *right)
{
	const struct ksym_hot_function *a = left, *b = right;

	return KSYM_COMPARE(a->event, b->event) ?: KSYM_COMPARE((uintptr_t)a->start.image, (uintptr_t)b->start.image) ?:
	       KSYM_COMPARE(a->start.offset, b->start.offset);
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
	/* Two loads of a module at one address differ only in where their samples lie. */
	return order ?: KSYM_COMPARE(a->offsets, b->offsets);
}

struct ksym_error *ksym_hot_functions_collect(const struct ksym_profile *profile,
					      struct ksym_hot_functions *out)
{
	struct ksym_hot_function *last = NULL;

	ksym_vec_for_each(stack, &profile->stacks) {
		const struct ksym_frame *leaf = (*stack)->leaf;
		struct ksym_hot_function function = {
			.start = { leaf->location.image, ksym_frame_function_start(leaf) },
			.size = KSYM_MAX(leaf->answer.size, leaf->answer.offset + 1),
			.name = ksym_frame_shown_name(leaf),
			.frame = leaf,
			.symbol = leaf->answer.symbol,
			.event = (*stack)->event,
			.samples = (*stack)->samples,
			.period = (*stack)->period,
			.offsets = (*stack)->samples * leaf->answer.offset,
		};

		KSYM_TRY_ALLOC(!leaf->name || ksym_vec_push(out, function));
	}

	ksym_vec_sort(out, by_identity);
	ksym_vec_for_each(next, out) {
		if (!last || by_identity(last, next)) {
			last = last ? last + 1 : out->at;
			*last = *next;
			continue;
		}
		last->size = KSYM_MAX(last->size, next->size);
		last->samples += next->samples;
		last->period = ksym_add_saturated(last->period, next->period);
		last->offsets += next->offsets;
	}
	out->len = last ? (size_t)(last + 1 - out->at) : 0;
	ksym_vec_sort(out, hottest_first);
	return NULL;
}

struct ksym_error *ksym_hot_function_is(const struct ksym_hot_function *function, const char *name,
					bool *out)
{
	size_t len = strlen(name);

	*out = ksym_streq(function->name, name) ||
	       ksym_streq(ksym_bpf_source_name(function->symbol), name) ||
	       ksym_streq(function->frame->name, name) ||
	       (!strncmp(function->symbol, name, len) &&
		(!function->symbol[len] || function->symbol[len] == '.'));
	return *out ? NULL : ksym_frame_has_label(function->frame, name, out);
}
