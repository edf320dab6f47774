package observe

import (
	"context"
	"slices"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// children are the other records' objects that show in the lists of one of the record's. Each links to it as a parent.
func (t *Turn) children(ctx context.Context, identifier string) ([]driver.Child, error) {
	r := t.Record
	link := r.LinkTo(resource.Object{Identifier: identifier})
	keys, err := t.Table.Dependents(ctx, link)
	if err != nil {
		return nil, err
	}
	records, err := t.Table.Records(ctx, keys)
	var children []driver.Child
	for _, other := range records {
		if !r.Heeds(other) {
			continue
		}
		if other.Object != nil && other.Applied != nil && slices.Contains(other.Applied.Parents, link) {
			children = append(children, driver.Child{TypeName: other.TypeName, Identifier: other.Object.Identifier, Model: other.Applied.Model})
		}
		if op := other.Operation; op != nil && slices.Contains(op.Applying.Parents, link) {
			children = append(children, driver.Child{TypeName: other.TypeName, Identifier: op.Object.Identifier, Model: op.Applying.Model})
		}
	}
	return children, err
}
