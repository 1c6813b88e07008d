// How a call fails.
#include "call.h"

#include <string.h>

static kh_outcome failure(bool is_permanent, const char *message) {
    struct kh_failure *made = kh_call_alloc(sizeof *made);
    *made = (struct kh_failure){message, is_permanent};
    return made;
}

kh_outcome kh_retry(const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *message = kh_call_format(format, values);
    va_end(values);
    return failure(false, message);
}

kh_outcome kh_permanent(const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *message = kh_call_format(format, values);
    va_end(values);
    return failure(true, message);
}

kh_outcome kh_as_retry(kh_outcome outcome) {
    return outcome ? failure(false, outcome->message) : KH_OK;
}

kh_outcome kh_as_permanent(kh_outcome outcome) {
    return outcome ? failure(true, outcome->message) : KH_OK;
}

kh_outcome kh_fail(kh_types_problem_t *problem) {
    return failure(strcmp(kh_take(&problem->reason), "invalid") == 0, kh_take(&problem->message));
}

kh_outcome kh_fail_send(kh_types_problem_t *problem) {
    const char *reason = kh_take(&problem->reason);
    return failure(strcmp(reason, "invalid") == 0 || strcmp(reason, "forbidden") == 0, kh_take(&problem->message));
}

kh_outcome kh_check_status(const kh_outbound_reply_t *reply) {
    int status = reply->status;
    if (status >= 200 && status < 300) {
        return KH_OK;
    }
    bool may_pass = status == 408 || status == 429 || status >= 500;
    return failure(!may_pass, kh_format("%s answered %d", kh_text(reply->origin), status));
}
