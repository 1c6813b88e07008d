#include "review.h"

void log_request(void) {
    const char *request = kh_admission_json();
    if (!request) {
        kh_log_write(KH_LOG_LEVEL_INFO, KH_STR("no request"));
        return;
    }
    kh_object old;
    const char *old_note = kh_old_object(&old) ? kh_annotation(old, "note") : NULL;
    const char *line =
        kh_format("[%s,%s,%s,%s,%s]", kh_json_at(request, "/operation"), kh_json_at(request, "/dryRun"),
                  kh_json_at(request, "/user/username"), kh_json_at(request, "/user/groups"), kh_quote(old_note));
    kh_log_write(KH_LOG_LEVEL_INFO, KH_STR(line));
}

void protect(kh_event event, kh_object map) {
    if (kh_label(map, "protected")) {
        kh_report(event, kh_json("{'rule': 'protected', 'result': 'fail', 'message': 'it must stay'}"));
    }
    log_request();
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
