// SPDX-License-Identifier: MIT
/*
 * Prints the stack of each sample in a recording, outermost frame first.
 *
 *	cc stacks.c $(pkg-config --cflags --libs ksym) -o stacks
 *	./stacks perf.data [KALLSYMS] | sort | uniq -c | sort -n
 */
#include <ksym.h>
#include <stdio.h>

static bool print_stack(void *out, const struct ksym_named_sample *sample)
{
	fputs(sample->comm, out);
	for (uint32_t i = sample->depth; i-- > 0;) {
		const struct ksym_result *frame = &sample->frames[i]->result;

		if (frame->symbol)
			fprintf(out, ";%s", frame->symbol);
		else
			fprintf(out, ";[%s]", ksym_reason_name(frame->reason));
	}
	return fputc('\n', out) != EOF;
}

int main(int argc, char **argv)
{
	struct ksym_options options = { .size = sizeof(options) };
	struct ksym_recording *recording = NULL;
	struct ksym_error *err;

	options.kallsyms = argc > 2 ? argv[2] : NULL;
	err = ksym_recording_open(argc > 1 ? argv[1] : "perf.data", &options, &recording);
	if (!err)
		err = ksym_recording_each_sample(recording, print_stack, stdout);
	ksym_recording_close(recording);

	if (!err)
		return 0;
	fprintf(stderr, "%s\n", ksym_error_message(err));
	ksym_error_free(err);
	return 1;
}
