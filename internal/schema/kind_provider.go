package schema

import "konverge/internal/resource"

func init() {
	// Credentials are needed to resolve a reference, so they cannot come from one.
	quirks[resource.KindProvider] = quirk{finish: func(b *binder, bound *Bound) {
		b.refuseReferences(bound.Model, sortedKeys(bound.Model)...)
	}}
}
