// SPDX-License-Identifier: MIT
/* Stands in for libFuzzer: runs a target once on each file that is named. */
#include "fuzz/harness.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		KSYM_AUTO(ksym_blob_free) struct ksym_blob input = { 0 };

		fprintf(stderr, "Running: %s\n", argv[i]);
		require_ok(ksym_file_load(argv[i], KSYM_FILE_STRING, &input));
		LLVMFuzzerTestOneInput(input.data, input.size);
	}
	return 0;
}
