/* SPDX-License-Identifier: MIT */
/* Finds the .ko, or the debug file, of the module that an image stands for. */
#ifndef KSYM_KERNEL_MODULE_FILES_H
#define KSYM_KERNEL_MODULE_FILES_H

#include "kernel/elf_search.h"
#include "kernel/module/module.h"

enum ksym_search_depth {
	KSYM_SCOPE_GIVEN, /* where the user pointed */
	KSYM_SCOPE_LOCAL, /* also the system's places */
	KSYM_SCOPE_ALL,	  /* also symbol servers */
};

/* `search` is set up here and tells the outcome; `out` is filled if a file passed. */
struct ksym_error *ksym_module_find_file(struct ksym_module_image *image, enum ksym_need need,
					 enum ksym_search_depth scope, struct ksym_search *search,
					 struct ksym_module_file *out);

/* The name of the module in a file that a flag names: its own word, else the file's name. */
struct ksym_error *ksym_module_file_name(const struct ksym_selection *selection, const char *path,
					 struct ksym_module_name *out);

#endif
