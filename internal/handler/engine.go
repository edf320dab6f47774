package handler

import (
	"konverge/internal/dispatch"
	"konverge/internal/driver"
	"konverge/internal/driver/cloudcontrol"
	"konverge/internal/engine"
	"konverge/internal/provider"
)

func (d *deployment) engine() *engine.Engine {
	generic := cloudcontrol.New(d.Now)
	native := map[string]driver.Driver{}
	return &engine.Engine{
		Store: d.store, Manifests: d.manifests, Queue: d.queue, Bus: d.bus,
		Watcher:   dispatch.NewWatcher(d.AWS, d.stateMachine),
		Providers: provider.New(d.AWS, d.name, d.defaultRole, d.Now),
		DriverFor: func(kind string) driver.Driver {
			if own, ok := native[kind]; ok {
				return own
			}
			return generic
		},
		Grace: d.grace, MaxDeletions: d.maxDeletions, Now: d.Now, Rand: d.Rand, Log: d.log,
	}
}
