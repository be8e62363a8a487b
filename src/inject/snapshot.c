// SPDX-License-Identifier: MIT
/* inject --snapshot: embeds the symbols of the kernels and programs that have samples. */
#include "kernel/snapshot/snapshot.h"
#include "inject/usage.h"
#include "user/user.h"

struct kernel_pieces {
	struct ksym_edits *edits;
	int32_t machine;
};

/* A module's symbols are inserted at its load time, where the reader of a pipe needs them. */
static struct ksym_error *add_kernel_piece(void *context, uint64_t time, struct ksym_bytes bytes)
{
	struct kernel_pieces *pieces = context;

	return ksym_edits_add_piece(
		pieces->edits, time,
		&(struct ksym_piece){ KSYM_PIECE_KERNEL, pieces->machine, bytes });
}

static bool has_samples(const struct ksym_usage *usage, const struct ksym_kernel *kernel)
{
	size_t count;
	struct ksym_image *const *images = ksym_kernel_images(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (ksym_usage_hits(usage, images[i]))
			return true;
	}
	return false;
}

/* One kernel without symbols costs a warning. If none has any, the snapshot has failed. */
static struct ksym_error *add_kernels(const struct ksym_usage *usage, struct ksym_edits *edits)
{
	struct ksym_log *log = ksym_replay_symbol_opts(usage->replay)->log;
	bool any_taken = false, any_wanted = false;

	ksym_vec_for_each(used, &usage->kernels) {
		struct kernel_pieces pieces = { edits, used->vmm_pid };
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		err = ksym_snapshot_kernel(used->kernel, add_kernel_piece, &pieces);
		if (err && ksym_error_code(err) != ENOENT)
			return KSYM_TAKE(err);
		any_taken |= !err;
		if (!err || (used->vmm_pid < 0 && !has_samples(usage, used->kernel)))
			continue;

		any_wanted = true;
		if (used->vmm_pid < 0)
			ksym_warn(log,
				  "%s; give the host's files with --symfs, --kallsyms or --vmlinux",
				  ksym_error_message(err));
		else
			ksym_warn(
				log,
				"guest %d: %s; give its files with --guestmount or --guestkallsyms",
				used->vmm_pid, ksym_error_message(err));
	}
	if (any_wanted && !any_taken)
		return ksym_error_coded(
			ENOENT, "%s: there are no kernel symbols to add; 'ksym explain' says why",
			ksym_replay_path(usage->replay));
	return NULL;
}

struct ksym_error *ksym_inject_user_symbols(struct ksym_image *image, struct ksym_edits *edits)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };
	struct ksym_piece piece = { KSYM_PIECE_USER_SYMBOLS, -1 };

	KSYM_TRY(ksym_user_image_encode(image, &bytes));
	piece.bytes = (struct ksym_bytes){ (uint8_t *)bytes.data, bytes.len };
	return bytes.len ? ksym_edits_add_piece(edits, 0, &piece) : NULL;
}

struct ksym_error *ksym_inject_snapshot(const struct ksym_usage *usage, struct ksym_edits *edits)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map parents = { 0 };
	size_t count;
	struct ksym_image *const *images = ksym_replay_user_images(usage->replay, &count);

	KSYM_TRY(add_kernels(usage, edits));
	for (size_t i = 0; i < count; i++) {
		struct ksym_image *parent = images[i];

		if (!ksym_usage_hits(usage, images[i]))
			continue;
		while ((parent = ksym_user_image_parent(parent)))
			KSYM_TRY_ALLOC(ksym_map_put(&parents, (uintptr_t)parent, parent));
	}
	for (size_t i = 0; i < count; i++) {
		if (ksym_usage_hits(usage, images[i]) ||
		    ksym_map_get(&parents, (uintptr_t)images[i]))
			KSYM_TRY(ksym_inject_user_symbols(images[i], edits));
	}
	return NULL;
}
