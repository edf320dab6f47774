package cloudcontrol

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"konverge/internal/sandbox/iam"
	"konverge/internal/sandbox/wire"
)

// Script makes a handler fail. An empty filter matches everything.
type Script struct {
	TypeName, Identifier string
	Operation            string // Create, Read, Update or Delete; empty for all but Read
	Contains             string // text in the resource's properties, as JSON
	Skip                 int    // matches to let pass first
	Count                int    // failures; 0 for every match

	Code, Message  string // the HandlerErrorCode and StatusMessage
	After          bool   // the change takes effect all the same
	WithIdentifier bool   // a failed create reports the identifier

	seen int
}

// Behaviour changes how a type, or one resource, behaves. Of several that match, each field
// comes from the last that sets it.
type Behaviour struct {
	TypeName, Identifier string // empty for all

	Latency    time.Duration // in place of the sandbox's
	RetryAfter time.Duration // how far ahead a request in progress asks to be polled
	ReadLag    time.Duration // how long reads go on showing the state before a write
	Unseen     time.Duration // how long after its create a change that names its ARN fails as invalid
	Normalize  func(Model)   // rewrites what is stored; it must not call the sandbox
	Overwrites bool          // a create takes over what exists, where most fail with AlreadyExists
}

func fits(filter, value string) bool { return filter == "" || filter == value }

// Behaviour returns what was set for a resource.
func (s *Store) Behaviour(at Target, id string) (merged Behaviour) {
	for _, b := range s.behaviours {
		if !fits(b.TypeName, at.TypeName) || !fits(b.Identifier, id) {
			continue
		}
		merged.Latency, merged.RetryAfter = cmp.Or(b.Latency, merged.Latency), cmp.Or(b.RetryAfter, merged.RetryAfter)
		merged.ReadLag, merged.Overwrites = cmp.Or(b.ReadLag, merged.ReadLag), b.Overwrites || merged.Overwrites
		merged.Unseen = cmp.Or(b.Unseen, merged.Unseen)
		if b.Normalize != nil {
			merged.Normalize = b.Normalize
		}
	}
	return merged
}

func (s *Store) script(who *iam.Principal, operation string, r *Resource) *Script {
	if who == nil {
		return nil
	}
	for _, c := range s.scripts {
		if !fits(c.TypeName, r.TypeName) || !fits(c.Identifier, r.Identifier) || !fits(c.Operation, operation) ||
			operation == Read && c.Operation == "" || !strings.Contains(string(wire.Marshal(r.Properties)), c.Contains) {
			continue
		}
		if c.seen++; c.seen > c.Skip && (c.Count == 0 || c.seen <= c.Skip+c.Count || slices.Contains(s.TerminalCodes, c.Code)) {
			return c
		}
	}
	return nil
}

func (c *Script) failure(r *Resource) *HandlerError {
	failure := &HandlerError{Code: cmp.Or(c.Code, "GeneralServiceException"), Message: cmp.Or(c.Message, "The handler failed")}
	if c.WithIdentifier {
		failure.Identifier = r.Identifier
	}
	return failure
}

// Console is a test's access to the resources: it looks at them, changes them by hand and
// scripts their handlers. It takes the world's lock itself.
type Console struct{ store *Store }

// Console returns the store's console.
func (s *Store) Console() Console { return Console{s} }

// Get returns a copy of a resource.
func (c Console) Get(at Target, id string) (r Resource, ok bool) {
	c.store.world.Do(func() { r, ok = c.store.Get(at, id) })
	return r, ok
}

// List returns copies of a target's resources. The zero Target lists everything.
func (c Console) List(at Target) (all []Resource) {
	c.store.world.Do(func() { all = c.store.List(at) })
	return all
}

// Create makes a resource by hand.
func (c Console) Create(at Target, desired Model) (r Resource, err error) {
	c.store.world.Do(func() { r, err = c.store.Create(nil, at, desired) })
	return r, err
}

// Edit changes a resource by hand, with no checks. edit must not call the sandbox.
func (c Console) Edit(at Target, id string, edit func(Model)) (err error) {
	c.store.world.Do(func() { err = c.store.Edit(at, id, edit) })
	return err
}

// Delete removes a resource by hand.
func (c Console) Delete(at Target, id string) (err error) {
	c.store.world.Do(func() { err = c.store.Delete(nil, at, id) })
	return err
}

// History returns every change that took effect, oldest first.
func (c Console) History() (changes []Change) {
	c.store.world.Do(func() { changes = slices.Clone(c.store.history) })
	return changes
}

// Fail adds a script.
func (c Console) Fail(script Script) {
	c.store.world.Do(func() { c.store.scripts = append(c.store.scripts, &script) })
}

// Behave adds a behaviour.
func (c Console) Behave(b Behaviour) {
	c.store.world.Do(func() { c.store.behaviours = append(c.store.behaviours, b) })
}

// ClearScripts drops every script and behaviour.
func (c Console) ClearScripts() {
	c.store.world.Do(func() { c.store.scripts, c.store.behaviours = nil, nil })
}
