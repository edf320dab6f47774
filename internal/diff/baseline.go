package diff

import (
	"slices"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// This file applies a baseline to a comparison. learn.go makes one.

// pattern is the field's path with "*" for each index, which is how a baseline names it.
func (f field) pattern() schema.Path {
	switch {
	case f.parent == nil:
		return f.path
	case f.isElement():
		return f.parent.pattern().Child(schema.Every)
	}
	return f.parent.pattern().Child(f.path[len(f.path)-1])
}

// properties is the field's path without indexes, which is how a fact names it.
func (f field) properties() []string {
	return slices.DeleteFunc(slices.Clone(f.pattern()), func(segment string) bool { return segment == schema.Every })
}

func (f field) isElement() bool {
	parent := f.parent
	return parent != nil && slices.ContainsFunc([]any{parent.desired, parent.applied, parent.attempted, parent.live}, isList)
}

// edited reports whether the spec has changed here since it was applied. An edit is sent, whatever form AWS would give it.
func (c *comparer) edited(f field) bool { return !c.adopting && !identical(f.desired, f.applied) }

// shortDigest is long enough to tell apart the values of one object.
func shortDigest(value any) string { return resource.Digest(value)[:16] }

// visible leaves out of a value the secrets in it, of which not even a digest is kept.
func (c *comparer) visible(at schema.Path, value any) any {
	if at.Covered(c.hidden) {
		return nil
	}
	return without(value, at, c.hidden)
}

func reorderedForm(f field) resource.Form {
	return resource.Form{Kind: resource.Reordered, Path: f.pattern().String()}
}

func (c *comparer) rewrittenForm(f field) resource.Form {
	return resource.Form{
		Kind: resource.Rewritten, Path: f.pattern().String(),
		Wanted: shortDigest(c.visible(f.path, f.desired)), Found: shortDigest(c.visible(f.path, f.live)),
	}
}

func (c *comparer) extendedForm(list field, item any) resource.Form {
	return resource.Form{Kind: resource.Extended, Path: list.pattern().String(), Found: shortDigest(c.visible(list.path.Child(schema.Every), item))}
}

// noteForm records that a field differs only in form, and which forms of the baseline explain that.
func (c *comparer) noteForm(f field, used ...resource.Form) {
	c.rewritten = append(c.rewritten, rewriting{Change{Path: f.path, Action: Modify, Wanted: without(f.desired, f.path, c.WriteOnly), Found: f.live}, used})
}

// rewriting is a field that differs only in form.
type rewriting struct {
	Change
	forms []resource.Form
}

// inKnownForm reports whether a value reads as the baseline says that it does, or as AWS was asked to move it.
func (c *comparer) inKnownForm(f field) bool {
	if c.movedBySetting(f) {
		c.noteForm(f)
		return true
	}
	if len(c.baseline) == 0 || f.path.Covered(c.hidden) || c.edited(f) {
		return false
	}
	form := c.rewrittenForm(f)
	if !slices.Contains(c.baseline, form) {
		return false
	}
	c.noteForm(f, form)
	return true
}

// reordersItself reports whether AWS is known to give a list back in an order of its own.
func (c *comparer) reordersItself(f field) bool {
	return slices.Contains(c.baseline, reorderedForm(f)) || c.Facts.Unordered.Has(f.properties())
}

// addedByAWS splits the items that the spec does not have into those that the baseline has, once each, and the others.
func (c *comparer) addedByAWS(list field, items []any) (used []resource.Form, others []any) {
	if len(c.baseline) == 0 {
		return nil, items
	}
	for _, item := range items {
		form := c.extendedForm(list, item)
		if slices.Contains(c.baseline, form) && !slices.Contains(used, form) {
			used = append(used, form)
		} else {
			others = append(others, item)
		}
	}
	return used, others
}
