/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pack/data/pipeline.h"

void pipeline_stop(Pipeline *pipeline, Error *error) {
        LOCK_SCOPE(&pipeline->mutex);

        if (error && !pipeline->stopped)
                error_move(&pipeline->error, error);
        pipeline->stopped = true;
        pthread_cond_signal(&pipeline->progress);
        pthread_cond_broadcast(&pipeline->room);
}

void pipeline_add_pending(Pipeline *pipeline, unsigned *pending, unsigned n) {
        LOCK_SCOPE(&pipeline->mutex);

        *pending += n;
}

void pipeline_finish_pending(Pipeline *pipeline, unsigned *pending) {
        LOCK_SCOPE(&pipeline->mutex);

        if (--*pending == 0)
                pthread_cond_signal(&pipeline->progress);
}

void pipeline_await_pending(Pipeline *pipeline, const unsigned *pending) {
        LOCK_SCOPE(&pipeline->mutex);

        while (*pending > 0)
                pthread_cond_wait(&pipeline->progress, &pipeline->mutex);
}

int pipeline_check(Pipeline *pipeline, Error *error) {
        if (pipeline->stopped)
                return error_set(error, -ECANCELED, "the job has failed");
        return report_check_canceled(pipeline->context->report, error);
}

void pipeline_fail_transfer(Pipeline *pipeline, IoOperation operation, int result) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        (void) io_error(pipeline->context->image, operation, result, &error);
        pipeline_stop(pipeline, &error);
}
