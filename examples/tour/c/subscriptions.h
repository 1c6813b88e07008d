// The errands for subscriptions at run time.
#ifndef SUBSCRIPTIONS_H
#define SUBSCRIPTIONS_H

#include <kubehook.h>

kh_outcome list_subscriptions(void);
// Follows the ServiceAccount that has the ConfigMap's name.
kh_outcome follow(kh_object map);
kh_outcome dismiss(kh_object map);
kh_outcome unfollow(void);

#endif
