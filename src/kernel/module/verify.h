/* SPDX-License-Identifier: MIT */
/* Checks that the symbol list and the sysfs entries of a module are of the load that ran. */
#ifndef KSYM_KERNEL_MODULE_VERIFY_H
#define KSYM_KERNEL_MODULE_VERIFY_H

#include "kernel/module/module.h"

/*
 * Sets the image's symbols, its section addresses and the build id that its files must have. If
 * it has symbols, also their source and trust; if they were rejected, the reason.
 */
struct ksym_error *ksym_module_check_sources(struct ksym_module_image *image);

#endif
