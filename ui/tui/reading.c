/* Runs a query as a job. */
#include "ui/tui/reading.h"

#include "tpprof/profile/history.h"

struct reading_job {
	struct job job;
	struct browser *browser;
	struct reading reading;
	struct query *query;
};

static struct error *step(struct job *job, bool *done)
{
	return query_step(container_of(job, struct reading_job, job)->query, done);
}

static double progress(const struct job *job)
{
	return query_progress(container_of(job, struct reading_job, job)->query);
}

static void finish(struct job *job, bool complete)
{
	AUTO_FREE struct reading_job *self = container_of(job, struct reading_job, job);

	query_free(self->query);
	if (!complete)
		browser_say(self->browser, "Cancelled");
	self->reading.finished(self->reading.context, complete);
}

static void pass_on(void *context, const struct sample *sample, u64 serial UNUSED)
{
	struct sink *sink = context;

	sink->sample(sink, sample);
}

void browser_read(struct browser *browser, const struct reading *reading)
{
	struct reading_job self = {
		{ reading->title, step, progress, finish }, browser, *reading, NULL
	};
	struct error *error;

	if (browser->history) {
		history_visit(browser->history, false, pass_on, reading->sink);
		reading->finished(reading->context, true);
		return;
	}
	error = query_new(browser->options.session, &reading->selection, reading->sink,
			  &self.query);
	if (error) {
		browser_complain(browser, error);
		reading->finished(reading->context, false);
	} else {
		browser->job = &((struct reading_job *)mem_dup(&self, sizeof(self)))->job;
	}
}
