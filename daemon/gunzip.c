/* Decompresses standard input for a table, in about half the time that gzip takes. It is a program
 * of its own so that it works beside the loader on another CPU, and so that no worker maps zlib.
 * zlib's gzread will not do, since it takes a file that is cut just after a member for whole. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { CHUNK = 256 << 10, GZIP_ONLY = 16 + MAX_WBITS };

static _Noreturn void fail(const char *what, const char *cause)
{
    fprintf(stderr, "%s: %s\n", what, cause);
    exit(1);
}

/* Whether there is input left. */
static bool refill(z_stream *stream)
{
    static unsigned char input[CHUNK];
    if (!stream->avail_in) {
        stream->next_in = input;
        stream->avail_in = (uInt)fread(input, 1, sizeof input, stdin);
    }
    if (ferror(stdin))
        fail("cannot read the file", strerror(errno));
    return stream->avail_in;
}

static void inflate_member(z_stream *stream)
{
    static unsigned char output[CHUNK];
    for (int result = Z_OK; result != Z_STREAM_END;) {
        if (!refill(stream))
            fail("the file is cut short", "unexpected end of file");
        stream->next_out = output;
        stream->avail_out = sizeof output;
        result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            fail("the file is damaged, or not in gzip format", stream->msg ?: zError(result));
        fwrite(output, 1, sizeof output - stream->avail_out, stdout);
    }
    inflateReset(stream);
}

/* Tapes and some archivers pad the end of a file with zeros. */
static void skip_padding(z_stream *stream)
{
    for (; refill(stream); stream->avail_in--)
        if (*stream->next_in++)
            fail("the file is damaged", "it has a hole of zeros");
}

int main(void)
{
    z_stream stream = {0};
    int result = inflateInit2(&stream, GZIP_ONLY);
    if (result != Z_OK)
        fail("cannot start zlib", zError(result));
    do
        inflate_member(&stream);
    while (refill(&stream) && *stream.next_in);
    skip_padding(&stream);
    if (fflush(stdout) || ferror(stdout))
        fail("cannot write", strerror(errno));
    inflateEnd(&stream);
    return 0;
}
