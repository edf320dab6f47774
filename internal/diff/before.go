package diff

import (
	"maps"
	"slices"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// maxBefore bounds the digests that one update remembers.
const maxBefore = 200

// before is what the comparer's changes set out to alter: each value in what was found, at any
// depth, that is not also in what is wanted.
func (c *comparer) before() resource.Before {
	var before resource.Before
	old := map[string]bool{}
	for _, change := range c.changes {
		f := change.field
		if !slices.Contains(before.Properties, change.Path[0]) {
			before.Properties = append(before.Properties, change.Path[0])
		}
		if f == nil || f.live == nil {
			continue
		}
		found := map[string]bool{}
		c.eachValue(f.pattern(), f.live, func(digest string) { found[digest] = true })
		c.eachValue(f.pattern(), f.desired, func(digest string) { delete(found, digest) })
		maps.Copy(old, found)
		if f.desired == nil {
			removed := resource.FieldValue{Path: f.path}
			if !f.path.Holds(c.hidden) && !f.path.Covered(c.hidden) {
				removed.Digest = shortDigest(f.live)
			}
			before.Removed = append(before.Removed, removed)
		}
	}
	before.TooMany = len(old) > maxBefore
	if !before.TooMany {
		before.Values = slices.Sorted(maps.Keys(old))
	}
	return before
}

// stayed reports whether a value is one that the last write was meant to change.
func (c *comparer) stayed(pattern schema.Path, value any) bool {
	return len(c.meantToChange) > 0 && slices.Contains(c.meantToChange, c.valueDigest(pattern, value))
}

func (c *comparer) valueDigest(pattern schema.Path, value any) string {
	return shortDigest([]any{pattern.String(), c.visible(pattern, value)})
}

func (c *comparer) eachValue(pattern schema.Path, value any, visit func(digest string)) {
	visit(c.valueDigest(pattern, value))
	for _, name := range keysOf(value) {
		c.eachValue(pattern.Child(name), member(value, name), visit)
	}
	for _, item := range elements(value) {
		c.eachValue(pattern.Child(schema.Every), item, visit)
	}
}

// StillThere are those of some removed fields that AWS has kept as they were, and that the spec has not taken up again.
func StillThere(removed []resource.FieldValue, desired, live resource.Fields) []resource.FieldValue {
	return slices.DeleteFunc(slices.Clone(removed), func(field resource.FieldValue) bool {
		value, found := schema.Path(field.Path).Get(live)
		_, declared := schema.Path(field.Path).Get(desired)
		// Of a secret no digest is kept, so any value may be the old one.
		same := shortDigest(value) == field.Digest || field.Digest == "" && !isZero(value)
		return declared || !found || !same
	})
}
