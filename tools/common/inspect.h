/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the verbs that read an image in their own process have in common. */

#include "base/arena.h"
#include "base/hashmap.h"
#include "common/command.h"
#include "image/walk.h"
#include "tree/tree.h"

/* The name "-" stands for standard input. Errors name the file. */
int inspect_open(const Command *command, const char *name, Image **ret, Error *error);

int inspect_write_content(Image *image, const ImageInode *file, FILE *out, Error *error);

/* Such as "file" or "char-device". */
const char *inode_type_name(InodeType type);

/* Such as "drwxr-xr-x". */
void print_inode_mode(FILE *stream, const ImageInode *inode);

#define TIME_TEXT_MAX sizeof("2106-02-07 06:28:15")

/* In local time. */
const char *format_time(char buffer[TIME_TEXT_MAX], uint32_t seconds);
#define FORMAT_TIME(seconds) format_time((char[TIME_TEXT_MAX]){}, seconds)

/* An inode with all that it refers to, but for its content. */
typedef struct InodeDetails {
        ImageInode inode;
        const char *target;  /* NULL if it is no symbolic link */
        ARRAY(Xattr) xattrs; /* sorted by name */
        Arena arena;
} InodeDetails;

/* Fills in zeroed details. Errors name the path. */
int details_read(InodeDetails *details, Image *image, const WalkEntry *entry, Error *error);
void details_done(InodeDetails *details);

/* As members of the open object. */
void details_write_json(const InodeDetails *details, Json *json);

/* The first name under which each hard-linked inode was met. Zeroed, it is empty. */
typedef struct HardLinkNames {
        Hashmap by_reference;
        Arena arena;
} HardLinkNames;

/* Gives the entry's earlier name, or NULL. Returns 0 or -ENOMEM. */
int hard_link_names_add(HardLinkNames *names, const WalkEntry *entry, const char **ret);
void hard_link_names_done(HardLinkNames *names);

/* A walk's path as users see it, with a leading slash. */
void print_path(FILE *stream, const char *path);
int json_path(Json *json, const char *key, const char *path, Error *error);
