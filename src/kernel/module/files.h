/* SPDX-License-Identifier: MIT */
/* Finds the .ko, or the debug file, of the module that an image stands for. */
#ifndef KSYM_KERNEL_MODULE_FILES_H
#define KSYM_KERNEL_MODULE_FILES_H

#include "kernel/elf_search.h"
#include "kernel/module/module.h"

enum ksym_search_depth {
	KSYM_SEARCH_GIVEN, /* the paths in the options */
	KSYM_SEARCH_LOCAL, /* also the system's directories */
	KSYM_SEARCH_ALL,   /* also symbol servers */
};

/* Initializes `search`, which then holds the outcome; `out` is filled if a file passed. */
struct ksym_error *ksym_module_find_file(struct ksym_module_image *image, enum ksym_need need,
					 enum ksym_search_depth depth, struct ksym_search *search,
					 struct ksym_module_file *out);

/* The name of the module in a .ko: from its .modinfo, else from the file's name. */
struct ksym_error *ksym_module_file_name(const struct ksym_selection *selection, const char *path,
					 struct ksym_module_name *out);

#endif
