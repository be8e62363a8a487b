// SPDX-License-Identifier: MIT
/*
 * Names the kernel addresses among its arguments. With -k, it reads a saved kallsyms instead of
 * the running kernel.
 *
 *	cc lookup.c $(pkg-config --cflags --libs ksym) -o lookup
 *	./lookup [-k KALLSYMS] ADDRESS...
 */
#include <inttypes.h>
#include <ksym.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct ksym_error *print_name(const struct ksym_resolver *resolver, uint64_t address)
{
	struct ksym_result result;
	struct ksym_error *err = ksym_resolve(resolver, address, &result, sizeof(result));

	if (err)
		return err;
	if (result.symbol)
		printf("%s+0x%" PRIx64 " [%s]\n", result.symbol, result.offset, result.owner);
	else
		printf("no name: %s\n", ksym_reason_name(result.reason));
	return NULL;
}

int main(int argc, char **argv)
{
	struct ksym_options options = { .size = sizeof(options) };
	struct ksym_resolver *resolver = NULL;
	struct ksym_error *err;
	const char *warning;
	int next = 1;

	if (argc > 2 && !strcmp(argv[1], "-k")) {
		options.kallsyms = argv[2];
		next = 3;
	}

	err = ksym_resolver_open(&options, &resolver);
	for (; !err && next < argc; next++)
		err = print_name(resolver, strtoull(argv[next], NULL, 16));
	for (size_t i = 0; resolver && (warning = ksym_resolver_warning(resolver, i)); i++)
		fprintf(stderr, "warning: %s\n", warning);
	ksym_resolver_close(resolver);

	if (!err)
		return 0;
	fprintf(stderr, "%s\n", ksym_error_message(err));
	ksym_error_free(err);
	return 1;
}
