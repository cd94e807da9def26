#include "daemon/runtimes/http/url_request.h"

#include "ipc/http_frame.h"

#include <strings.h>

void url_request_write(struct buffer *payload, const char *url, const char *user_agent)
{
    struct http_frame_request frame = {.minor_version = 1,
                                       .is_https = strncasecmp(url, "https:", 6) == 0};
    const char *host = *url == '/' ? "localhost" : strstr(url, "//") + 2;
    size_t host_size = strcspn(host, "/?#");
    const char *target = *url == '/' ? url : host + host_size;
    buffer_append(payload, &frame, sizeof frame);
    buffer_printf(payload, "GET%c%s%.*s%c127.0.0.1%c%c%c%c", 0, *target == '/' ? "" : "/",
                  (int)strcspn(target, "#"), target, 0, 0, 0, 0, 0);
    buffer_printf(payload, "Host%c%.*s%cUser-Agent%c%s%cAccept%c*/*%c", 0, (int)host_size, host, 0,
                  0, user_agent, 0, 0, 0);
    frame.text_size = (uint32_t)(buffer_size(payload) - sizeof frame);
    memcpy(payload->data, &frame, sizeof frame);
}
