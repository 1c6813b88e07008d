// What the tour does at admission.
#ifndef REVIEW_H
#define REVIEW_H

#include <kubehook.h>

void log_request(void);
// Refuses to delete a ConfigMap that has the label `protected`.
void protect(kh_event event, kh_object map);
// The JSON of a ConfigMap, with the key `draft` of its data moved to `text`, and a label that says who did that.
const char *published(const char *map);

#endif
