#include "daemon/runtimes/table/render.h"

#include "daemon/util/json_text.h"

void render_row(struct buffer *out, const struct columns *columns, const struct table_row *row)
{
    for (size_t i = 0, count = render_member_count(columns, row); i < count; i++) {
        struct member member = render_member(columns, row, i);
        buffer_append(out, i ? "," : "{", 1);
        buffer_append(out, member.column->label.bytes, member.column->label.size);
        if (member.kind == ROW_STRING)
            json_text_quote(out, member.value);
        else
            buffer_append(out, member.value.bytes, member.value.size);
    }
    buffer_append(out, "}", 1);
}
