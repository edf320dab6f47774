package diff

import (
	"maps"
	"slices"
	"strings"

	"konverge/internal/facts"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

func (c *comparer) value(f field) any {
	switch {
	case f.desired == nil && f.applied == nil && f.attempted == nil:
		// Never declared: AWS or somebody else put it there.
		return f.live
	case f.path.Covered(c.ignore), c.readOnly(f.path):
		return f.live
	case f.path.Covered(c.WriteOnly):
		return c.writeOnly(f)
	case slices.Equal(f.path, c.tagPath):
		return c.tags(f)
	case f.desired == nil:
		return c.dropped(f)
	case f.live == nil:
		return c.missing(f)
	}
	switch {
	case isPolicy(f.desired):
	case isObject(f.desired) && isObject(f.live):
		return c.nested(f, func(c *comparer) any { return c.object(f) })
	case isList(f.desired) && isList(f.live):
		return c.nested(f, func(c *comparer) any { return c.list(f) })
	}
	if equivalent(f.desired, f.live) || c.transformed(f) || c.respelled(f) || c.sameAsText(f) || c.inKnownForm(f) {
		return f.live
	}
	return c.replace(f)
}

// nested compares a list or an object, and takes the changes back if the schema
// says that AWS returns the whole in another form.
func (c *comparer) nested(f field, compare func(*comparer) any) any {
	before := len(c.changes)
	target := compare(c)
	if len(c.changes) > before && (f.applied == nil || identical(f.desired, f.applied)) && c.transformed(f) {
		c.changes = c.changes[:before]
		return f.live
	}
	return target
}

// sameAsText compares an object with the JSON text that AWS returns for it.
func (c *comparer) sameAsText(f field) bool {
	live, isText := f.live.(string)
	if !isText || !isObject(f.desired) || isPolicy(f.desired) {
		return false
	}
	if f.live = parseJSON(live); !isObject(f.live) {
		return false
	}
	return len(c.trial(f).changes) == 0
}

func (c *comparer) replace(f field) any {
	target := c.sendable(f)
	c.note(f, target)
	return target
}

func (c *comparer) object(f field) resource.Fields {
	live, _ := f.live.(resource.Fields)
	target := make(resource.Fields, len(live))
	maps.Copy(target, live)
	before := len(c.changes)
	for _, name := range keysOf(f.desired, f.applied, f.attempted) {
		child := f.child(name)
		if value := c.value(child); value != nil {
			target[name] = value
		} else if child.live != nil {
			delete(target, name)
		}
	}
	if len(f.path) > 0 && len(live) > 0 && isObject(f.desired) && switchesChoice(f, target, len(c.changes) > before) {
		c.changes = c.changes[:before]
		return c.replace(f).(resource.Fields)
	}
	return target
}

// switchesChoice reports whether the live object took another of a set of
// alternatives than the spec does. Its keys then cannot stay beside ours.
func switchesChoice(f field, target resource.Fields, changed bool) bool {
	if f.node == nil {
		return false
	}
	if changed && len(f.node.OneOf)+len(f.node.AnyOf) > 0 && f.node.Accepts(f.desired) && !f.node.Accepts(target) {
		return len(keysOf(target)) > len(keysOf(f.desired))
	}
	// Schemas often leave a choice unmarked: {Allow: {}} against {Block: {}}.
	wanted, found := keysOf(f.desired), keysOf(f.live)
	return len(wanted) == 1 && len(found) == 1 && wanted[0] != found[0] && f.node.Field(wanted[0]) != nil &&
		identical(member(f.desired, wanted[0]), resource.Fields{}) && isObject(member(f.live, found[0]))
}

// writeOnly compares with what was last applied, since AWS never returns the
// value, or returns a mask.
func (c *comparer) writeOnly(f field) any {
	createOnly, before := c.createOnly(f.path), len(c.changes)
	differs := func(earlier any) bool {
		return !identical(without(f.desired, f.path, c.ignore), without(earlier, f.path, c.ignore))
	}
	switch {
	case createOnly && f.desired == nil:
		// It was only ever an input to the creation.
	case c.adopting && (f.attempted == nil || createOnly):
		// Nothing tells that it differs, and a guess could reset a password.
	case !c.adopting && differs(f.applied), !createOnly && f.attempted != nil && differs(f.attempted):
		c.noteWriteOnly(f)
	}
	actedOnIfSent := c.Facts.SentOnChange.Has(f.properties()) && len(c.changes) == before
	if createOnly || actedOnIfSent {
		return f.live
	}
	return without(f.desired, f.path, c.CreateOnly)
}

func (c *comparer) noteWriteOnly(f field) {
	f.live = f.applied
	change := Change{Path: f.path, Action: f.action(), Wanted: f.desired, WriteOnly: true, Recreation: c.recreation(f, f.desired), Empties: f.empties()}
	c.changes = append(c.changes, change)
}

// missing handles a declared field that AWS did not return.
func (c *comparer) missing(f field) any {
	before := len(c.changes)
	switch {
	case f.required() && isBareChoice(f.desired) && !f.path.Holds(c.WriteOnly) && !c.createOnly(f.path):
		return c.replace(f)
	case isObject(f.desired) && !isZero(f.desired) && !isPolicy(f.desired):
		target := c.object(f)
		if len(c.changes) > before {
			return c.sendable(f)
		}
		if len(target) > 0 {
			return target
		}
	case isList(f.desired) && c.onlyWriteOnly(f):
		return c.writeOnly(f)
	case !c.omitted(f):
		return c.replace(f)
	}
	// The patched model must still pass validation.
	if f.required() && !c.createOnly(f.path) {
		return without(f.desired, f.path, c.CreateOnly)
	}
	return nil
}

// isBareChoice reports whether a value is like {Allow: {}}, which says something although it has no scalar.
func isBareChoice(value any) bool {
	names := keysOf(value)
	return len(names) == 1 && identical(member(value, names[0]), resource.Fields{})
}

// onlyWriteOnly reports whether a list holds nothing that AWS would return.
func (c *comparer) onlyWriteOnly(f field) bool {
	visible, _ := without(f.desired, f.path, c.WriteOnly).([]any)
	return f.path.Holds(c.WriteOnly) && len(visible) > 0 && !slices.ContainsFunc(visible, func(item any) bool { return !isZero(item) })
}

// omitted reports whether AWS may have the wanted value and just not return it.
func (c *comparer) omitted(f field) bool {
	sent := identical(f.desired, f.applied)
	var byDefault any
	if f.node != nil {
		byDefault = f.node.Default
	}
	switch {
	case f.path.Covered(c.Deprecated):
		return sent || c.adopting
	case c.createOnly(f.path) && sent:
		// It cannot have changed, and to think so would replace the resource.
		return true
	case c.readUnderAnotherName(f):
		return true
	case byDefault != nil && !isList(f.desired) && f.parent.live != nil:
		// A default applies only inside a block that exists.
		return equivalent(f.desired, byDefault)
	case !isZero(f.desired):
		return false
	case isList(f.desired), f.node.Values() != nil:
		return true
	}
	// AWS's default may not be false, 0 or "", so a new one is sent once.
	return sent || c.adopting || c.createOnly(f.path)
}

func (c *comparer) readUnderAnotherName(f field) bool {
	return slices.ContainsFunc(c.Facts.ReadsAs, func(fact facts.Renaming) bool {
		other, renamed := fact.Names[f.path[len(f.path)-1]]
		return renamed && equivalent(f.desired, member(f.parent.live, other))
	})
}

// respelled reports whether AWS returns an unchanged create-only string in
// another case, or as an ARN where a name was given, or the reverse.
func (c *comparer) respelled(f field) bool {
	wanted, _ := f.desired.(string)
	found, _ := f.live.(string)
	if wanted == "" || found == "" || !c.createOnly(f.path) || !identical(f.desired, f.applied) {
		return false
	}
	return strings.EqualFold(wanted, found) || isARNOf(found, wanted) || isARNOf(wanted, found)
}

// dropped handles a field that an earlier spec declared and this one does not.
func (c *comparer) dropped(f field) any {
	switch {
	case c.createOnly(f.path):
		// No update can unset it, and to stop naming a value is not to ask for a new resource.
		return f.live
	case f.live == nil:
		c.droppedUnseen(f)
		return nil
	case isObject(f.live) && c.dropsByKey(f):
		before := len(c.changes)
		if target := c.object(f); len(target) > 0 || len(c.changes) == before {
			return target
		}
		return nil
	case isList(f.live) && (f.node.AttributeList() || len(c.childrenIn(f)) > 0):
		return c.list(f)
	case f.applied == nil && !c.tookEffect(f):
		// The failed update never set it, so the value is somebody else's.
		return f.live
	case f.live == "", isList(f.live) && isZero(f.live), f.node != nil && f.node.Default != nil && equivalent(f.node.Default, f.live):
		// Already as it would be after a removal.
		return f.live
	case alters(f, nil, c.CreateOnly):
		return f.live
	}
	reset := c.resetValue(f)
	if equivalent(reset, f.live) {
		return f.live
	}
	c.note(f, reset)
	return reset
}

// resetValue is what must be written to unset a field, or nil if removing it does that.
func (c *comparer) resetValue(f field) any {
	fact, _ := c.Facts.Resets.Find(f.properties())
	value, _ := resource.Decode[any]([]byte(fact.To))
	return value
}

// droppedUnseen notes the write-only values inside a field that AWS did not return.
func (c *comparer) droppedUnseen(f field) {
	updatable := without(f.applied, f.path, c.CreateOnly)
	switch {
	case identical(updatable, without(updatable, f.path, c.WriteOnly)):
	case isObject(f.applied):
		c.object(f)
	default:
		f.applied = updatable
		c.noteWriteOnly(f)
	}
}

// dropsByKey reports whether a dropped object has keys that must stay. Any
// other goes whole, since a part of it may not be valid.
func (c *comparer) dropsByKey(f field) bool {
	return f.node.Values() != nil || f.path.Holds(c.ignore) || f.path.Holds([]schema.Path{c.tagPath}) ||
		alters(f, nil, c.CreateOnly) || alters(f, nil, c.ReadOnly)
}

func (c *comparer) tookEffect(f field) bool {
	f.desired = f.attempted
	f.applied = f.attempted
	f.attempted = nil
	return len(c.trial(f).changes) == 0
}
