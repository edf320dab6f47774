package decide

import (
	"konverge/internal/driver"
	"konverge/internal/resource"
)

// Replacement is the first half of a replacement. The second needs no memory of it: a record
// without an object creates one, and a Ready one deletes what it has retired.
type Replacement int

// The replacements.
const (
	CreateFirst Replacement = iota
	DeleteFirst
	// Rebuild deletes what a failed create left.
	Rebuild
	// SwapBack returns to the object that was found, which the record had replaced.
	SwapBack
	// NameTaken stalls, because the object that was found is not the record's.
	NameTaken
)

// MayReplace is why a change that cannot be made in place may not replace the object either, or nil.
func MayReplace(r *resource.Record, want *Wanted, change driver.Change) error {
	fields := Fields(change.Plan, func(d resource.Difference) bool { return d.Recreation == "Always" })
	rebuild := change.Replace == driver.Rebuild
	switch {
	case r.Object.Adopted && (r.Applied == nil || rebuild):
		return resource.Block(resource.UpdateNotSupported, "%s differs in %s, which cannot be updated, and adopting never replaces (%s); make the spec match",
			r.Object.Identifier, fields, resource.Summarize(change.Plan.Differences))
	case !rebuild && want.Policy.Replace != resource.ReplaceAllow && want.Policy.Replace != resource.ReplaceDeleteFirst:
		return resource.Block(resource.UpdateNotSupported, "%s cannot be changed in place; change it back, or add the annotation %sreplace-policy: allow to replace the resource",
			fields, resource.AnnotationPrefix)
	}
	return nil
}

// Replace takes what was found under the name that the new spec gives. An error is a *resource.Blocked.
func Replace(r *resource.Record, want *Wanted, change driver.Change, found driver.Found) (Replacement, error) {
	sameName := r.Has(found.Identifier)
	switch {
	case change.Replace == driver.Rebuild:
		return Rebuild, nil
	case r.HasRetired(found.Identifier):
		return SwapBack, nil
	case found.Identifier != "" && !sameName:
		return NameTaken, nil
	case change.Replace == driver.CreateFirst && !sameName && want.Policy.Replace != resource.ReplaceDeleteFirst:
		return CreateFirst, nil
	case want.Policy.Deletion == resource.DeletionAbandon:
		return 0, resource.Block(resource.UpdateNotSupported, "replacing it means deleting %s first, which deletion-policy: abandon forbids", r.Object.Identifier)
	}
	return DeleteFirst, nil
}

// Surplus are the replaced objects beyond those that keep-versions keeps, oldest first. The present object counts as one.
func Surplus(r *resource.Record) []resource.Object {
	kept := max(r.Desired.Policy.KeepVersions, 1) - 1
	return r.Retired[:max(len(r.Retired)-kept, 0)]
}

// KeepsIdentifier reports whether a replacement will be known by all that the old object is, so that
// what points at the old one then points at it. A name can come back, and an id that AWS made cannot.
func KeepsIdentifier(r *resource.Record, want *Wanted, found driver.Found) bool {
	return r.Has(want.Identifier) || r.Has(found.Identifier) && endsInName(found.Identifier, want.Names)
}
