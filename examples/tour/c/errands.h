// One errand for each capability.
#ifndef ERRANDS_H
#define ERRANDS_H

#include <kubehook.h>

kh_outcome run_errand(const char *hook, kh_event event, kh_object map);
// Fails a ConfigMap whose `needs` annotation names one that is missing.
kh_outcome judge(kh_event event, kh_object map);

#endif
