// The errands for workloads and their identities. Each acts on the objects that have the ConfigMap's name.
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include <kubehook.h>

kh_outcome scale(kh_object map);
kh_outcome retire(kh_object map);
kh_outcome drain(kh_object map);
// Gets two tokens for a ServiceAccount, asks what its name may do, and approves the certificate request of that name.
kh_outcome authorize(kh_object map);

#endif
