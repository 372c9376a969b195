/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How much memory a job asks the daemon for, and how a pack divides what it is granted. */

#include "job/seal/hasher.h"
#include "pack/pack.h"
#include "unpack/unpack.h"

/* What a job's memory depends on, beside its workers. */
typedef struct MemoryNeeds {
        uint32_t block_size;
        uint64_t encoder; /* each worker keeps one for the job */
} MemoryNeeds;

/* Before it has read its image, a job knows neither the block size nor the codec, so it allows for the
 * worst. */
static MemoryNeeds estimate_memory(const JobRequest *request) {
        Options options = request->options; /* borrows what it points to */
        MemoryNeeds needs = { .block_size = BLOCK_SIZE_MAX };
        bool appends = options.append_to.n > 0;
        bool any_codec = appends || (request->kind == JOB_REPACK && !options.compressor);
        PackSettings settings;

        if (request->kind != JOB_PACK && request->kind != JOB_REPACK)
                return needs;
        if (appends)
                options_init(&options); /* the image's settings take their place */
        if (appends || (request->kind == JOB_REPACK && options.block_size == OPTION_UNSET))
                options.block_size = BLOCK_SIZE_MAX;

        for (CodecId id = 0; id < (any_codec ? _CODEC_MAX : 1); id++) {
                if (any_codec)
                        options.compressor = (char *) codec_name(id);
                if (job_pack_settings(&options, &settings, NULL) < 0)
                        continue;
                needs.block_size = settings.codec.block_size;
                needs.encoder = MAX(needs.encoder, encoder_memory(&settings.codec));
        }
        return needs;
}

void job_memory_range(const JobRequest *request,
                      const Engine *engine,
                      uint64_t *ret_least,
                      uint64_t *ret_best) {
        unsigned n_workers = job_worker_limit(&request->options, engine);
        MemoryNeeds needs = estimate_memory(request);

        if (request->kind == JOB_UNPACK)
                unpack_memory_range(n_workers, ret_least, ret_best);
        else
                pack_memory_range(needs.block_size, n_workers, ret_least, ret_best);

        if (options_ask_for_seal(&request->options)) {
                *ret_least += TREE_HASHER_MEMORY;
                *ret_best += TREE_HASHER_MEMORY;
        }

        *ret_least += needs.encoder;
        *ret_best += needs.encoder * MAX(n_workers, 1);
}

/* A worker needs an encoder, and buffers for the block in hand. */
static unsigned affordable_workers(const CodecSettings *codec, uint64_t memory) {
        uint64_t least, best, each = encoder_memory(codec) + 3 * (uint64_t) codec->block_size;

        pack_memory_range(codec->block_size, 1, &least, &best);
        return CLAMP((memory - MIN(memory, least)) / each, 1, UINT_MAX);
}

PackContext
job_pack_context(const JobRun *run, const CodecSettings *codec, const IoFile *image, Cache *cache) {
        uint64_t sealing = options_ask_for_seal(run->options) ? TREE_HASHER_MEMORY : 0;
        uint64_t memory = run->request->memory - MIN(run->request->memory, sealing);

        work_queue_narrow(run->queue, affordable_workers(codec, memory));
        uint64_t encoders = work_queue_width(run->queue) * encoder_memory(codec);

        return (PackContext){
                .queue = run->queue,
                .image = image,
                .report = run->report,
                .cache = cache,
                .memory = memory - MIN(memory, encoders),
                .hash_bits = run->engine->hash_bits,
        };
}
