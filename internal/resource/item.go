package resource

// Item is one of a record's objects that also shows in a list of other objects, its parents.
type Item struct {
	// Identifier is "" while the object is being created.
	Identifier string `json:"-"`
	// Parents are the links to those objects, and Model is what this one was given.
	Parents []Key  `json:"parents"`
	Model   Fields `json:"model"`
}

// Items are those among the record's objects, and what its operation would make one of them.
func (r *Record) Items() []Item {
	var items []Item
	for _, object := range r.Retired {
		if object.Item != nil {
			items = append(items, Item{object.Identifier, object.Item.Parents, object.Item.Model})
		}
	}
	if r.Object != nil && r.Applied != nil && len(r.Applied.Parents) > 0 {
		items = append(items, Item{r.Object.Identifier, r.Applied.Parents, r.Applied.Model})
	}
	if op := r.Operation; op != nil && len(op.Applying.Parents) > 0 {
		items = append(items, Item{op.Object.Identifier, op.Applying.Parents, op.Applying.Model})
	}
	return items
}
