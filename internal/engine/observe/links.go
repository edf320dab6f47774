package observe

import (
	"slices"

	"konverge/internal/resource"
)

// AnyProvider is what a resource links to while no provider will have it: any may arrive or change.
var AnyProvider = resource.ProviderKey("*")

// Links are those that one turn has found its record to need. A link has the record woken when
// another changes, and holds the other's deletion.
type Links struct {
	record *resource.Record
	used   []resource.Key
	// Added is set once the record has a link that it had not.
	Added bool
	// Complete is set once the turn has named all that it needs, so that other links may go.
	Complete bool
}

// Use gives the record links to other records.
func (l *Links) Use(keys ...resource.Key) {
	for _, key := range keys {
		if key == l.record.Key || slices.Contains(l.used, key) {
			continue
		}
		l.used = append(l.used, key)
		if !l.record.LinksTo(key) {
			l.record.Link(key)
			l.Added = true
		}
	}
}

// Used are the links that the turn has named so far.
func (l *Links) Used() []resource.Key { return slices.Clone(l.used) }

// DropUnused drops the links that neither the turn nor what is in AWS needs, and wakes what
// they led to, whose deletion may have waited for that.
func (l *Links) DropUnused() {
	if !l.Complete {
		return
	}
	r := l.record
	needed := slices.Concat(l.used, r.LinksInAWS())
	if r.Pinned() {
		needed = append(needed, resource.ProviderKey(r.Target.Provider))
	}
	var kept []resource.Key
	for _, key := range r.Links {
		switch {
		case slices.Contains(needed, key):
			kept = append(kept, key)
		case key != AnyProvider:
			r.WakeOthers(key)
		}
	}
	r.Links = kept
}
