// SPDX-License-Identifier: MIT
#include "api/resolver.h"

#include "api/lookup.h"
#include "api/settings.h"
#include "user/user.h"

/* No caller's structure is smaller than that of the first release. */
#define FIRST_RESULT_SIZE (offsetof(struct ksym_result, private_image) + sizeof(void *))

enum {
	GUESTS_IN_MESSAGE = 8
};

struct ksym_resolver *ksym_resolver_new(const struct ksym_symbol_opts *symbol_opts)
{
	struct ksym_resolver *resolver = malloc(sizeof(*resolver));

	if (resolver)
		*resolver = (struct ksym_resolver){ symbol_opts, .vmm_pid = KSYM_HOST,
						    .time = KSYM_TIME_END };
	return resolver;
}

static bool may_be_running(const struct ksym_symbol_opts *opts, const struct ksym_kernel_spec *spec)
{
	if (opts->kallsyms)
		return ksym_streq(opts->kallsyms, "/proc/kallsyms");
	return spec->running ||
	       !(ksym_names_kernel_file(opts) || opts->symfs || opts->proc_modules);
}

struct ksym_error *ksym_resolver_for_kernel(const struct ksym_symbol_opts *symbol_opts,
					    const struct ksym_kernel_spec *spec,
					    struct ksym_resolver **out)
{
	static const struct ksym_kernel_spec any = { 0 };
	KSYM_AUTO(ksym_resolver_closep)
	struct ksym_resolver *resolver = ksym_resolver_new(symbol_opts);
	struct ksym_kernel_facts facts = { KSYM_KERNEL_STANDALONE,
					   .is_running = spec && spec->running };
	KSYM_AUTO(ksym_freep) char *module_release = NULL;

	KSYM_TRY_ALLOC(resolver);
	if (spec && spec->follows && may_be_running(symbol_opts, spec))
		KSYM_TRY(ksym_kernel_watch_new(&resolver->watch));
	if (!spec || facts.is_running || ksym_names_kernel_file(symbol_opts))
		spec = &any;
	if (spec->module && !spec->release)
		KSYM_TRY(ksym_named_module_release(symbol_opts, spec->module, &module_release));
	facts.release = spec->release ?: module_release;

	KSYM_TRY(ksym_kernel_new(symbol_opts, &facts, &resolver->kernel));
	KSYM_TRY(ksym_kernel_add_build_id(resolver->kernel, "[kernel.kallsyms]", &spec->build_id));
	KSYM_TRY(ksym_kernel_update(resolver->kernel));
	if (resolver->watch)
		KSYM_TRY(ksym_kernel_watch_attach(&resolver->watch, resolver->kernel));
	*out = KSYM_TAKE(resolver);
	return NULL;
}

struct ksym_error *ksym_resolver_for_file(const struct ksym_symbol_opts *symbol_opts,
					  const char *path, struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_resolver_closep)
	struct ksym_resolver *resolver = ksym_resolver_new(symbol_opts);
	const struct ksym_user_facts facts = { 0 };

	KSYM_TRY_ALLOC(resolver);
	KSYM_TRY(ksym_user_images_new(symbol_opts, &facts, &resolver->user_images));
	KSYM_TRY(ksym_user_images_open(resolver->user_images, path, &resolver->file));
	*out = KSYM_TAKE(resolver);
	return NULL;
}

static struct ksym_error *ignore_sample(void *context KSYM_UNUSED,
					struct ksym_worker *worker KSYM_UNUSED,
					const struct ksym_sample *sample KSYM_UNUSED)
{
	return NULL;
}

struct ksym_error *ksym_replay_count_samples(struct ksym_replay *replay, ksym_progress_fn *progress)
{
	const struct ksym_visitor visitor = { KSYM_ORDER_ANY, .sample = ignore_sample,
					      .progress = progress };

	return ksym_replay_run(replay, &visitor);
}

static bool has_guest(const struct ksym_replay *replay, int32_t vmm_pid)
{
	size_t count;
	const int32_t *guests = ksym_replay_guests(replay, &count);

	for (size_t i = 0; i < count; i++) {
		if (guests[i] == vmm_pid)
			return true;
	}
	return false;
}

static struct ksym_error *no_such_guest(const struct ksym_replay *replay, int32_t vmm_pid)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf others = { 0 };
	size_t count;
	const int32_t *guests = ksym_replay_guests(replay, &count);

	for (size_t i = 0; i < count && i < GUESTS_IN_MESSAGE; i++)
		ksym_buf_printf(&others, "%s%d", i ? ", " : "; it has ", guests[i]);
	return ksym_error_coded(ENOENT, "%s: has no guest with VMM pid %d%s%s",
				ksym_replay_path(replay), vmm_pid, ksym_buf_string(&others),
				count > GUESTS_IN_MESSAGE ? " and more" : "");
}

struct ksym_error *ksym_resolver_for_recording(struct ksym_replay *replay, int32_t vmm_pid,
					       uint64_t time, struct ksym_resolver **out)
{
	struct ksym_resolver *resolver;
	struct ksym_kernel *kernel;

	/* A guest without side-band records is known only from its samples. */
	if (vmm_pid != KSYM_HOST && !has_guest(replay, vmm_pid)) {
		KSYM_TRY(ksym_replay_count_samples(replay, NULL));
		if (!has_guest(replay, vmm_pid))
			return no_such_guest(replay, vmm_pid);
	}
	KSYM_TRY(ksym_replay_kernel(replay, vmm_pid, &kernel));
	KSYM_TRY_ALLOC(resolver = ksym_resolver_new(ksym_replay_symbol_opts(replay)));
	resolver->kernel = kernel;
	resolver->recording = replay;
	resolver->vmm_pid = vmm_pid;
	resolver->time = time;
	*out = resolver;
	return NULL;
}

struct ksym_error *ksym_resolver_open(const struct ksym_options *options,
				      struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_settings_freep) struct ksym_settings *settings = NULL;
	struct ksym_kernel_spec spec = { .follows = true };

	KSYM_TRY(ksym_settings_new(options, &settings));
	spec.running = settings->is_running;
	KSYM_TRY(ksym_resolver_for_kernel(&settings->symbol_opts, &spec, out));
	(*out)->settings = KSYM_TAKE(settings);
	return NULL;
}

void ksym_resolver_close(struct ksym_resolver *resolver)
{
	if (!resolver)
		return;
	ksym_symref_finder_free(&resolver->finder);
	ksym_kernel_watch_free(resolver->watch);
	ksym_user_code_free(resolver->user);
	if (!resolver->recording)
		ksym_kernel_free(resolver->kernel);
	ksym_user_images_freep(&resolver->user_images);
	ksym_settings_freep(&resolver->settings);
	free(resolver);
}

struct ksym_error *ksym_resolver_refresh(struct ksym_resolver *resolver)
{
	if (resolver->watch)
		return ksym_kernel_watch_refresh(resolver->watch);
	return resolver->kernel && !resolver->recording ? ksym_kernel_refresh(resolver->kernel)
							: NULL;
}

struct ksym_error *ksym_resolver_catch_up(struct ksym_resolver *resolver)
{
	if (!resolver->watch || !ksym_kernel_watch_saw_change(resolver->watch))
		return NULL;
	return ksym_kernel_watch_refresh(resolver->watch);
}

bool ksym_resolver_is_stale(const struct ksym_resolver *resolver)
{
	return resolver->watch && (!ksym_kernel_watch_is_complete(resolver->watch) ||
				   ksym_kernel_watch_saw_change(resolver->watch));
}

int ksym_resolver_fd(const struct ksym_resolver *resolver)
{
	return resolver->watch ? ksym_kernel_watch_fd(resolver->watch) : -1;
}

const char *ksym_resolver_warning(const struct ksym_resolver *resolver, size_t index)
{
	return ksym_nth_warning(resolver->symbol_opts->log, index);
}

struct ksym_error *ksym_resolver_find(struct ksym_resolver *resolver,
				      const struct ksym_symref *symref,
				      struct ksym_symref_result *out)
{
	resolver->finder =
		(struct ksym_symref_finder){ resolver->kernel, resolver->time,
					     resolver->symbol_opts, resolver->finder.starts };
	return ksym_symref_find(&resolver->finder, symref, out);
}

struct ksym_error *ksym_check_result_size(size_t size)
{
	return size < FIRST_RESULT_SIZE
		       ? ksym_error_new("%zu is not the size of a struct ksym_result", size)
		       : NULL;
}

static KSYM_ALWAYS_INLINE struct ksym_error *look_up(const struct ksym_resolver *resolver,
						     const uint64_t *addresses, size_t count,
						     struct ksym_result *results,
						     size_t result_size)
{
	struct ksym_lookup lookup = { resolver };

	KSYM_TRY(ksym_check_result_size(result_size));
	for (size_t i = 0; i < count; i++) {
		struct ksym_location location;
		struct ksym_answer answer;
		struct ksym_result result;

		KSYM_TRY(ksym_lookup_locate(&lookup, addresses[i], &location));
		KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
		result = ksym_lookup_result(&lookup, addresses[i], location, &answer);
		ksym_result_store(results, result_size, i, &result);
	}
	return NULL;
}

struct ksym_error *ksym_resolve(const struct ksym_resolver *resolver, uint64_t address,
				struct ksym_result *result, size_t result_size)
{
	return look_up(resolver, &address, 1, result, result_size);
}

struct ksym_error *ksym_resolve_batch(const struct ksym_resolver *resolver,
				      const uint64_t *addresses, size_t count,
				      struct ksym_result *results, size_t result_size)
{
	return count ? look_up(resolver, addresses, count, results, result_size) : NULL;
}

struct name_search {
	struct ksym_lookup lookup;
	ksym_result_fn *visit;
	void *context;
	struct ksym_error *err;
};

/* Address lookups skip data symbols, so the source comes from the image's verdicts. */
static void describe_data(struct ksym_image *image, struct ksym_result *result)
{
	*result = (struct ksym_result){ .address = result->address, .owner = image->owner };

	pthread_mutex_lock(&image->lock);
	ksym_vec_for_each(verdict, &image->verdicts) {
		if (verdict->used && !result->source) {
			result->source = verdict->path;
			result->trust = verdict->trust;
		}
	}
	pthread_mutex_unlock(&image->lock);
}

static bool visit_match(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct name_search *search = context;
	const struct ksym_resolver *resolver = search->lookup.resolver;
	struct ksym_location location = { image, symbol->start };
	struct ksym_answer answer;
	struct ksym_result result;

	search->err = ksym_image_name(image, location.offset, &answer);
	if (search->err)
		return false;
	result = ksym_result_make(symbol->start, location, &answer);

	if (!result.symbol)
		describe_data(image, &result);
	else if (image->kind == KSYM_IMAGE_MODULE &&
		 ksym_resolver_locate(resolver, symbol->start).image != image)
		result.address = 0;

	if (result.address &&
	    ksym_lookup_is_stale(&search->lookup, image, symbol->start, true, &result.trust))
		return true;

	/* The lookup may have chosen an alias. */
	result.symbol = symbol->name;
	result.offset = 0;
	result.size = symbol->size;
	return search->visit(search->context, &result);
}

struct ksym_error *ksym_resolve_name(const struct ksym_resolver *resolver, const char *owner,
				     const char *name, ksym_result_fn *visit, void *context)
{
	struct name_search search = { { resolver }, visit, context };

	if (!name)
		return ksym_error_new("no name to look for");
	if (!resolver->kernel)
		return ksym_resolve_user_name(resolver, owner, name, visit, context);
	KSYM_TRY(ksym_kernel_each_symbol(resolver->kernel, resolver->time, owner, name, visit_match,
					 &search));
	return search.err;
}
