/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What unsquashfs and sqfscat share: the image that they read, and the jobs that they run on it. */

#include "compat/frontend.h"
#include "image/image.h"

/* The originals' status after an error that they go on from. */
#define EXIT_INCOMPLETE 2

extern const FrontendFlag input_flags[];

typedef struct InputImage {
        Command *command;
        const char *path;
        Image *image;
        int64_t jobs; /* kept, as each job takes the command's options away */
} InputImage;

/* Also checks the values of `input_flags`. */
int input_open(InputImage *input, Command *command, Error *error);
void input_done(InputImage *input);

/* The exit status, if all else went well. */
int input_status(const InputImage *input, bool incomplete);

/* Adds to what becomes the option "entry-list". Entries come in the order of a walk. */
int input_list_entry(Buffer *list, unsigned depth, const char *name, Error *error);

/* Begins an unpack with the command's options, of the listed entries or with NULL of all. */
int input_begin_job(const InputImage *input, Session *session, const Buffer *list, Error *error);

/* Has a job write the content of the listed files to a stream, after what that holds so far. */
int input_write_content(
        const InputImage *input, const Buffer *list, FILE *stream, const char *name, Error *error);
