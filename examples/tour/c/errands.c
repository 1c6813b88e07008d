#include "errands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "storage.h"
#include "subscriptions.h"
#include "values.h"
#include "workloads.h"

#define MINUTE UINT64_C(60000)

static kh_types_key_t beside(kh_object map, const char *name) {
    kh_types_key_t key = kh_target(map).key;
    key.name = kh_string(name);
    return key;
}

// Drops the object that a read gave.
static const char *name_if_found(kh_reads_option_own_object_t found) {
    if (!found.is_some) {
        return NULL;
    }
    const char *name = kh_name(kh_objects_borrow_object(found.val));
    kh_objects_object_drop_own(found.val);
    return name;
}

kh_outcome judge(kh_event event, kh_object map) {
    const char *needed = kh_annotation(map, "needs");
    if (!needed) {
        return KH_OK;
    }
    kh_types_key_t key = beside(map, needed);
    kh_reads_option_own_object_t found;
    kh_types_problem_t problem;
    if (!kh_reads_cached(KH_STR("maps"), &key, &found, &problem)) {
        return kh_fail(&problem);
    }
    const char *name = name_if_found(found);
    const char *verdict = name ? kh_json("'result': 'pass', 'message': %s", kh_quote(kh_format("%s is there", name)))
                               : kh_json("'result': 'fail', 'severity': 'high', 'category': 'références', "
                                         "'field': '/metadata/annotations/needs', 'container': 'app', "
                                         "'image': 'web:1', 'message': %s",
                                         kh_quote(kh_format("%s is missing", needed)));
    kh_report(event, kh_json("{'rule': 'needs', %s}", verdict));
    return KH_OK;
}

static const char *get(void getter(kh_object, bindings_string_t *), kh_object object) {
    bindings_string_t value;
    getter(object, &value);
    return kh_take(&value);
}

static const char *entries(void getter(kh_object, bindings_list_tuple2_string_string_t *), kh_object object) {
    bindings_list_tuple2_string_string_t pairs;
    getter(object, &pairs);
    const char *members = "";
    for (size_t index = 0; index < pairs.len; index++) {
        const char *key = kh_quote(kh_text(pairs.ptr[index].f0));
        members = append(members, kh_format("%s: %s", key, kh_quote(kh_text(pairs.ptr[index].f1))));
    }
    bindings_list_tuple2_string_string_free(&pairs);
    return kh_format("{%s}", members);
}

static kh_outcome match(kh_object object, const char *selector, bool *matches) {
    bindings_string_t error;
    bool is_valid = kh_objects_method_object_matches(object, KH_STR(selector), matches, &error);
    return is_valid ? KH_OK : kh_permanent("%s", kh_take(&error));
}

static const char *field_or_null(kh_object object, const char *pointer) {
    return or_null(kh_field(object, pointer));
}

static kh_outcome describe(kh_object map) {
    bool is_in_team = false;
    bool has_no_team = false;
    TRY(match(map, "team in (a, b)", &is_in_team));
    TRY(match(map, "!team", &has_no_team));
    bindings_string_t cluster;
    kh_reads_cluster_url(&cluster);
    const char *members[][2] = {
        {"apiVersion", kh_quote(get(kh_objects_method_object_api_version, map))},
        {"kind", kh_quote(get(kh_objects_method_object_kind, map))},
        {"plural", kh_quote(get(kh_objects_method_object_plural, map))},
        {"namespace", kh_quote(kh_namespace(map))},
        {"uid", kh_quote(get(kh_objects_method_object_uid, map))},
        {"resourceVersion", kh_quote(get(kh_objects_method_object_resource_version, map))},
        {"team", kh_quote(kh_label(map, "team"))},
        {"labels", entries(kh_objects_method_object_labels, map)},
        {"annotations", entries(kh_objects_method_object_annotations, map)},
        {"matches", kh_format("[%s, %s]", boolean(is_in_team), boolean(has_no_team))},
        {"data", field_or_null(map, "/data")},
        {"absent", field_or_null(map, "/no/such/field")},
        {"whole", get(kh_objects_method_object_json, map)},
        {"cluster", kh_quote(kh_take(&cluster))},
    };
    const char *line = "";
    for (size_t index = 0; index < sizeof members / sizeof *members; index++) {
        line = append(line, kh_json("'%s': %s", members[index][0], members[index][1]));
    }
    printf("{%s}\n", line);
    return KH_OK;
}

enum source { CACHE, CLUSTER };

static kh_outcome list_names(enum source source, const char *selection, const char **names) {
    *names = "";
    const char *next = NULL;
    do {
        bindings_string_t token = kh_string(next ? next : "");
        bindings_string_t *after = next ? &token : NULL;
        kh_reads_page_t page;
        kh_types_problem_t problem;
        bool is_read = source == CACHE ? kh_reads_cached_page(KH_STR("maps"), KH_STR(selection), after, &page, &problem)
                                       : kh_reads_live_page(KH_STR("v1"), KH_STR("ConfigMap"), KH_STR(selection), after,
                                                            &page, &problem);
        if (!is_read) {
            return kh_fail(&problem);
        }
        for (size_t index = 0; index < page.objects.len; index++) {
            *names = append(*names, kh_quote(kh_name(kh_objects_borrow_object(page.objects.ptr[index]))));
            kh_objects_object_drop_own(page.objects.ptr[index]);
        }
        next = page.next.is_some ? kh_text(page.next.val) : NULL;
        kh_reads_page_free(&page);
    } while (next);
    return KH_OK;
}

static kh_outcome ask_for(kh_object map, const char *name, const char **answer) {
    kh_types_target_t target = {kh_string("v1"), kh_string("ConfigMap"), beside(map, name)};
    kh_reads_option_own_object_t found;
    kh_types_problem_t problem;
    if (!kh_reads_live(&target, &found, &problem)) {
        return kh_fail(&problem);
    }
    *answer = kh_quote(name_if_found(found));
    return KH_OK;
}

static kh_outcome list(kh_object map) {
    const char *team = kh_json("{'namespace': %s, 'labelSelector': 'team=a', 'limit': 2}", kh_quote(kh_namespace(map)));
    const char *indexed = NULL;
    const char *cached = NULL;
    const char *live = NULL;
    const char *itself = NULL;
    const char *nobody = NULL;
    TRY(list_names(CACHE, kh_json("{'index': 'team', 'value': 'b'}"), &indexed));
    TRY(list_names(CACHE, team, &cached));
    TRY(list_names(CLUSTER, team, &live));
    TRY(ask_for(map, kh_name(map), &itself));
    TRY(ask_for(map, "nobody", &nobody));
    puts(kh_json("{'indexed': [%s], 'cached': [%s], 'live': [%s], 'itself': %s, 'nobody': %s}", indexed, cached, live,
                 itself, nobody));
    return KH_OK;
}

static const char *secret_for(kh_object map, const char *note) {
    const char *name = kh_quote(kh_name(map));
    const char *owner = kh_owner_reference(map, true);
    const char *metadata =
        kh_json("{'namespace': %s, 'name': %s, 'ownerReferences': [%s]}", kh_quote(kh_namespace(map)), name, owner);
    return kh_json("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': %s, 'stringData': {'note': %s}}", metadata,
                   kh_quote(note));
}

static kh_outcome copy(kh_object map, const char *note) {
    kh_objects_own_object_t secret;
    kh_types_problem_t problem;
    if (!kh_writes_apply(KH_STR(secret_for(map, note)), NO_OPTIONS, &secret, &problem)) {
        return kh_fail(&problem);
    }
    bindings_tuple2_string_string_t kind =
        pair("kind", get(kh_objects_method_object_kind, kh_objects_borrow_object(secret)));
    kh_objects_object_drop_own(secret);
    bindings_list_tuple2_string_string_t labels = {&kind, 1};
    bindings_list_tuple2_string_string_t no_labels = {0};
    if (!kh_writes_record_event(map, false, KH_STR("Copied"), KH_STR(note), &problem) ||
        !kh_metrics_count(KH_STR("copies_total"), &labels, 1, &problem) ||
        !kh_metrics_gauge(KH_STR("copy_ratio"), &no_labels, 0.5, &problem)) {
        return kh_fail(&problem);
    }
    kh_log_write(KH_LOG_LEVEL_WARN, KH_STR(kh_format("copied %s", note)));
    return KH_OK;
}

// Prints the reason of a refusal that was expected, and fails with any other.
static kh_outcome delete_despite(const char *reason, kh_types_target_t target, const char *options) {
    kh_types_problem_t problem;
    if (kh_writes_delete(&target, KH_STR(options), &problem)) {
        return KH_OK;
    }
    if (!is(problem.reason, reason)) {
        return kh_fail(&problem);
    }
    puts(reason);
    kh_types_problem_free(&problem);
    return KH_OK;
}

// The JSON of a part. kubehook.h reads most parts by their pointers.
static const char *read_part(kh_object object, const char *part) {
    if (strcmp(part, "label") == 0) {
        return kh_quote(kh_label(object, "example.com/team"));
    }
    if (strcmp(part, "annotation") == 0) {
        return kh_quote(kh_annotation(object, "note"));
    }
    const char *pointers[][2] = {
        {"labels", "/metadata/labels"},
        {"annotations", "/metadata/annotations"},
        {"matches", "/metadata/labels"},
        {"terminating", "/metadata/deletionTimestamp"},
        {"whole", ""},
    };
    for (size_t index = 0; index < sizeof pointers / sizeof *pointers; index++) {
        if (strcmp(part, pointers[index][0]) == 0) {
            return field_or_null(object, pointers[index][1]);
        }
    }
    return field_or_null(object, part);
}

// Reads the part that the note names of a Secret that the tour may write and not get. Then it deletes the Secret.
static kh_outcome peek(kh_object map, const char *part) {
    kh_objects_own_object_t written;
    kh_types_problem_t problem;
    if (!kh_writes_apply(KH_STR(secret_for(map, part)), NO_OPTIONS, &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_object secret = kh_objects_borrow_object(written);
    puts(kh_json("{'partial': %s, 'lacks': [%s, %s], 'known': %s}", boolean(kh_partial(secret)),
                 boolean(kh_lacks(secret, "/metadata/uid")), boolean(kh_lacks(secret, "/data")),
                 get(kh_objects_method_object_json, secret)));
    const char *value = read_part(secret, part);
    kh_types_target_t target = kh_target(secret);
    kh_objects_object_drop_own(written);
    if (!kh_writes_delete(&target, NO_OPTIONS, &problem)) {
        return kh_fail(&problem);
    }
    puts(kh_json("{'peeked': %s}", value));
    return KH_OK;
}

static kh_outcome edit(kh_object map, const char *note) {
    kh_objects_own_object_t written;
    kh_types_problem_t problem;
    if (!kh_writes_create(KH_STR(secret_for(map, note)), &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_types_target_t target = kh_target(kh_objects_borrow_object(written));
    const char *version = get(kh_objects_method_object_resource_version, kh_objects_borrow_object(written));
    kh_objects_object_drop_own(written);

    const char *addition = kh_json("{'metadata': {'annotations': {'note': %s}}}", kh_quote(note));
    if (!kh_writes_merge_patch(&target, KH_STR(addition), NO_OPTIONS, &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_objects_object_drop_own(written);
    const char *removal = kh_json("[{'op': 'remove', 'path': '/metadata/annotations/note'}]");
    if (!kh_writes_json_patch(&target, KH_STR(removal), NO_OPTIONS, &written, &problem)) {
        return kh_fail(&problem);
    }
    kh_objects_object_drop_own(written);

    TRY(delete_despite("conflict", target, kh_json("{'resourceVersion': %s}", kh_quote(version))));
    return kh_writes_delete(&target, NO_OPTIONS, &problem) ? KH_OK : kh_fail(&problem);
}

// The first refusal is caught. The second is not, and fails the call permanently.
static kh_outcome trespass(kh_object map) {
    kh_types_target_t target = kh_target(map);
    TRY(delete_despite("forbidden", target, "{}"));
    kh_reads_option_own_object_t found;
    kh_types_problem_t problem;
    return kh_reads_cached(KH_STR("no-such-subscription"), &target.key, &found, &problem) ? KH_OK : kh_fail(&problem);
}

static kh_outcome post(const char *url, const char *note) {
    bindings_tuple2_string_string_t pairs[] = {pair("x-from", "tour"), pair("content-type", "application/json")};
    bindings_list_tuple2_string_string_t headers = {pairs, 2};
    bindings_list_u8_t body = kh_bytes(kh_json("{'note': %s}", kh_quote(note)));
    kh_outbound_reply_t reply;
    kh_types_problem_t problem;
    if (!kh_outbound_send(KH_STR("POST"), KH_STR(url), &headers, &body, NULL, &reply, &problem)) {
        return kh_fail_send(&problem);
    }
    kh_outcome outcome = kh_check_status(&reply);
    const char *answer = reply.body.len ? text_of(reply.body) : "null";
    // The SDK has no JSON parser, so only the first character is checked.
    if (outcome == KH_OK && !strchr("{[\"-0123456789tfn", *answer)) {
        outcome = kh_retry("the answer of %s is not JSON", kh_text(reply.origin));
    }
    if (outcome == KH_OK) {
        const char *id = kh_quote(header(reply.headers, "x-id"));
        puts(kh_json("{'status': %d, 'id': %s, 'body': %s}", reply.status, id, answer));
    }
    kh_outbound_reply_free(&reply);
    return outcome;
}

static kh_outcome later(kh_event event, kh_object map) {
    kh_types_key_t first = beside(map, "first");
    kh_types_problem_t problem;
    kh_events_method_event_requeue_after(event, MINUTE);
    bool is_planned =
        kh_schedule_resync(KH_STR("maps"), &first, &problem) &&
        kh_schedule_resync_selected(KH_STR("maps"), KH_STR(kh_json("{'labelSelector': 'team=b'}")), &problem) &&
        kh_schedule_every(KH_STR("soon"), 2 * MINUTE, &problem) &&
        kh_schedule_cron(KH_STR("nightly"), KH_STR("0 3 * * *"), KH_STR("Europe/Paris"), &problem);
    return is_planned ? KH_OK : kh_fail(&problem);
}

// Wraps the problem `invalid` once for each word. `context` says nothing about retrying.
static kh_outcome wrap(kh_object map, const char *words) {
    kh_types_key_t key = kh_target(map).key;
    kh_reads_option_own_object_t found;
    kh_types_problem_t problem;
    bool is_read = kh_reads_cached(KH_STR("no-such-subscription"), &key, &found, &problem);
    kh_outcome outcome = is_read ? KH_OK : kh_fail(&problem);
    for (const char *word = words; *word; word += strspn(word, " ")) {
        if (strncmp(word, "retry", strlen("retry")) == 0) {
            outcome = kh_as_retry(outcome);
        } else if (strncmp(word, "permanent", strlen("permanent")) == 0) {
            outcome = kh_as_permanent(outcome);
        }
        word += strcspn(word, " ");
    }
    return outcome;
}

static kh_outcome measure(const char *text) {
    double quantity = 0;
    bindings_string_t error;
    if (!kh_notations_parse_quantity(KH_STR(text), &quantity, &error)) {
        return kh_permanent("%s", kh_take(&error));
    }
    puts(kh_json("{'quantity': %.17g}", quantity));
    return KH_OK;
}

kh_outcome run_errand(const char *hook, kh_event event, kh_object map) {
    TRY(judge(event, map));
    const char *errand = kh_annotation(map, "do");
    if (!errand) {
        return KH_OK;
    }
    const char *note = kh_annotation(map, "note");
    note = note ? note : "";
    if (strcmp(errand, "crash") == 0) {
        // The host adds the last lines of stderr to the failure of a call that traps.
        fprintf(stderr, "boom: %s\n", note);
        abort();
    }
    if (strcmp(errand, "flake") == 0 && kh_events_method_event_attempt(event) < 3) {
        return kh_retry("not yet: %s", note);
    }
    if (strcmp(errand, "postpone") == 0) {
        kh_schedule_retry_after(strtoull(note, NULL, 10) * 1000);
        return kh_retry("postponed");
    }
    if (strcmp(errand, "subscriptions") == 0) {
        return list_subscriptions();
    }
    if (strcmp(errand, "refuse") == 0) {
        return kh_permanent("never: %s", note);
    }
    if (strcmp(errand, "describe") == 0) {
        return describe(map);
    }
    if (strcmp(errand, "list") == 0) {
        return list(map);
    }
    if (strcmp(errand, "copy") == 0) {
        return copy(map, note);
    }
    if (strcmp(errand, "edit") == 0) {
        return edit(map, note);
    }
    if (strcmp(errand, "peek") == 0) {
        return peek(map, note);
    }
    if (strcmp(errand, "trespass") == 0) {
        return trespass(map);
    }
    if (strcmp(errand, "post") == 0) {
        return post(hook, note);
    }
    if (strcmp(errand, "post-elsewhere") == 0) {
        return post("https://elsewhere.example.com/token", note);
    }
    if (strcmp(errand, "later") == 0) {
        return later(event, map);
    }
    if (strcmp(errand, "follow") == 0) {
        return follow(map);
    }
    if (strcmp(errand, "dismiss") == 0) {
        return dismiss(map);
    }
    if (strcmp(errand, "unfollow") == 0) {
        return unfollow();
    }
    if (strcmp(errand, "remember") == 0) {
        return remember(note);
    }
    if (strcmp(errand, "swap") == 0) {
        return swap(note);
    }
    if (strcmp(errand, "wrap") == 0) {
        return wrap(map, note);
    }
    if (strcmp(errand, "measure") == 0) {
        return measure(note);
    }
    if (strcmp(errand, "scale") == 0) {
        return scale(map);
    }
    if (strcmp(errand, "retire") == 0) {
        return retire(map);
    }
    if (strcmp(errand, "drain") == 0) {
        return drain(map);
    }
    if (strcmp(errand, "authorize") == 0) {
        return authorize(map);
    }
    if (strcmp(errand, "file") == 0) {
        return copy_file(note);
    }
    return KH_OK;
}
