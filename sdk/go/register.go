package kubehook

import (
	"fmt"

	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
	subscriptions "kubehook/internal/wit/kubehook_plugin_subscriptions"
	_ "kubehook/internal/wit/wit_exports" // The module's exports.
)

// Register makes plugin the plugin of this program. Call it once, from main, and return: the handlers run afterwards.
func Register(plugin Plugin) {
	if call.Plugin != nil {
		panic("kubehook: Register was called twice")
	}
	call.Plugin = &call.Handlers{
		Manifest:    plugin.manifest,
		Init:        plugin.init,
		OnAdd:       firstHandler(plugin.OnAdd, plugin.OnChange),
		OnUpdate:    plugin.update,
		OnDelete:    firstHandler(plugin.OnDelete),
		OnResync:    firstHandler(plugin.OnResync, plugin.OnChange, plugin.reevaluate),
		OnSynced:    plugin.synced,
		OnTimer:     plugin.timer,
		OnFinalize:  firstHandler(plugin.OnFinalize),
		OnConfigure: plugin.configure,
		OnRequest:   plugin.request,
	}
}

func firstHandler(handlers ...func(*Event, *Object) error) func(*call.Event, *call.Object) error {
	for _, handler := range handlers {
		if handler != nil {
			return func(event *call.Event, object *call.Object) error {
				return handler((*Event)(event), (*Object)(object))
			}
		}
	}
	return func(*call.Event, *call.Object) error { return nil }
}

func (p *Plugin) manifest() string {
	return codec.MustEncode(struct {
		Name          string         `json:"name"`
		Version       string         `json:"version,omitzero"`
		Subscriptions []Subscription `json:"subscriptions,omitzero"`
		Needs         Needs          `json:"needs,omitzero"`
		Local         bool           `json:"namespaceLocal,omitzero"`
		DurableState  bool           `json:"durableState,omitzero"`
	}{p.Name, p.Version, p.Subscriptions, p.Needs, p.NamespaceLocal, p.DurableState})
}

func (p *Plugin) init(config string) error {
	if err := p.checkFinalizers(); err != nil {
		return err
	}
	if p.Config != nil {
		if err := codec.DecodeStrictly(abi.Bytes(config), p.Config, "`config`"); err != nil {
			return err
		}
	}
	if p.Init == nil {
		return nil
	}
	return p.Init()
}

// checkFinalizers fails if the host would release objects with nothing cleaned up.
func (p *Plugin) checkFinalizers() error {
	for _, own := range abi.Import(subscriptions.Current) {
		if own.Finalizer && p.OnFinalize == nil {
			return Permanent(fmt.Errorf("subscription `%s` has a finalizer, but the plugin has no finalize handler\n"+
				"set OnFinalize, or set `finalizer: false` and run `kubehook release`", own.Name))
		}
	}
	return nil
}

func (p *Plugin) update(event *call.Event, old, object *call.Object) error {
	switch {
	case p.OnUpdate != nil:
		return p.OnUpdate((*Event)(event), (*Object)(old), (*Object)(object))
	case p.OnChange != nil:
		return p.OnChange((*Event)(event), (*Object)(object))
	default:
		return p.reevaluate((*Event)(event), (*Object)(object))
	}
}

// reevaluate takes an update or a resync that has no handler. In a policy, doing nothing would clear the findings.
func (p *Plugin) reevaluate(event *Event, object *Object) error {
	if p.OnAdd == nil || !event.live().Reevaluation() {
		return nil
	}
	return p.OnAdd(event, object)
}

func (p *Plugin) synced() error {
	if p.OnSynced == nil {
		return nil
	}
	return p.OnSynced()
}

func (p *Plugin) timer(name string) error {
	if p.OnTimer == nil {
		return nil
	}
	return p.OnTimer(name)
}

func (p *Plugin) configure(json string) error {
	if p.OnConfigure == nil {
		return nil
	}
	var maps []ConfigMap
	if err := codec.Decode(abi.Bytes(json), &maps, "`configMaps`"); err != nil {
		return err
	}
	return p.OnConfigure(maps)
}
