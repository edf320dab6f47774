package resource

import "slices"

// LinksTo reports whether the record has a link.
func (r *Record) LinksTo(key Key) bool { return slices.Contains(r.Links, key) }

// Link adds the links that the record lacks.
func (r *Record) Link(keys ...Key) {
	for _, key := range keys {
		if key != r.Key && !r.LinksTo(key) {
			r.Links = append(r.Links, key)
		}
	}
}

// LinksInAWS are the links for what AWS has been given or is being given. They stay whatever the declaration says now.
func (r *Record) LinksInAWS() []Key {
	var keys []Key
	if r.Applied != nil {
		keys = append(keys, r.Applied.Uses...)
	}
	if r.Operation != nil {
		keys = append(keys, r.Operation.Applying.Uses...)
	}
	for _, item := range r.Items() {
		keys = append(keys, item.Parents...)
	}
	for _, pointer := range r.Pointers() {
		keys = append(keys, pointer.Object)
	}
	return keys
}

// ServesUnlinked reports whether a provider or a Namespace may apply to records that have no link to it.
// A default provider does, and so does the Namespace "default": resources need neither to be declared.
func (r *Record) ServesUnlinked() bool {
	return r.Desired.DefaultProvider || r.Key == NamespaceKey(DefaultNamespace)
}
