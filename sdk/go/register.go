package kubehook

import (
	"kubehook/internal/abi"
	"kubehook/internal/call"
	"kubehook/internal/codec"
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
		OnAdd:       plugin.route(Handlers.add),
		OnUpdate:    plugin.routeUpdate,
		OnDelete:    plugin.route(Handlers.delete),
		OnResync:    plugin.route(Handlers.resync),
		OnSynced:    plugin.synced,
		OnTimer:     plugin.timer,
		OnFinalize:  plugin.route(Handlers.finalize),
		OnConfigure: plugin.configure,
		OnRequest:   plugin.request,
		OnMutate:    plugin.mutate,
	}
}

func (p *Plugin) manifest() string {
	return codec.MustEncode(struct {
		Name          string         `json:"name"`
		Version       string         `json:"version,omitzero"`
		Subscriptions []Subscription `json:"subscriptions,omitzero"`
		Needs         Needs          `json:"needs,omitzero"`
		Local         bool           `json:"namespaceLocal,omitzero"`
		DurableState  bool           `json:"durableState,omitzero"`
		Concurrency   int            `json:"concurrency,omitzero"`
	}{p.Name, p.Version, p.Subscriptions, p.Needs, p.NamespaceLocal, p.DurableState, p.Concurrency})
}

func (p *Plugin) init(config string) error {
	if err := p.checkFinalizers(); err != nil {
		return err
	}
	if p.Config != nil {
		if err := codec.DecodeConfig(abi.Bytes(config), p.Config); err != nil {
			return err
		}
	}
	if p.Init == nil {
		return nil
	}
	return p.Init()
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
