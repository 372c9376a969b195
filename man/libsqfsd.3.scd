libsqfsd(3)

# NAME

libsqfsd - hand jobs to sqfsd, and read SquashFS images

# SYNOPSIS

*#include <sqfsd.h>*

*cc* _program.c_ *$(pkg-config --cflags --libs sqfsd)*

# DESCRIPTION

The headers document each function, and who frees what.

*sqfsd-client.h*
	Finds or starts a daemon, submits pack, unpack, repack and verify jobs
	with the options of *sqfsctl*(1), and follows them. *sqfsd*(8) says which
	daemon *SQFSD_DAEMON_AUTO* chooses.

*sqfsd-image.h*
	Reads an image in the caller's process: paths, directories, content, links
	and extended attributes. The image is untrusted, and may be read from many
	threads.

*sqfsd-error.h*
	A call that fails returns a negative *errno* value, and describes the cause
	in one line that is safe to print.

The library never logs or exits. A program built against *libsqfsd.so.1* works
with every later release.

# EXAMPLE

This packs a directory, and prints the start of one file in the image.

```
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <sqfsd.h>

static int pack(const char *source, const char *output, sqfsd_error *error) {
        sqfsd_client *client = NULL;
        sqfsd_request *request = NULL;
        sqfsd_job *job = NULL;

        int r = sqfsd_client_new(SQFSD_DAEMON_AUTO, &client, error);
        if (r >= 0)
                r = sqfsd_request_new("pack", &request, error);
        if (r >= 0)
                r = sqfsd_request_set_option(request, "compressor", "xz", error);
        if (r >= 0)
                r = sqfsd_request_set_input(request, source, error);
        if (r >= 0)
                r = sqfsd_request_set_output(request, output, error);
        if (r >= 0)
                r = sqfsd_client_submit(client, request, &job, error);
        if (r >= 0)
                r = sqfsd_job_wait(job, SQFSD_WAIT_FOREVER, error);
        if (r >= 0)
                r = sqfsd_job_get_result(job, error);

        sqfsd_job_free(job);
        sqfsd_request_free(request);
        sqfsd_client_free(client);
        return r;
}

static int print(const char *file, const char *path, sqfsd_error *error) {
        int fd = open(file, O_RDONLY | O_CLOEXEC);
        sqfsd_image *image = NULL;
        sqfsd_inode *inode = NULL;
        char bytes[4096];

        int64_t r = sqfsd_image_open(fd, 0, 0, &image, error);
        if (r >= 0)
                r = sqfsd_image_lookup(image, path, 0, &inode, error);
        if (r >= 0)
                r = sqfsd_inode_read(inode, 0, bytes, sizeof(bytes), error);
        if (r >= 0)
                fwrite(bytes, 1, r, stdout);

        sqfsd_inode_free(inode);
        sqfsd_image_free(image);
        close(fd);
        return (int) r;
}

int main(int argc, char **argv) {
        sqfsd_error error = SQFSD_ERROR_NULL;

        if (argc != 4) {
                fprintf(stderr, "Usage: %s DIRECTORY IMAGE PATH\\n", argv[0]);
                return 2;
        }
        if (pack(argv[1], argv[2], &error) < 0 || print(argv[2], argv[3], &error) < 0) {
                fprintf(stderr, "%s\\n", sqfsd_error_message(&error));
                sqfsd_error_done(&error);
                return 1;
        }
        return 0;
}
```

# SEE ALSO

*sqfsctl*(1), *io.sqfsd1*(5), *sqfsd*(8)
