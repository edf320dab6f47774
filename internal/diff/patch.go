package diff

import (
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// PatchOp is one operation of an RFC 6902 patch.
type PatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (c *comparer) patch(live, target resource.Fields) []PatchOp {
	if ops := c.operations(nil, live, target); len(ops) > 0 {
		return ops
	}
	// A write-only value is removed by an update that does not carry it, and
	// this one has nothing else to say.
	names := keysOf(live)
	for _, name := range names {
		path := schema.Path{name}
		if live[name] != nil && !path.Holds(c.ReadOnly) && !path.Holds(c.CreateOnly) && !path.Holds(c.WriteOnly) &&
			!path.Holds(c.ignore) && !path.Holds([]schema.Path{c.tagPath}) {
			return []PatchOp{{"replace", path.Pointer(), live[name]}}
		}
	}
	return []PatchOp{{"test", "", live}}
}

// operations lead from one object to another, key by key.
func (c *comparer) operations(at schema.Path, live, target resource.Fields) []PatchOp {
	var ops []PatchOp
	for _, name := range keysOf(live, target) {
		path, from, to := at.Child(name), live[name], target[name]
		writeOnly := path.Covered(c.WriteOnly)
		resend := writeOnly && !c.createOnly(path) && !path.Covered(c.ignore)
		switch {
		case to == nil && (from == nil || writeOnly):
		case to == nil:
			ops = append(ops, PatchOp{Op: "remove", Path: path.Pointer()})
		case from == nil || resend:
			ops = append(ops, PatchOp{"add", path.Pointer(), to})
		case identical(from, to):
		case isObject(from) && isObject(to) && !isPolicy(to):
			ops = append(ops, c.operations(path, from.(resource.Fields), to.(resource.Fields))...)
		case path.Holds(c.WriteOnly):
			// Cloud Control takes write-only values by "add" alone, which also replaces.
			ops = append(ops, PatchOp{"add", path.Pointer(), to})
		default:
			ops = append(ops, PatchOp{"replace", path.Pointer(), to})
		}
	}
	return ops
}
