package engine

import (
	"context"
	"slices"

	"konverge/internal/resource"
	"konverge/internal/store"
)

// anyProvider is what a resource links to while no provider will have it: any may arrive or change.
var anyProvider = resource.ProviderKey("*")

// link has the record woken when others change, and holds their deletion.
func (s *step) link(ctx context.Context, keys ...resource.Key) error {
	r := s.record
	for _, key := range keys {
		if key == r.Key || slices.Contains(s.used, key) {
			continue
		}
		s.used = append(s.used, key)
		if slices.Contains(r.Links, key) {
			continue
		}
		r.Links, s.linked = append(r.Links, key), true
		// Half, since a save may also drop links.
		if len(r.Links)%(store.MaxLinkChanges/2) == 0 {
			if err := s.save(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlinkUnused drops the links that neither the spec nor what is in AWS needs,
// and wakes their targets, whose deletion may have waited for it.
func (s *step) unlinkUnused(ctx context.Context) error {
	r := s.record
	if !s.usedAll {
		return nil
	}
	needed := slices.Clone(s.used)
	if r.Applied != nil {
		needed = append(needed, r.Applied.Uses...)
	}
	if r.Operation != nil {
		needed = append(needed, r.Operation.Applying.Uses...)
	}
	if r.Pinned() {
		needed = append(needed, resource.ProviderKey(r.Target.Provider))
	}
	unused := slices.DeleteFunc(slices.Clone(r.Links), func(key resource.Key) bool { return slices.Contains(needed, key) })
	for i, key := range unused {
		r.Links = slices.DeleteFunc(r.Links, func(other resource.Key) bool { return other == key })
		if key != anyProvider {
			r.WakeOthers(key)
		}
		if (i+1)%(store.MaxLinkChanges/2) == 0 {
			if err := s.save(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkNamespace needs no link for "default", which need not be declared.
func (s *step) linkNamespace(ctx context.Context) error {
	key := s.record.Key
	if key.Global() {
		return nil
	}
	if key.Namespace == resource.DefaultNamespace {
		namespace, err := s.namespace(ctx)
		if err != nil || !namespace.Exists() {
			return err
		}
	}
	return s.link(ctx, resource.NamespaceKey(key.Namespace))
}

// namespace is the record of the resource's Namespace, which may not exist.
func (s *step) namespace(ctx context.Context) (*resource.Record, error) {
	if s.record.Key.Global() {
		return &resource.Record{}, nil
	}
	return s.Get(ctx, resource.NamespaceKey(s.record.Key.Namespace))
}
