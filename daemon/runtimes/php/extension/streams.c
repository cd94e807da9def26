#include "daemon/runtimes/php/extension/streams.h"

#pragma GCC visibility push(default)
#include <zend_attributes.h>
#pragma GCC visibility pop

#include <unistd.h>

/* PHP's own kind of file would make system calls that the sandbox forbids, and take the descriptor
 * over. */
struct reader {
    struct reader *next;
    php_stream *stream;
    brood_str content;
    int fd; /* or -1 for an argument that came as bytes */
    size_t position;
};

static struct reader *readers; /* those that are open */

static ssize_t read_some(php_stream *stream, char *bytes, size_t size)
{
    struct reader *reader = stream->abstract;
    size = MIN(size, reader->content.len - MIN(reader->position, reader->content.len));
    ssize_t count = (ssize_t)size;
    /* The content is a mapping of the file, and reading that would crash if the file shrank. */
    if (reader->fd >= 0)
        count = pread(reader->fd, bytes, size, (off_t)reader->position);
    else if (size)
        memcpy(bytes, reader->content.ptr + reader->position, size);
    reader->position += (size_t)MAX(count, 0);
    stream->eof = count <= 0;
    return count;
}

static int seek(php_stream *stream, zend_off_t offset, int whence, zend_off_t *position)
{
    struct reader *reader = stream->abstract;
    size_t from = whence == SEEK_END   ? reader->content.len
                  : whence == SEEK_CUR ? reader->position
                                       : 0;
    zend_off_t target;
    if (__builtin_add_overflow(from, offset, &target) || target < 0)
        return -1;
    reader->position = (size_t)(*position = target);
    return 0;
}

static int describe(php_stream *stream, php_stream_statbuf *status)
{
    const struct reader *reader = stream->abstract;
    status->sb = (zend_stat_t){.st_mode = S_IFREG | 0444, .st_size = (off_t)reader->content.len};
    return 0;
}

static int flush(php_stream *stream)
{
    (void)stream;
    return 0;
}

static int forget(php_stream *stream, int closes_handle)
{
    (void)closes_handle;
    struct reader **link = &readers;
    while (*link != stream->abstract)
        link = &(*link)->next;
    *link = (*link)->next;
    efree(stream->abstract);
    return 0;
}

bool streams_are_wanted(const zend_function *function, uint32_t parameter)
{
    return function->common.attributes &&
           zend_get_parameter_attribute_str(function->common.attributes, ZEND_STRL("brood\\file"),
                                            parameter);
}

void streams_open(const brood_job *job, size_t index, zval *value)
{
    static const php_stream_ops operations = {.label = "brood",
                                              .read = read_some,
                                              .seek = seek,
                                              .stat = describe,
                                              .flush = flush,
                                              .close = forget};
    struct reader *reader = emalloc(sizeof *reader);
    php_stream *stream = php_stream_alloc(&operations, reader, NULL, "rb");
    *reader = (struct reader){readers, stream, brood_arg(job, index), brood_arg_fd(job, index), 0};
    readers = reader;
    /* Through a buffer, fread would return one chunk at most. fgets still reads by chunks. */
    stream->flags |= PHP_STREAM_FLAG_NO_BUFFER;
    stream->chunk_size = 64 << 10;
    php_stream_to_zval(stream, value);
}

void streams_close_all(void)
{
    while (readers)
        zend_list_close(readers->stream->res);
}
