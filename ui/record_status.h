/* What record says on stderr: a line of progress on a terminal, and the account at the end. */
#pragma once

#include "tpprof/capture/live.h"
#include "tpprof/recorder/recorder.h"

struct record_status {
	bool enabled;
	bool shares_terminal; /* with a command, whose output must stay legible */
	u64 began, next_draw;
	unsigned drawn_at; /* the column of the line on show, from 1; or 0 */
};

void record_status_start(struct record_status *status, bool quiet, bool shares_terminal);
/* Redraws the line, if it is time to. */
void record_status_update(struct record_status *status, const struct source *source,
			  const struct recorder *recorder);
/* Call it before printing anything else. */
void record_status_erase(struct record_status *status);

void print_record_totals(const struct recorder_progress *written, const char *path);
/* Each loss, with its remedy. */
void print_record_losses(const struct live_progress *captured,
			 const struct recorder_progress *written);
