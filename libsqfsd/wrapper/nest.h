/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Wrappers that reach through containers. Such a Wrapper answers for all that surrounds the image, but
 * wrapper_rebuild() makes only the innermost container's content. nest_rebuild() does the rest. */

#include "wrapper/container.h"

/* wrapper_open() for an image in `container`, which may be NULL and is borrowed. `source` describes the
 * user's file, except that the image's offset counts within the container's content. */
int nest_open(const WrapperSource *source, const Container *container, Wrapper **ret, Error *error);

/* Takes the content that wrapper_rebuild() made, and writes the whole file to `write->output`. Warns as
 * wrapper_check_growth() does. */
int nest_rebuild(const Wrapper *wrapper,
                 const ContainerWrite *write,
                 Report *report,
                 uint64_t *ret_size,
                 Error *error);
