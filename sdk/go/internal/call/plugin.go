package call

import (
	"errors"
	"sync"
	_ "unsafe" // For go:linkname.

	"kubehook/internal/abi"
	"kubehook/internal/failure"
	hooks "kubehook/internal/wit/kubehook_plugin_hooks"
)

// Handlers is a plugin as the exports see it. They cannot import package kubehook, which imports them.
type Handlers struct {
	Manifest    func() string
	Init        func(config string) error
	OnAdd       func(event *Event, object *Object) error
	OnUpdate    func(event *Event, old, object *Object) error
	OnDelete    func(event *Event, object *Object) error
	OnResync    func(event *Event, object *Object) error
	OnSynced    func() error
	OnTimer     func(name string) error
	OnFinalize  func(event *Event, object *Object) error
	OnConfigure func(json string) error
	OnRequest   func(query string, headers []abi.Pair, body []byte) (hooks.Response, error)
	OnMutate    func(event *Event, object *Object) (patch string, err error)
}

// Plugin is what main registered.
var Plugin *Handlers

// Go builds a module with exports as a library, and never calls the main function of one.
//
//go:linkname pluginMain main.main
func pluginMain()

var (
	mainOnce  sync.Once
	mainError error
)

// RunMain has the plugin register itself, once. An error is permanent.
func RunMain() error {
	mainOnce.Do(func() { mainError = failure.Mark(register(), true) })
	return mainError
}

func register() (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = failure.FromPanic(value)
		}
	}()
	logToHost()
	pluginMain()
	if Plugin == nil {
		return errors.New("func main returned without calling kubehook.Register")
	}
	return nil
}
