/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Each container divides a wrapper in two. The inner one is read from the decoded content, as if that were
 * a file. The outer one is read from the file, and takes the container's stored bytes for its image:
 *
 *     | uImage header | UBI blocks ...                | padding | FWx0 |     outer
 *                     | FIT header | kernel | image |                        inner
 *
 * So no layer knows about containers, and they nest in any order. The inner wrapper owns the outer one, and
 * takes on its kinds, its refusal and its limit. */

#include <stdio.h>

#include "wrapper/nest.h"
#include "wrapper/stack.h"

static void add_kind_once(Wrapper *wrapper, const char *kind) {
        for (size_t i = 0; i < wrapper->n_kinds; i++)
                if (strcmp(wrapper->kinds[i], kind) == 0)
                        return;
        if (wrapper->n_kinds < ELEMENTSOF(wrapper->kinds))
                wrapper->kinds[wrapper->n_kinds++] = kind;
}

static void inherit_kinds(Wrapper *wrapper) {
        const char *own[ELEMENTSOF(wrapper->kinds)];
        size_t n_own = wrapper->n_kinds;

        memcpy(own, wrapper->kinds, sizeof(own));
        memcpy(wrapper->kinds, wrapper->outer->kinds, sizeof(own));
        wrapper->n_kinds = wrapper->outer->n_kinds;

        add_kind_once(wrapper, wrapper->container->type->name);
        for (size_t i = 0; i < n_own; i++)
                add_kind_once(wrapper, own[i]);
}

static void inherit_faults(Wrapper *wrapper) {
        const char *damage = wrapper->container->damage;

        wrapper->damage = damage ?: wrapper->damage;
        if (wrapper_refusal(wrapper->outer) || damage)
                (void) snprintf(wrapper->refusal, sizeof(wrapper->refusal), "%s",
                                wrapper_refusal(wrapper->outer) ?: damage);
}

static void inherit_limit(Wrapper *wrapper) {
        const Container *container = wrapper->container;
        uint64_t room = wrapper_refusal(wrapper->outer) ? UINT64_MAX : wrapper_capacity(wrapper->outer);
        uint64_t capacity = UINT64_MAX;

        /* What gzip will take is only known afterwards. The outer wrapper then refuses it. */
        if (room != UINT64_MAX && container->type->capacity)
                capacity = container->type->capacity(container, room);

        wrapper->outer_limit = wrapper->outer->limit;
        if (container->dump_capacity < capacity) {
                capacity = container->dump_capacity;
                wrapper->outer_limit =
                        (WrapperLimit){ 0, container->file_size,
                                        "the size of the flash dump and its other UBI volumes" };
        }
        wrapper->outer_ceiling =
                wrapper->outer_limit.source ? MAX(capacity, wrapper->source.file_size) : UINT64_MAX;
        wrapper_find_limit(wrapper);
}

static unsigned count_flaws(const Wrapper *wrapper) {
        return wrapper->unknown + (wrapper->damage != NULL) + (wrapper->n_layers == 0);
}

/* A dynamic UBI volume does not say where its content ends. That is taken to be where the 0xff begins,
 * unless the layers in it make more sense with the 0xff, of which they then count some as theirs. */
static int open_content(WrapperSource source, const Container *container, Wrapper **ret, Error *error) {
        _cleanup_(wrapper_freep) Wrapper *trimmed = NULL, *whole = NULL;

        source.file = cancelable_file(&container->content);
        source.file_size =
                MAX(container->size - container->n_erased, source.image_offset + source.image_size);
        source.fixed_size = false;
        source.is_volume = container->type->is_flashed;

        int r = wrapper_open(&source, &trimmed, error);
        if (r >= 0 && source.file_size < container->size && source.image_offset > 0 &&
            count_flaws(trimmed) > 0) {
                source.file_size = container->size;
                r = wrapper_open(&source, &whole, error);
        }
        if (r < 0)
                return r;

        if (!whole || whole->n_layers == 0 || count_flaws(whole) >= count_flaws(trimmed)) {
                *ret = TAKE_PTR(trimmed);
                return 0;
        }

        source.file_size = MAX(trimmed->source.file_size, whole->layers[0]->span.end);
        return wrapper_open(&source, ret, error);
}

int nest_open(const WrapperSource *source, const Container *container, Wrapper **ret, Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;

        if (!container)
                return wrapper_open(source, ret, error);

        WrapperSource around = *source;
        around.image_offset = container->stored.start;
        around.image_size = span_size(container->stored);
        around.original = source->original ? source->original->outer : NULL;
        around.image_is_flashed = container->type->is_flashed;

        int r = open_content(*source, container, &wrapper, error);
        if (r >= 0)
                r = nest_open(&around, container->outer, &wrapper->outer, error);
        if (r < 0)
                return r;

        wrapper->container = container;
        wrapper->outer->gaps[0].never_shrinks |= container->dump_capacity != UINT64_MAX;
        inherit_kinds(wrapper);
        inherit_faults(wrapper);
        inherit_limit(wrapper);

        *ret = TAKE_PTR(wrapper);
        return 0;
}

/* The flash gets the outermost file that is not just a gzip stream. */
static const Wrapper *find_flashed(const Wrapper *wrapper) {
        const Wrapper *flashed = wrapper;

        for (; wrapper->outer; wrapper = wrapper->outer)
                if (wrapper->container->type->is_flashed)
                        flashed = wrapper->outer;
        return flashed;
}

/* Writes the container of `wrapper` and the wrapper around that. */
static int write_level(const Wrapper *wrapper, ContainerWrite write, uint64_t *ret_size, Error *error) {
        const Container *container = wrapper->container;
        uint64_t size;

        write.offset = container->stored.start;
        int r = container->type->write(container, &write, &size, error);
        return r < 0 ? r : wrapper_rebuild(wrapper->outer, &write.output, size, ret_size, error);
}

int nest_rebuild(const Wrapper *wrapper,
                 const ContainerWrite *write,
                 Report *report,
                 uint64_t *ret_size,
                 Error *error) {
        const Wrapper *flashed = find_flashed(wrapper), *level = wrapper;
        CancelableFile files[CONTAINER_DEPTH_MAX];
        ContainerWrite step = *write;
        uint64_t flashed_size = write->size;
        size_t n_files = 0;
        int r = 0;

        for (; r >= 0 && level->outer; level = level->outer) {
                step.output = write->output;
                if (level->outer->outer) {
                        r = scratch_file_open(&level->container->file, &files[n_files], error);
                        if (r < 0)
                                break;
                        step.output = cancelable_file(&files[n_files++]);
                }

                r = write_level(level, step, &step.size, error);
                step.content = step.output;
                if (level->outer == flashed)
                        flashed_size = step.size;
        }

        while (n_files > 0)
                safe_close(files[--n_files].descriptor.fd);
        if (r < 0)
                return r;

        *ret_size = step.size;
        return wrapper_limit(wrapper) ? 0 : wrapper_check_growth(flashed, flashed_size, report, error);
}
