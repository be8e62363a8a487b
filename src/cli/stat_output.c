// SPDX-License-Identifier: MIT
/* Writes the text of `ksym stat`: to standard error, a file or a descriptor. */
#include <fcntl.h>
#include <time.h>

#include "base/outfile.h"
#include "cli/stat_args.h"

struct ksym_error *stat_output_open(struct stat_output *output, struct stat_args *args)
{
	time_t now = time(NULL);
	char date[32];

	*output = (struct stat_output){ .fd = -1, .name = "standard error" };
	if (!args->no_big_num && !args->format.separator && !args->format.json)
		args->format.locale = newlocale(LC_NUMERIC_MASK, "", 0);
	output->printer.format = &args->format;

	if (args->log_fd >= 0) {
		output->name = "--log-fd";
		output->fd = ksym_dup_inherited(args->log_fd);
	} else if (!args->output || ksym_streq(args->output, "-")) {
		output->fd = STDERR_FILENO;
	} else {
		int named = ksym_path_descriptor(args->output);

		output->name = args->output;
		output->fd = named >= 0 ? ksym_dup_inherited(named)
					: open(args->output,
					       O_WRONLY | O_CREAT | O_CLOEXEC |
						       (args->append ? O_APPEND : O_TRUNC),
					       0666);
		if (output->fd >= 0 && !args->format.json)
			ksym_buf_printf(&output->text, "# started on %s\n", ctime_r(&now, date));
	}
	return output->fd < 0 ? ksym_error_os(errno, "%s", output->name) : NULL;
}

struct ksym_error *stat_output_prepare(struct stat_output *output, const struct stat_args *args,
				       const struct ksym_counts *counts)
{
	output->printer.counts = counts;
	KSYM_TRY(ksym_figures_find(counts, args->metrics, args->welcome_metrics,
				   &output->printer.figures));
	if (args->format.metric_only && !output->printer.figures.len)
		return ksym_error_new("--metric-only: no metric follows from these events");
	return NULL;
}

struct ksym_error *stat_output_flush(struct stat_output *output, const struct stat_args *args)
{
	size_t len = output->text.len;

	KSYM_TRY_ALLOC(!output->text.failed);
	output->text.len = 0;
	if (args->session.symbols.quiet)
		return NULL;
	return ksym_write_all(output->fd, output->name, output->text.data, len);
}

void stat_output_close(struct stat_output *output)
{
	if (output->fd > STDERR_FILENO)
		close(output->fd);
	if (output->printer.format && output->printer.format->locale)
		freelocale(output->printer.format->locale);
	ksym_vec_free(&output->printer.figures);
	ksym_buf_free(&output->text);
}
