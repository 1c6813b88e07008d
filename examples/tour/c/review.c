#include "review.h"

#include <stdio.h>

#include "values.h"

void print_request(void) {
    kh_object old;
    const char *old_note = kh_old_object(&old) ? kh_annotation(old, "note") : NULL;
    puts(kh_json("{'request': %s, 'oldNote': %s}", or_null(kh_admission_json()), kh_quote(old_note)));
}

void protect(kh_event event, kh_object map) {
    if (kh_label(map, "protected")) {
        kh_report(event, kh_json("{'rule': 'protected', 'result': 'fail', 'message': 'it must stay'}"));
    }
    print_request();
}

const char *published(const char *map) {
    const char *draft = kh_json_at(map, "/data/draft");
    if (!draft) {
        return map;
    }
    map = kh_json_set(map, "/data/text", draft);
    map = kh_json_remove(map, "/data/draft");
    return kh_json_set(map, "/metadata/labels/example.com~1by", kh_json_at(kh_admission_json(), "/user/username"));
}
