// SPDX-License-Identifier: MIT
#include "table/stack_set.h"

#include "base/parallel.h"

enum {
	CHAIN_IDS_AT_ONCE = 64
};

void ksym_stack_set_init(struct ksym_stack_set *set)
{
	ksym_shards_init(&set->stacks);
	ksym_shards_init(&set->chains);
}

void ksym_stack_set_free(struct ksym_stack_set *set)
{
	ksym_shards_free(&set->stacks);
	ksym_shards_free(&set->chains);
}

static bool chain_has(const struct ksym_chain *chain, const struct ksym_frame *const *frames,
		      uint32_t depth)
{
	return chain->depth == depth &&
	       memcmp(chain->frames, frames, depth * sizeof(frames[0])) == 0;
}

/* False when memory is short. */
static bool share_chain(struct ksym_stack_set *set, struct ksym_added_stacks *added,
			struct ksym_stack *key, uint64_t hash)
{
	size_t size = key->depth * sizeof(key->frames[0]);
	KSYM_LOCKED_INDEX(index, &set->chains, hash);
	struct ksym_chain *chain;

	ksym_index_for_each(chain, index, hash) {
		if (chain_has(chain, key->frames, key->depth))
			break;
	}
	if (!chain) {
		chain = ksym_arena_alloc(&added->chain_arena, sizeof(*chain) + size);
		if (!chain || !ksym_index_add(index, hash, chain))
			return false;
		if (added->next_chain_id % CHAIN_IDS_AT_ONCE == 0)
			added->next_chain_id =
				atomic_fetch_add(added->chain_ids, CHAIN_IDS_AT_ONCE);
		*chain = (struct ksym_chain){ added->next_chain_id++, key->depth };
		memcpy(chain->frames, key->frames, size);
	}
	key->frames = chain->frames;
	return true;
}

/* What a key's cell points to; without data for a number. */
static struct ksym_bytes cell_bytes(const struct ksym_view *view, const struct ksym_stack *stack,
				    size_t cell)
{
	const struct ksym_column *column = view->cells.at[cell].column;
	const char *text;

	if (column->cell_size)
		return (struct ksym_bytes){ stack->cells[cell].object, column->cell_size };
	if (column->type != KSYM_TYPE_STRING)
		return (struct ksym_bytes){ 0 };
	text = stack->cells[cell].text ?: "";
	return (struct ksym_bytes){ (const uint8_t *)text, strlen(text) + 1 };
}

#define for_each_key_cell(cell, view, stack)                               \
	for (uint64_t rest = (stack)->cells ? (view)->key_cells : 0, cell; \
	     rest && (cell = (uint64_t)__builtin_ctzll(rest), true); rest &= rest - 1)

static uint64_t hash_stack(const struct ksym_view *view, const struct ksym_stack *key,
			   uint64_t chain_hash)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)key->leaf, (uintptr_t)key->comm + key->event);

	hash = ksym_hash_mix(hash, (uint64_t)(uint32_t)key->pid << 32 | (uint32_t)key->tid);
	hash = ksym_hash_mix(hash, chain_hash + (uint32_t)key->cpu);
	for_each_key_cell(i, view, key) {
		struct ksym_bytes bytes = cell_bytes(view, key, i);

		hash = ksym_hash_mix(hash, bytes.data ? ksym_hash_bytes(bytes.data, bytes.size, 0)
						      : key->cells[i].number);
	}
	return hash;
}

static bool is_same_stack(const struct ksym_view *view, const struct ksym_stack *a,
			  const struct ksym_stack *b)
{
	for_each_key_cell(i, view, a) {
		struct ksym_bytes left = cell_bytes(view, a, i), right = cell_bytes(view, b, i);

		if (left.data ? left.size != right.size ||
					memcmp(left.data, right.data, left.size) != 0
			      : a->cells[i].number != b->cells[i].number)
			return false;
	}
	return a->leaf == b->leaf && a->comm == b->comm && a->event == b->event &&
	       a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu && a->cut == b->cut &&
	       a->wait_state == b->wait_state && a->frames == b->frames;
}

/* Gives NULL when memory is short. */
static struct ksym_stack *copy_stack(const struct ksym_view *view, struct ksym_arena *arena,
				     const struct ksym_stack *key)
{
	struct ksym_stack *stack = ksym_arena_copy(arena, key, sizeof(*key));

	if (!stack || !key->cells)
		return stack;
	stack->cells = ksym_arena_copy(arena, key->cells, view->cells.len * sizeof(*key->cells));
	for_each_key_cell(i, view, stack) {
		struct ksym_bytes bytes = cell_bytes(view, key, i);

		if (bytes.data &&
		    !(stack->cells[i].object = ksym_arena_copy(arena, bytes.data, bytes.size)))
			return NULL;
	}
	return stack->cells ? stack : NULL;
}

static void add_counts(const struct ksym_view *view, struct ksym_stack *stack,
		       const struct ksym_stack *more)
{
	if (more->cells && more->samples)
		ksym_cells_merge(view, &stack->cells->number, &more->cells->number, !stack->samples,
				 0);
	ksym_count_add_shared(&stack->count, more->count);
}

static struct ksym_stack *add_stack(struct ksym_stack_set *set, struct ksym_added_stacks *added,
				    const struct ksym_stack *key, uint64_t hash)
{
	KSYM_LOCKED_INDEX(index, &set->stacks, hash);
	struct ksym_stack *stack;

	ksym_index_for_each(stack, index, hash) {
		if (is_same_stack(added->view, stack, key)) {
			add_counts(added->view, stack, key);
			return stack;
		}
	}
	stack = copy_stack(added->view, &added->arena, key);
	if (!stack || !ksym_vec_push(&added->stacks, stack) || !ksym_index_add(index, hash, stack))
		return NULL;
	return stack;
}

/* Hashes do not depend on the set, so equal stacks of two sets lie in shards with one number. */
struct ksym_stack *ksym_stack_set_add(struct ksym_stack_set *set, struct ksym_added_stacks *added,
				      struct ksym_stack *key)
{
	uint64_t chain_hash = 0;

	if (key->depth) {
		chain_hash = ksym_hash_bytes(key->frames, key->depth * sizeof(key->frames[0]), 0);
		if (!share_chain(set, added, key, chain_hash))
			return NULL;
	}
	return add_stack(set, added, key, hash_stack(added->view, key, chain_hash));
}

struct merge {
	struct ksym_stack_set *const *sets;
	unsigned int count;
	const struct ksym_view *view;
	bool of_chains;
};

/* Whether `known` is equal to `item`, and has taken its place. */
static bool absorb(const struct merge *merge, void *known, void *item)
{
	struct ksym_chain *kept = known, *chain = item;
	struct ksym_stack *stack = item;

	if (merge->of_chains) {
		if (chain_has(kept, chain->frames, chain->depth))
			chain->kept = kept;
		return chain->kept;
	}
	ksym_stack_settle(known);
	ksym_stack_settle(stack);
	if (!is_same_stack(merge->view, known, stack))
		return false;
	add_counts(merge->view, known, stack);
	stack->count = (struct ksym_count){ 0 };
	return true;
}

/* Two items with one hash. */
struct pair {
	uint64_t hash;
	void *known, *item;
};

KSYM_DEFINE_VEC(pairs, struct pair);

/* Only items with a known hash are read. They are listed first, so that cache misses overlap. */
static struct ksym_error *merge_index(const struct merge *merge, struct ksym_index *into,
				      const struct ksym_index *from, struct pairs *pairs)
{
	const size_t ahead = 6;

	pairs->len = 0;
	for (size_t i = 0; from->slots && i <= from->mask; i++) {
		struct pair pair = { from->slots[i].hash, .item = from->slots[i].item };

		if (!pair.item)
			continue;
		pair.known = ksym_index_next(into, pair.hash, &(size_t){ 0 });
		KSYM_TRY_ALLOC(pair.known ? ksym_vec_push(pairs, pair)
					  : ksym_index_add(into, pair.hash, pair.item));
	}
	for (size_t i = 0; i < pairs->len; i++) {
		const struct pair *pair = &pairs->at[i];
		void *known;

		if (i + ahead < pairs->len) {
			ksym_prefetch(pair[ahead].known, 0, 128);
			ksym_prefetch(pair[ahead].item, 0, 128);
		}
		ksym_index_for_each(known, into, pair->hash) {
			if (absorb(merge, known, pair->item))
				break;
		}
		KSYM_TRY_ALLOC(known || ksym_index_add(into, pair->hash, pair->item));
	}
	return NULL;
}

static struct ksym_index take_index(struct ksym_shards *shards, size_t shard)
{
	struct ksym_index index = shards->at[shard].index;

	shards->at[shard].index = (struct ksym_index){ 0 };
	return index;
}

static struct ksym_error *merge_shard(void *context, unsigned int worker KSYM_UNUSED, size_t shard)
{
	const struct merge *merge = context;
	KSYM_AUTO(ksym_vec_free) struct pairs pairs = { 0 };
	KSYM_AUTO(ksym_index_free) struct ksym_index into = { 0 };

	for (unsigned int i = 0; i < merge->count; i++) {
		struct ksym_stack_set *set = merge->sets[i];
		KSYM_AUTO(ksym_index_free)
		struct ksym_index from =
			take_index(merge->of_chains ? &set->chains : &set->stacks, shard);

		if (into.count) {
			KSYM_TRY(merge_index(merge, &into, &from, &pairs));
		} else {
			into = from;
			from = (struct ksym_index){ 0 };
		}
	}
	return NULL;
}

struct ksym_error *ksym_stack_sets_merge(struct ksym_stack_set *const *sets, unsigned int count,
					 const struct ksym_view *view, unsigned int jobs)
{
	const size_t shards = ARRAY_SIZE(sets[0]->stacks.at);

	KSYM_TRY(ksym_parallel_for(jobs, shards, merge_shard,
				   &(struct merge){ sets, count, view, .of_chains = true }));
	return ksym_parallel_for(jobs, shards, merge_shard, &(struct merge){ sets, count, view });
}
