/* SPDX-License-Identifier: MIT */
/* A mapped file that is cut short, or that its device cannot read, raises SIGBUS when touched. */
#ifndef KSYM_CLI_BUS_ERROR_H
#define KSYM_CLI_BUS_ERROR_H

/* From now on, that ends the program with STATUS_FAILED and a message that names the file. */
void bus_error_explain(void);

#endif
