// SPDX-License-Identifier: MIT
#include "inject/samples.h"

#include "perfdata/compose.h"
#include "perfdata/encode.h"

#define REGISTER_FIELDS (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)

struct chain {
	size_t length;
	uint64_t words[];
};

static uint16_t elf_machine_of(const struct ksym_sample_editor *editor)
{
	return ksym_arch_from_uname(ksym_replay_header(editor->replay)->machine ?: "")->elf_machine;
}

static uint64_t dropped_fields(const struct ksym_sample_editor *editor,
			       const struct ksym_perf_event *event)
{
	uint64_t type = event->attr.sample_type;

	if (editor->strips_all_registers)
		return type & REGISTER_FIELDS;
	return type & PERF_SAMPLE_STACK_USER
		       ? type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER)
		       : 0;
}

/* On arm64 the link register alone adds a frame. */
static bool gets_chain(const struct ksym_sample_editor *editor, const struct ksym_perf_event *event)
{
	uint64_t dropped = dropped_fields(editor, event);

	return (dropped & PERF_SAMPLE_STACK_USER) ||
	       ((dropped & PERF_SAMPLE_REGS_USER) &&
		(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) &&
		elf_machine_of(editor) == EM_AARCH64);
}

static uint64_t key_of(const struct ksym_perf_sample *sample)
{
	uint64_t hash =
		ksym_hash_mix(ksym_hash_mix(sample->time, sample->ip), (uint32_t)sample->tid);

	hash = ksym_hash_bytes(sample->callchain.data, 8 * (size_t)sample->callchain.count, hash);
	hash = ksym_hash_bytes(sample->user_regs.data, 8 * (size_t)sample->user_regs.count, hash);
	return ksym_hash_bytes(sample->user_stack.data, sample->user_stack.size, hash);
}

/* An address after a marker is exact, as that of a frame which a signal interrupted must be. */
static void put_user_frames(const struct ksym_sample *sample, struct chain *chain)
{
	for (uint32_t i = 0; i < sample->depth; i++) {
		if (sample->frames[i]->mode != KSYM_MODE_USER)
			continue;
		if (!chain->length || !sample->frames[i]->is_caller)
			chain->words[chain->length++] = PERF_CONTEXT_USER;
		chain->words[chain->length++] = sample->addresses[i];
	}
}

static struct ksym_error *keep_chain(void *context, struct ksym_worker *worker KSYM_UNUSED,
				     const struct ksym_sample *sample)
{
	struct ksym_sample_editor *editor = context;
	size_t words = 1;
	struct chain *chain;
	uint64_t key;
	bool kept;

	if (!gets_chain(editor, sample->fields.event))
		return NULL;
	key = key_of(&sample->fields);
	for (uint32_t i = 0; i < sample->depth; i++)
		words += 1 + !sample->frames[i]->is_caller;

	pthread_mutex_lock(&editor->lock);
	chain = ksym_arena_alloc(&editor->arena, sizeof(*chain) + 8 * words);
	kept = chain && ksym_map_put(&editor->chains, key, chain);
	pthread_mutex_unlock(&editor->lock);
	KSYM_TRY_ALLOC(kept);
	put_user_frames(sample, chain);
	return NULL;
}

static void put_chain(const struct ksym_perf_sample *sample, const struct chain *user, size_t room,
		      bool swap, struct ksym_buf *out)
{
	size_t kept = 0, added;

	while (kept < sample->callchain.count &&
	       !(user &&
		 (ksym_perf_word(&sample->callchain, kept) == PERF_CONTEXT_USER ||
		  ksym_perf_word(&sample->callchain, kept) == KSYM_PERF_CONTEXT_USER_DEFERRED)))
		kept++;
	added = user ? KSYM_MIN(user->length, room) : 0;
	ksym_put_u64(out, kept + added, swap);
	ksym_buf_put(out, sample->callchain.data, 8 * kept);
	for (size_t i = 0; i < added; i++)
		ksym_put_u64(out, user->words[i], swap);
}

/* Copies the bytes from `*at` up to a field, and steps over it. Each field follows a word. */
static void skip_field(const uint8_t **at, const uint8_t *data, size_t size, struct ksym_buf *out)
{
	ksym_buf_put(out, *at, (size_t)(data - 8 - *at));
	*at = data + size;
}

static void rewrite_sample(const void *context, const struct ksym_perf_record *record,
			   struct ksym_buf *out)
{
	const struct ksym_sample_editor *editor = context;
	const struct ksym_perf_header *header = ksym_replay_header(editor->replay);
	const uint8_t *at = record->data;
	struct ksym_perf_sample sample;
	uint64_t dropped;

	if (record->type != PERF_RECORD_SAMPLE) {
		ksym_buf_put(out, record->data, record->size);
		return;
	}
	if (!ksym_perf_sample_decode(header, record, &sample))
		return;
	dropped = dropped_fields(editor, sample.event);

	if (gets_chain(editor, sample.event)) {
		size_t start = sample.event->layout.fixed_size + 8 * (size_t)sample.read.count;
		size_t others = record->size - sample.user_stack.size;

		ksym_buf_put(out, at, start);
		at += start + (sample.callchain.data ? 8 + 8 * (size_t)sample.callchain.count : 0);
		put_chain(&sample, ksym_map_get(&editor->chains, key_of(&sample)),
			  (KSYM_PERF_MAX_RECORD_SIZE - others) / 8, header->swap, out);
	}
	if (dropped & PERF_SAMPLE_REGS_USER)
		skip_field(&at, sample.user_regs.data, 8 * (size_t)sample.user_regs.count, out);
	if (dropped & PERF_SAMPLE_STACK_USER) {
		size_t size = ksym_load_u64(sample.user_stack.data - 8, header->swap);

		skip_field(&at, sample.user_stack.data, size ? size + 8 : 0, out);
	}
	if (dropped & PERF_SAMPLE_REGS_INTR)
		skip_field(&at, sample.intr_regs.data, 8 * (size_t)sample.intr_regs.count, out);
	ksym_buf_put(out, at, (size_t)(record->data + record->size - at));
	ksym_perf_record_end(out, 0, header->swap);
}

static struct perf_event_attr edited_attr(const struct ksym_sample_editor *editor,
					  const struct ksym_perf_event *event)
{
	struct perf_event_attr attr = event->attr;
	uint64_t dropped = dropped_fields(editor, event);

	attr.sample_type &= ~dropped;
	if (dropped & PERF_SAMPLE_REGS_USER)
		attr.sample_regs_user = 0;
	if (dropped & PERF_SAMPLE_REGS_INTR)
		attr.sample_regs_intr = 0;
	if (dropped & PERF_SAMPLE_STACK_USER) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.sample_stack_user = 0;
		attr.exclude_callchain_user = 0;
	}
	return attr;
}

struct ksym_error *ksym_inject_callchains(struct ksym_sample_editor *editor,
					  void (*progress)(void *, uint64_t, uint64_t),
					  struct ksym_edits *edits)
{
	const struct ksym_perf_header *header = ksym_replay_header(editor->replay);
	const char *path = ksym_replay_path(editor->replay);
	bool has_stacks = ksym_perf_any_event_has(header, PERF_SAMPLE_STACK_USER), unwinds = false;

	if (!has_stacks && !editor->strips_all_registers)
		return ksym_error_new("%s: has no stack copies to convert; they come from "
				      "'record --call-graph dwarf'",
				      path);
	if (has_stacks && elf_machine_of(editor) != EM_X86_64 &&
	    elf_machine_of(editor) != EM_AARCH64)
		return ksym_error_new("%s: ksym unwinds only the stacks of x86-64 and arm64", path);

	ksym_vec_for_each(event, &header->events) {
		unwinds |= gets_chain(editor, *event);
		ksym_perf_compose_attr(&edits->header, edits->header.events.at[(*event)->index],
				       edited_attr(editor, *event));
	}
	KSYM_TRY(ksym_edits_add_rewriter(edits, rewrite_sample, editor));
	if (!unwinds)
		return NULL;
	pthread_mutex_init(&editor->lock, NULL);
	return ksym_replay_run(editor->replay,
			       &(struct ksym_visitor){ .max_depth = KSYM_WHOLE_CHAIN,
						       .context = editor,
						       .sample = keep_chain,
						       .progress = progress });
}

void ksym_sample_editor_free(struct ksym_sample_editor *editor)
{
	ksym_map_free(&editor->chains);
	ksym_arena_free(&editor->arena);
}
