// Package kubehook is the SDK for kubehook plugins. A plugin is a main package that calls [Register]:
//
//	func main() {
//		kubehook.Register(kubehook.Plugin{
//			Name:          "hello",
//			Subscriptions: []kubehook.Subscription{{APIVersion: "v1", Kind: "Pod"}},
//			OnChange: func(_ *kubehook.Event, pod *kubehook.Object) error {
//				fmt.Println("hello,", pod)
//				return nil
//			},
//		})
//	}
//
// main returns after Register, and the host then calls the handlers. Build the plugin with `kubehook build`.
//
// # Where to look
//
//   - [Plugin] has every handler and the config. [Subscription] declares what the plugin watches, reconciles and owns,
//     and [Needs] the grants that it needs.
//   - [Object] reads a Kubernetes object. [Event] says why the handler was called, and reports a [Finding].
//   - Package cache reads the informers' caches, and package cluster calls the API server.
//   - Package admission describes a webhook request, and [Edit] mutates its object.
//   - Package schedule has timers, resyncs and retry delays. Package subscriptions opens watches at run time, and
//     package coverage says what the plugin can see.
//   - Package state keeps values across reloads, and package metrics has counters and gauges.
//   - Package outbound has an HTTP client. Package os works in the folders of `allow.files`.
//
// Results belong on stdout. The packages log/slog and log write to the host's log, which adds the plugin's name and
// the object of the running call.
//
// # How a call ends
//
// The host retries a call that returns an error, unless the error [IsPermanent]. After a panic in a handler, the SDK
// logs the stack and the host retries on the same instance. After an exit, a deadlock or a panic in another goroutine,
// the host retries on a new instance.
package kubehook

// Plugin is what a plugin is called, watches, needs and does. Only Name is required.
//
// An instance gets one call at a time. An error or a panic has the call repeated after a backoff, unless the error
// [IsPermanent]. A reload or a timeout starts the program afresh: keep in package state what must outlive that.
type Plugin struct {
	// Name is what the plugin calls itself.
	Name string
	// Version is any text.
	Version string
	// Subscriptions are what it watches. The administrator's settings can replace them.
	Subscriptions []Subscription
	// Needs are the grants that it cannot work without.
	Needs Needs
	// NamespaceLocal says that what it does with an object rests on no other namespace, so that shards may split it.
	NamespaceLocal bool
	// DurableState saves package state in the plugin's checkpoint, so that it outlives a restart and a failover.
	DurableState bool
	// Concurrency is how many calls may run at once, from 1, the default, to 256. While calls wait for I/O, the host
	// starts more instances of the program. They share package state, and no variables. Calls for one object never
	// overlap.
	Concurrency int

	// Config is a pointer that `config` of the settings is decoded into, as JSON, before Init. What it points to holds
	// the defaults. The plugin does not load if a value does not fit, or a struct has no field for a key.
	// A *json.RawMessage takes `config` as it is, and checks nothing.
	Config any
	// Init starts an instance. It can set timers, but cannot read, write or send.
	Init func() error

	// For has handlers by the name of a subscription, such as "pods", or else by kind, such as "Pod". An entry takes
	// all the events of its objects. The handlers below take those of the others.
	For map[string]Handlers

	// OnChange stands in for each of OnAdd, OnUpdate and OnResync that is nil.
	OnChange func(event *Event, object *Object) error
	// OnAdd is called for an object that the plugin has not been told of.
	OnAdd func(event *Event, object *Object) error
	// OnUpdate is called for an object that changed. old is the version that the plugin last finished with.
	// It may be partial.
	OnUpdate func(event *Event, old, object *Object) error
	// OnResync is called when nothing changed, but it is time to look at the object again.
	OnResync func(event *Event, object *Object) error
	// OnDelete is called with the last known state of an object that was deleted, or left the subscription.
	// That state may be partial.
	OnDelete func(event *Event, object *Object) error
	// OnSynced is called once this version has had one call for every object that existed when it started.
	OnSynced func() error

	// OnTimer is called when a timer from package schedule is due.
	OnTimer func(name string) error
	// OnFinalize is called, perhaps more than once, for an object of a subscription with a Finalizer that is being
	// deleted or no longer matches the selectors. The host releases the object once it succeeds. A plugin with such a
	// subscription does not load without it.
	OnFinalize func(event *Event, object *Object) error
	// OnMutate is called for an object that is being created or updated, if the plugin is granted "mutate" on it.
	// Answer with [Edit]. The call may be repeated on its own result, and must then change nothing. The object may
	// have no name yet.
	OnMutate func(event *Event, object *Object) (Patch, error)
	// OnConfigure is called with the settings' `configMaps` that exist, after Init and after each change. After an
	// error the last good ones stay. Like Init, it cannot read, write or send.
	OnConfigure func(maps []ConfigMap) error
	// OnRequest answers an HTTP request that `inbound` of the settings allows. It is never repeated: after an error
	// the sender gets a 503, or a 500 if the error is permanent.
	OnRequest func(request *Request) (Response, error)
}

// ConfigMap is one of the settings' `configMaps`, as it is now.
type ConfigMap struct {
	Namespace  string            `json:"namespace"`
	Name       string            `json:"name"`
	Data       map[string]string `json:"data"`
	BinaryData map[string][]byte `json:"binaryData"`
}
