// SPDX-License-Identifier: MIT
/* The resolvers of user code: live processes, ELF files, and build ids. */
#include "api/lookup.h"
#include "api/settings.h"

struct ksym_files {
	struct ksym_settings *settings; /* NULL if the options are the program's */
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_shared_files *shared;
};

KSYM_DEFINE_CLEANUP(struct ksym_files, ksym_files_close);

struct ksym_error *ksym_files_for_opts(const struct ksym_symbol_opts *symbol_opts,
				       struct ksym_files **out)
{
	KSYM_AUTO(ksym_files_closep) struct ksym_files *files = calloc(1, sizeof(*files));

	KSYM_TRY_ALLOC(files);
	files->symbol_opts = symbol_opts;
	KSYM_TRY(ksym_shared_files_new(symbol_opts, &files->shared));
	*out = KSYM_TAKE(files);
	return NULL;
}

struct ksym_error *ksym_files_open(const struct ksym_options *options, struct ksym_files **out)
{
	KSYM_AUTO(ksym_settings_freep) struct ksym_settings *settings = NULL;

	KSYM_TRY(ksym_settings_new(options, &settings));
	KSYM_TRY(ksym_files_for_opts(&settings->symbol_opts, out));
	(*out)->settings = KSYM_TAKE(settings);
	return NULL;
}

void ksym_files_close(struct ksym_files *files)
{
	if (!files)
		return;
	ksym_shared_files_free(files->shared);
	ksym_settings_freep(&files->settings);
	free(files);
}

void ksym_user_code_free(struct ksym_user_code *user)
{
	if (!user)
		return;
	ksym_live_process_free(user->process);
	ksym_space_free(&user->space);
	ksym_space_store_free(&user->store);
	ksym_file_holder_release(&user->holder);
	free(user);
}

struct ksym_error *ksym_resolver_open_build_ids(const struct ksym_files *files,
						struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_resolver_closep)
	struct ksym_resolver *resolver = ksym_resolver_new(files->symbol_opts);

	KSYM_TRY_ALLOC(resolver && (resolver->user = calloc(1, sizeof(*resolver->user))));
	resolver->user->holder.files = files->shared;
	*out = KSYM_TAKE(resolver);
	return NULL;
}

struct ksym_error *ksym_resolver_open_process(const struct ksym_files *files, int32_t pid,
					      struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_resolver_closep) struct ksym_resolver *resolver = NULL;

	KSYM_TRY(ksym_resolver_open_build_ids(files, &resolver));
	KSYM_TRY(ksym_live_process_new(&resolver->user->holder, pid, &resolver->user->process));
	*out = KSYM_TAKE(resolver);
	return NULL;
}

static struct ksym_error *hold_named_file(struct ksym_user_code *user, const char *path,
					  struct ksym_image **out)
{
	KSYM_AUTO(ksym_freep) char *real = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(ksym_file_open(path, 0, &fd, NULL));
	/* A debuglink is relative to the file itself. A deleted file has no real path. */
	real = realpath(path, NULL);
	KSYM_TRY_ALLOC(real || errno != ENOMEM);
	return ksym_hold_open_file(&user->holder, fd, real ?: path, 0, out);
}

struct ksym_error *ksym_resolver_open_elf(const struct ksym_files *files, const char *path,
					  uint64_t flags, struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_resolver_closep) struct ksym_resolver *resolver = NULL;
	struct ksym_image *image;

	KSYM_TRY(ksym_check_flags(flags, KSYM_ELF_FILE_OFFSETS));
	KSYM_TRY(ksym_resolver_open_build_ids(files, &resolver));
	KSYM_TRY(hold_named_file(resolver->user, path, &image));
	if (!(flags & KSYM_ELF_FILE_OFFSETS))
		KSYM_TRY(ksym_shared_image_map(image, &resolver->user->store,
					       &resolver->user->space));
	else if (ksym_shared_image_is_debug_file(image))
		return ksym_error_new(
			"%s: is a debug file, which does not have the program's offsets", path);
	else
		resolver->file = image;
	*out = KSYM_TAKE(resolver);
	return NULL;
}

struct ksym_error *ksym_user_layout_read(const struct ksym_resolver *resolver,
					 struct ksym_user_layout *out)
{
	const struct ksym_user_code *user = resolver->user;

	if (resolver->file)
		KSYM_TRY(ksym_space_map(
			&out->store, &out->space, 0,
			&(struct ksym_region){ 0, UINT64_MAX, 0, resolver->file, true }));
	else if (user->process)
		KSYM_TRY(ksym_live_process_map(user->process, &out->store, &out->space));
	out->layout =
		ksym_space_at(resolver->file || user->process ? &out->space : &user->space, 0);
	return NULL;
}

void ksym_user_layout_free(struct ksym_user_layout *layout)
{
	ksym_space_free(&layout->space);
	ksym_space_store_free(&layout->store);
}

struct name_search {
	const struct ksym_region *region;
	ksym_result_fn *visit;
	void *context;
	bool stopped;
	struct ksym_error *err;
};

static bool visit_match(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct name_search *search = context;
	uint64_t address = symbol->start + search->region->bias;
	struct ksym_answer answer;
	struct ksym_result result;

	if (address < search->region->start || address >= search->region->end)
		return true;
	search->err = ksym_image_name(image, symbol->start, &answer);
	result = ksym_result_make(address, (struct ksym_location){ image, symbol->start }, &answer);

	/* The lookup may have chosen an alias. */
	result.symbol = symbol->name;
	result.reason = KSYM_REASON_NONE;
	result.offset = 0;
	result.size = symbol->size;
	search->stopped = search->err || !search->visit(search->context, &result);
	return !search->stopped;
}

struct ksym_error *ksym_resolve_user_name(const struct ksym_resolver *resolver, const char *owner,
					  const char *name, ksym_result_fn *visit, void *context)
{
	KSYM_AUTO(ksym_user_layout_free) struct ksym_user_layout code = { 0 };
	struct name_search search = { .visit = visit, .context = context };

	KSYM_TRY(ksym_user_layout_read(resolver, &code));
	for (search.region = ksym_layout_next(code.layout, 0); search.region && !search.stopped;
	     search.region = ksym_layout_next(code.layout, search.region->end)) {
		if (!owner || ksym_streq(owner, search.region->image->owner))
			KSYM_TRY(ksym_image_each_symbol(search.region->image, name, visit_match,
							&search));
	}
	return search.err;
}
