/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a stack of layers without unpacking any.
 *
 * Which files of a layer remain is known only once all layers are: a later one may delete a file, link to
 * it, or reach it through a symlink. So each layer is read twice.
 *
 * The first pass takes several layers at once. It checks their digests, and lists their members, with an
 * inode for each and the offset of its content. The second pass runs while the image is packed. Files are
 * stored by layer and offset (ContentProvider.rank), so one reader goes through each compressed layer, up to
 * its last file that remains. A plain layer is read by offset, and only a pipe is copied to a temporary
 * file. The second pass trusts the first, as long as the layer's file has its size and times. */

#include "base/thread.h"
#include "source/spool.h"
#include "source/tar/read.h"

#define THREADS_MAX 8

typedef struct LayerStack LayerStack;

typedef struct Layer {
        LayerStack *stack;
        TarInput input;
        LayerListing *listing; /* during the first pass */
        Error error;           /* of the first pass */
        bool taken;            /* by a thread of the first pass */

        /* Its files' providers. */
        HostFileContent in_place;
        ContentProvider second_pass;
        ContentSpool spool;
} Layer;

struct LayerStack {
        SourceInput input;
        Source *source;

        pthread_mutex_t mutex; /* in the first pass, guards the tree and the choice of the next layer */
        atomic_bool failed;

        /* The second pass. */
        const Layer *open_layer;
        TarReader *reader;
        Inode member; /* the reader's view of the file that is open */
        ContentHandle handle;

        size_t n;
        Layer layers[];
};

static void free_stack(SourceInput *input) {
        LayerStack *stack = CONTAINER_OF(input, LayerStack, input);

        tar_reader_free(stack->reader);
        for (size_t i = 0; i < stack->n; i++) {
                content_spool_done(&stack->layers[i].spool);
                sqfsd_error_done(&stack->layers[i].error);
        }
        free(stack);
}

static Layer *layer_of(ContentProvider *provider) {
        return CONTAINER_OF(provider, Layer, second_pass);
}

static int reopen_layer(const Layer *layer, Error *error) {
        LayerStack *stack = layer->stack;
        TarInput input = layer->input;

        input.digest = input.diff_id = NULL;
        stack->reader = tar_reader_free(stack->reader);
        stack->open_layer = NULL;

        int r = tar_reader_new(stack->source, &input, &stack->reader, error);
        if (r >= 0)
                stack->open_layer = layer;
        return r;
}

static int open_file(ContentProvider *provider, ContentHandle *handle, Error *error) {
        const Layer *layer = layer_of(provider);
        LayerStack *stack = layer->stack;
        uint64_t offset = handle->inode->file.content.offset;
        TarEntry *entry;

        int r = stack->open_layer == layer ? 0 : reopen_layer(layer, error);
        while (r >= 0 && (r = tar_reader_next(stack->reader, &entry, error)) > 0 &&
               tar_reader_offset(stack->reader) < offset)
                ;
        if (r < 0)
                return r;
        if (r == 0 || tar_reader_offset(stack->reader) != offset)
                return host_file_error(-ESTALE, layer->input.name, error);

        stack->member = (Inode){ .file.size = handle->inode->file.size };
        stack->handle = (ContentHandle){ &stack->member, -EBADF };
        return tar_reader_take_content(stack->reader, &stack->member, error);
}

static int read_file(ContentProvider *provider,
                     _unused_ ContentHandle *handle,
                     uint64_t offset,
                     void *bytes,
                     size_t size,
                     Error *error) {
        return content_handle_read(&layer_of(provider)->stack->handle, offset, bytes, size, error);
}

static int find_data(ContentProvider *provider,
                     _unused_ ContentHandle *handle,
                     uint64_t offset,
                     uint64_t *ret,
                     Error *error) {
        LayerStack *stack = layer_of(provider)->stack;
        ContentProvider *reader = stack->member.file.content.provider;

        return reader->find_data(reader, &stack->handle, offset, ret, error);
}

static int close_file(ContentProvider *provider, ContentHandle *handle, Error *error) {
        ContentProvider *in_place = &layer_of(provider)->in_place.provider;

        return in_place->close(in_place, handle, error);
}

/* Replaces the reader's provider with one that outlives it. */
static int keep_content(Layer *layer, TarReader *reader, Inode *inode, Error *error) {
        Content *content = &inode->file.content;

        int r = tar_reader_take_content(reader, inode, error);
        if (r < 0)
                return r;
        if (!tar_reader_file(reader))
                return content_spool_add(&layer->spool, inode, error);

        content->provider = content->provider->sequential ? &layer->second_pass : &layer->in_place.provider;
        content->offset = tar_reader_offset(reader);
        return 0;
}

static int describe_member(Layer *layer, const TarEntry *entry, LayerMember *ret, Error *error) {
        LOCK_SCOPE(&layer->stack->mutex);

        return tar_entry_describe(entry, &layer->listing->paths, ret, error);
}

static int list_member(Layer *layer, TarReader *reader, const TarEntry *entry, Error *error) {
        LayerMember member;

        int r = describe_member(layer, entry, &member, error);
        if (r < 0)
                return error_prefix(error, r, "%s: %s", layer->input.name, entry->name);
        if (array_append(&layer->listing->members, member) < 0)
                return error_oom(error);

        bool has_content = member.inode && S_ISREG(member.inode->mode) && member.inode->file.size > 0;
        return has_content ? keep_content(layer, reader, member.inode, error) : 0;
}

static int list_layer(Layer *layer, Error *error) {
        _cleanup_(tar_reader_freep) TarReader *reader = NULL;
        TarEntry *entry;

        int r = tar_reader_new(layer->stack->source, &layer->input, &reader, error);
        if (r < 0)
                return r;

        if (tar_reader_file(reader)) {
                layer->in_place = *tar_reader_file(reader);
                layer->in_place.provider.rank = layer->second_pass.rank;
        }
        while (r >= 0 && !layer->stack->failed && (r = tar_reader_next(reader, &entry, error)) > 0)
                r = list_member(layer, reader, entry, error);
        return r;
}

/* The largest go first, so that no thread is left alone with one at the end. */
static Layer *take_layer(LayerStack *stack) {
        LOCK_SCOPE(&stack->mutex);
        Layer *largest = NULL;

        for (Layer *layer = stack->layers; layer < stack->layers + stack->n; layer++)
                if (!layer->taken && (!largest || layer->input.size > largest->input.size))
                        largest = layer;
        if (largest)
                largest->taken = true;
        return largest;
}

static void list_layers(LayerStack *stack) {
        for (Layer *layer; !stack->failed && (layer = take_layer(stack));)
                if (list_layer(layer, &layer->error) < 0) {
                        stack->failed = true;
                        source_interrupt(stack->source);
                }
}

static void *lister_main(void *stack) {
        (void) pthread_setname_np(pthread_self(), "sqfsd-scan");
        list_layers(stack);
        return NULL;
}

/* One failure cancels the other layers' waits for pipes, and that is not the cause. */
static int first_error(LayerStack *stack, Error *error) {
        for (size_t i = 0; i < stack->n; i++)
                if (stack->layers[i].error.code != 0 && stack->layers[i].error.code != -ECANCELED)
                        return error_move(error, &stack->layers[i].error);
        return stack->failed ? error_set(error, -ECANCELED, "the job was canceled") : 0;
}

/* Threads that cannot be started leave their layers to the others. */
static int run_first_pass(LayerStack *stack, Error *error) {
        size_t wanted = MIN(MIN(stack->n, stack->source->settings.n_threads), THREADS_MAX), n = 0;
        pthread_t threads[THREADS_MAX];

        while (n + 1 < wanted && thread_start(&threads[n], lister_main, stack) == 0)
                n++;
        list_layers(stack);
        while (n > 0)
                pthread_join(threads[--n], NULL);
        return first_error(stack, error);
}

int source_list_layers(
        Source *source, const TarInput *inputs, size_t n, LayerListing *listings, Error *error) {
        LayerStack *stack = malloc(sizeof(*stack) + n * sizeof(*stack->layers));
        if (!stack)
                return error_oom(error);

        *stack = (LayerStack){ { free_stack }, source, PTHREAD_MUTEX_INITIALIZER, .n = n };
        for (size_t i = 0; i < n; i++) {
                stack->layers[i] = (Layer){
                        .stack = stack,
                        .input = inputs[i],
                        .listing = &listings[i],
                        .second_pass = { .sequential = true,
                                         .rank = 1 + i,
                                         .open = open_file,
                                         .read = read_file,
                                         .find_data = find_data,
                                         .close = close_file },
                        .spool = content_spool(inputs[i].name),
                };
                stack->layers[i].spool.file.provider.rank = 1 + i;
                listings[i].name = inputs[i].name;
        }

        int r = source_adopt(source, &stack->input, n > 0 ? inputs->name : NULL, error);
        return r < 0 ? r : run_first_pass(stack, error);
}
