/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <string.h>

#include "pack/reuse/fragments.h"

/* In one batch, at whose end the workers wait for the slowest. */
#define BLOCKS_PER_WORKER 4U

typedef struct FragmentRewriter FragmentRewriter;

typedef struct FragmentRewrite {
        Task task;
        FragmentRewriter *rewriter;
        const FragmentUse *use;
        uint8_t *stored, *expanded;
        uint32_t word; /* of the result, which is in `expanded` if raw and else in `stored` */
        Error error;
} FragmentRewrite;

typedef struct WorkerCodecs {
        Decoder *decoder;
        Encoder *encoder;
} WorkerCodecs;

struct FragmentRewriter {
        const ReuseContext *reuse;
        WorkerCodecs *codecs; /* by slot; made on first use */
        FragmentRewrite *batch;
        size_t n_pending, batch_size;
};

static void rewriter_done(FragmentRewriter *rewriter) {
        WorkQueue *queue = rewriter->reuse->context->queue;

        work_queue_drain(queue);
        for (unsigned i = 0; rewriter->codecs && i < work_queue_width(queue); i++) {
                decoder_free(rewriter->codecs[i].decoder);
                encoder_free(rewriter->codecs[i].encoder);
        }
        for (size_t i = 0; rewriter->batch && i < rewriter->batch_size; i++) {
                free(rewriter->batch[i].stored);
                sqfsd_error_done(&rewriter->batch[i].error);
        }
        free(rewriter->codecs);
        free(rewriter->batch);
}

/* Moves the tails together, updates their offsets, and returns their total size. Tails may overlap, as
 * duplicates do. */
static int close_gaps(const FragmentUse *use, uint32_t block_size, uint8_t *bytes, uint32_t size) {
        uint32_t read = 0, written = 0;

        for (size_t i = 0; i < use->n_files; i++) {
                Location *location = &use->files[i]->file.location;
                uint32_t end = tail_end(use->files[i], block_size);

                if (end > size)
                        return -EBADMSG;

                read = MAX(read, location->fragment_offset);
                location->fragment_offset -= read - written;
                if (end > read) {
                        memmove(bytes + written, bytes + read, end - read);
                        written += end - read;
                        read = end;
                }
        }
        return written;
}

static int rewrite_block(FragmentRewrite *rewrite, WorkerCodecs *codecs, Error *error) {
        const ReuseContext *reuse = rewrite->rewriter->reuse;
        int r, size;

        if (!codecs->decoder && (r = image_decoder_new(reuse->image, &codecs->decoder, error)) < 0)
                return r;
        if (!codecs->encoder && (r = encoder_new(&reuse->settings->codec, &codecs->encoder, error)) < 0)
                return r;

        size = image_expand(reuse->image, codecs->decoder, &rewrite->use->block, rewrite->stored,
                            rewrite->expanded, error);
        if (size < 0)
                return error_prefix(error, size, "%s", reuse->name);
        size = close_gaps(rewrite->use, reuse->settings->codec.block_size, rewrite->expanded, size);
        if (size < 0)
                return error_set(error, size, "%s: a file's tail lies past the end of its fragment block",
                                 reuse->name);

        r = 0;
        if (blocks_are_compressed(reuse->settings, true))
                r = encoder_compress(codecs->encoder, BLOCK_DATA, rewrite->expanded, size, rewrite->stored);
        if (r < 0)
                return error_set_errno(error, r, "cannot compress a fragment block");

        rewrite->word = block_word(size, r);
        return 0;
}

static void run_rewrite(Task *task, unsigned slot) {
        FragmentRewrite *rewrite = CONTAINER_OF(task, FragmentRewrite, task);

        (void) rewrite_block(rewrite, &rewrite->rewriter->codecs[slot], &rewrite->error);
}

static int submit_rewrite(FragmentRewriter *rewriter, const FragmentUse *use, Error *error) {
        const ReuseContext *reuse = rewriter->reuse;
        size_t block_size = reuse->settings->codec.block_size;
        FragmentRewrite *rewrite = &rewriter->batch[rewriter->n_pending++];
        int r;

        if (!rewrite->stored && !(rewrite->stored = malloc(2 * block_size)))
                return error_oom(error);

        r = image_read_stored(reuse->image, use->block.start, rewrite->stored, WORD_SIZE(use->block.word),
                              error);
        if (r < 0)
                return error_prefix(error, r, "%s", reuse->name);

        rewrite->task = (Task){ .run = run_rewrite };
        rewrite->rewriter = rewriter;
        rewrite->use = use;
        rewrite->expanded = rewrite->stored + block_size;
        work_queue_submit(reuse->context->queue, &rewrite->task);
        return 0;
}

static int store_batch(FragmentRewriter *rewriter, Error *error) {
        const PackContext *context = rewriter->reuse->context;
        DataArea *area = rewriter->reuse->area;
        int r;

        work_queue_drain(context->queue);
        for (size_t i = 0; i < rewriter->n_pending; i++) {
                FragmentRewrite *rewrite = &rewriter->batch[i];

                if (rewrite->error.code < 0)
                        return error_move(error, &rewrite->error);

                r = io_write(context->image, area->end,
                             rewrite->word & WORD_UNCOMPRESSED ? rewrite->expanded : rewrite->stored,
                             WORD_SIZE(rewrite->word), error);
                if (r < 0)
                        return r;

                area->fragments.items[rewrite->use->index] = (FragmentEntry){ area->end, rewrite->word };
                area->end += WORD_SIZE(rewrite->word);
        }
        report_add_figure(context->report, "rewritten_fragments", TAKE_VALUE(rewriter->n_pending, 0));
        return report_check_canceled(context->report, error);
}

int reuse_rewrite_fragments(const ReuseContext *reuse,
                            const FragmentUse *uses,
                            size_t n_uses,
                            Error *error) {
        unsigned width = work_queue_width(reuse->context->queue);
        uint64_t n_affordable = reuse->context->memory / (2 * reuse->settings->codec.block_size);
        _cleanup_(rewriter_done) FragmentRewriter rewriter = {
                .reuse = reuse,
                .batch_size = CLAMP(n_affordable, 1, width * BLOCKS_PER_WORKER),
        };
        int r;

        rewriter.codecs = calloc(width, sizeof(*rewriter.codecs));
        rewriter.batch = calloc(rewriter.batch_size, sizeof(*rewriter.batch));
        if (!rewriter.codecs || !rewriter.batch)
                return error_oom(error);

        for (size_t i = 0; i < n_uses; i++) {
                if (uses[i].whole)
                        continue;

                r = submit_rewrite(&rewriter, &uses[i], error);
                if (r >= 0 && rewriter.n_pending == rewriter.batch_size)
                        r = store_batch(&rewriter, error);
                if (r < 0)
                        return r;
        }
        return store_batch(&rewriter, error);
}
