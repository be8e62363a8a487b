// SPDX-License-Identifier: MIT
/* A layout is a treap. A change copies the nodes on its path, and shares the rest. */
#include "space/space.h"

#include "base/hash.h"

struct ksym_layout {
	struct ksym_region region;
	struct ksym_layout *below, *above;
	uint32_t priority;
	uint32_t generation; /* the change that made this node, and alone may alter it */
};

struct change {
	struct ksym_space_store *store;
	bool failed;
};

static struct ksym_layout *new_node(struct change *change, const struct ksym_region *region)
{
	struct ksym_space_store *store = change->store;
	struct ksym_layout *node = ksym_arena_alloc(&store->arena, sizeof(*node));

	if (!node) {
		change->failed = true;
		return NULL;
	}
	/* Seeded by the clock, so that no file can be made to unbalance the tree. */
	store->random = ksym_hash_u64(store->random ? store->random + 1 : ksym_now_ns());
	node->region = *region;
	node->priority = (uint32_t)store->random;
	node->generation = store->generation;
	return node;
}

static struct ksym_layout *writable(struct change *change, struct ksym_layout *node)
{
	struct ksym_layout *copy;

	if (!node || node->generation == change->store->generation)
		return node;
	copy = ksym_arena_copy(&change->store->arena, node, sizeof(*node));
	if (copy)
		copy->generation = change->store->generation;
	else
		change->failed = true;
	return copy;
}

/* Splits a tree into the regions that start below `address` and the others. */
static void split(struct change *change, struct ksym_layout *tree, uint64_t address,
		  struct ksym_layout **below, struct ksym_layout **above)
{
	while ((tree = writable(change, tree))) {
		if (tree->region.start < address) {
			*below = tree;
			below = &tree->above;
			tree = tree->above;
		} else {
			*above = tree;
			above = &tree->below;
			tree = tree->below;
		}
	}
	*below = *above = NULL;
}

static struct ksym_layout *join(struct change *change, struct ksym_layout *below,
				struct ksym_layout *above)
{
	struct ksym_layout *root, **link = &root;

	while (below && above) {
		bool below_wins = below->priority > above->priority;
		struct ksym_layout *node = writable(change, below_wins ? below : above);

		if (!node)
			return NULL;
		*link = node;
		if (below_wins) {
			link = &node->above;
			below = node->above;
		} else {
			link = &node->below;
			above = node->below;
		}
	}
	*link = below ? below : above;
	return root;
}

static struct ksym_layout *overlay(struct change *change, struct ksym_layout *tree,
				   const struct ksym_region *region)
{
	const struct ksym_region *last = ksym_layout_find(tree, region->end - 1);
	struct ksym_region tail = last ? *last : (struct ksym_region){ 0 };
	struct ksym_layout *below, *covered, *above, *head;

	split(change, tree, region->start, &below, &above);
	split(change, above, region->end, &covered, &above);

	/* The split made the whole right edge of `below` writable. */
	for (head = below; head && head->above;)
		head = head->above;
	if (head && head->region.end > region->start && !change->failed)
		head->region.end = region->start;
	if (tail.end > region->end) {
		tail.start = region->end;
		above = join(change, new_node(change, &tail), above);
	}
	if (region->image)
		below = join(change, below, new_node(change, region));
	return join(change, below, above);
}

struct ksym_error *ksym_space_map(struct ksym_space_store *store, struct ksym_space *space,
				  uint64_t time, const struct ksym_region *region)
{
	struct ksym_layout *tree = (struct ksym_layout *)ksym_space_at(space, UINT64_MAX);
	struct change change = { .store = store };

	if (region->start >= region->end)
		return NULL;
	store->generation++;
	tree = overlay(&change, tree, region);
	KSYM_TRY_ALLOC(!change.failed);
	return ksym_space_reset(space, time, tree);
}

struct ksym_error *ksym_space_reset(struct ksym_space *space, uint64_t time,
				    const struct ksym_layout *layout)
{
	if (space->versions.len && ksym_vec_last(&space->versions)->time >= time)
		ksym_vec_last(&space->versions)->layout = layout;
	else
		KSYM_TRY_ALLOC(ksym_vec_push(&space->versions,
					     (struct ksym_space_version){ time, layout }));
	return NULL;
}

void ksym_space_free(struct ksym_space *space)
{
	ksym_vec_free(&space->versions);
}

void ksym_space_store_free(struct ksym_space_store *store)
{
	ksym_arena_free(&store->arena);
}

/* The depth is logarithmic, since the priorities are random. */
static struct ksym_layout *copy_tree(struct change *change, struct ksym_map *copies,
				     const struct ksym_layout *tree)
{
	struct ksym_layout *copy;

	if (!tree || change->failed)
		return NULL;
	copy = ksym_map_get(copies, (uintptr_t)tree);
	if (copy)
		return copy;

	copy = ksym_arena_copy(&change->store->arena, tree, sizeof(*tree));
	if (!copy || !ksym_map_put(copies, (uintptr_t)tree, copy)) {
		change->failed = true;
		return NULL;
	}
	copy->generation = change->store->generation;
	copy->below = copy_tree(change, copies, tree->below);
	copy->above = copy_tree(change, copies, tree->above);
	return copy;
}

struct ksym_error *ksym_layout_copy(struct ksym_space_store *store, struct ksym_map *copies,
				    const struct ksym_layout *layout,
				    const struct ksym_layout **out)
{
	struct change change = { .store = store };

	*out = copy_tree(&change, copies, layout);
	KSYM_TRY_ALLOC(!change.failed);
	return NULL;
}

const struct ksym_layout *ksym_space_at(const struct ksym_space *space, uint64_t time)
{
	size_t above = ksym_upper_bound_by_time(&space->versions, time);

	return above ? space->versions.at[above - 1].layout : NULL;
}

const struct ksym_region *ksym_layout_next(const struct ksym_layout *layout, uint64_t address)
{
	const struct ksym_region *found = NULL;

	while (layout) {
		if (layout->region.end <= address) {
			layout = layout->above;
			continue;
		}
		found = &layout->region;
		layout = found->start <= address ? NULL : layout->below;
	}
	return found;
}

const struct ksym_region *ksym_layout_find(const struct ksym_layout *layout, uint64_t address)
{
	const struct ksym_region *region = ksym_layout_next(layout, address);

	return region && region->start <= address ? region : NULL;
}
