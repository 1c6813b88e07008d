// The handler for Deployments, which counts the Pods that each one owns.
#ifndef RECONCILER_H
#define RECONCILER_H

#include <kubehook.h>

kh_outcome reconcile(kh_event event, kh_object deployment);

#endif
