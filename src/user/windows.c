// SPDX-License-Identifier: MIT
/*
 * Names the first few offsets of a shared file from the symbols around each. One pass over the
 * file's symbols finds those, at a fiftieth of the cost of the whole table.
 */
#include "user/find.h"

enum {
	WINDOW_REACH = 8 << 10,
	/* After either, the whole table pays off. */
	MAX_WINDOWS = 16,
	MAX_LOOKUPS = 256,
};

/*
 * Only a symbol with a size, which starts in the window, is known to be the whole table's answer.
 * Any other may end at a symbol that the window lacks.
 */
static bool find_in(const struct ksym_user_window *window, uint64_t offset, struct ksym_symbol *out)
{
	return offset >= window->low && offset <= window->high &&
	       ksym_symtab_find(window->table, offset, out) && (out->flags & KSYM_SYMBOL_SIZED) &&
	       out->start >= window->low;
}

/* The file that ksym_user_names_read() would take the symbols from; NULL if there are several. */
static struct ksym_error *find_source(struct ksym_user_image *user, const struct ksym_elf **out)
{
	if (!ksym_elf_has_symtab(user->code) && !user->symtab_searched) {
		KSYM_TRY(
			ksym_user_find_debug(user, ksym_elf_has_symtab, false, &user->symtab_file));
		user->symtab_searched = true;
	}
	*out = user->symtab_file ?: user->code;
	if (!ksym_elf_has_symtab(*out) && ksym_elf_section_named(*out, ".gnu_debugdata"))
		*out = NULL;
	return NULL;
}

static struct ksym_error *add_window(struct ksym_user_image *user,
				     const struct ksym_code_range *range, uint64_t offset)
{
	struct ksym_user_windows *windows = &user->windows;
	struct ksym_user_window window = {
		offset - KSYM_MIN(offset - range->offset, (uint64_t)WINDOW_REACH),
		offset + KSYM_MIN(range->size - 1 - (offset - range->offset),
				  (uint64_t)WINDOW_REACH),
	};
	const struct ksym_elf *source;

	KSYM_TRY(find_source(user, &source));
	if (!source)
		return NULL;
	KSYM_TRY_ALLOC(windows->names.source ||
		       (windows->names.source = ksym_arena_strdup(&user->arena, source->path)));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&windows->list, windows->list.len + 1));
	KSYM_TRY(ksym_error_only_nomem(ksym_user_names_read_between(
		&windows->names, source, window.low - range->offset + range->address,
		window.high - range->offset + range->address, &window.table)));
	if (window.table)
		windows->list.at[windows->list.len++] = window;
	return NULL;
}

static struct ksym_error *read_ranges(struct ksym_user_image *user)
{
	struct ksym_user_names *names = &user->windows.names;
	struct ksym_error *err =
		names->ranges.len ? NULL : ksym_user_names_read_ranges(names, user->code, NULL);

	if (err)
		ksym_user_names_free(names);
	return err;
}

/* The whole table also has names for stubs, and follows ppc64's function descriptors. */
static bool can_have_window(const struct ksym_user_image *user, const struct ksym_code_range *range)
{
	return range && range->section && !strstr(range->section, "plt") &&
	       user->code->machine != EM_PPC64 && user->code->machine != EM_PPC;
}

static struct ksym_error *name(struct ksym_user_image *user, uint64_t offset,
			       struct ksym_answer *answer)
{
	struct ksym_user_windows *windows = &user->windows;
	const struct ksym_code_range *range;
	struct ksym_symbol symbol;
	size_t i = 0;

	if (windows->lookups++ >= MAX_LOOKUPS)
		return NULL;
	KSYM_TRY(read_ranges(user));
	range = ksym_code_range_at(&windows->names.ranges, offset);
	while (i < windows->list.len && !find_in(&windows->list.at[i], offset, &symbol))
		i++;
	if (i == windows->list.len) {
		if (i == MAX_WINDOWS || !can_have_window(user, range) ||
		    ksym_user_file_has_changed(user))
			return NULL;
		KSYM_TRY(add_window(user, range, offset));
		if (i == windows->list.len || !find_in(&windows->list.at[i], offset, &symbol))
			return NULL;
	}
	*answer = (struct ksym_answer){ symbol.name,	       offset - symbol.start,
					symbol.size,	       range ? range->section : NULL,
					windows->names.source, user->trust };
	return NULL;
}

struct ksym_error *ksym_user_name_from_window(struct ksym_image *image, uint64_t offset,
					      struct ksym_answer *answer)
{
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&image->lock);
	if (!image->loaded)
		err = name(ksym_user_image_of(image), offset, answer);
	pthread_mutex_unlock(&image->lock);
	return err;
}
