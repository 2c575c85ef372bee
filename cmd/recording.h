/* What record and why share: making a recording, with its progress line and its totals. */
#pragma once

#include "cmd/capture_options.h"
#include "tpprof/recorder/recorder.h"

struct recording_settings {
	struct capture_settings capture;
	struct recorder_options recorder;
	bool switch_on_signal;
	bool quiet, without_totals;
};

/* Runs until the target ends or a signal comes. Sets the invocation's status to the command's. */
MUST_CHECK struct error *make_recording(struct recording_settings *settings,
					struct invocation *invocation);
