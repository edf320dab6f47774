package decide

import (
	"cmp"
	"strings"
	"time"

	"konverge/internal/driver"
	"konverge/internal/engine/schedule"
	"konverge/internal/gate"
	"konverge/internal/resource"
)

const (
	adoptField       = "metadata.annotations." + resource.AnnotationPrefix + "adopt"
	renamedFromField = "metadata.annotations." + resource.AnnotationPrefix + "renamed-from"
)

// Acquisition is how a record that has no object gets one.
type Acquisition int

// The acquisitions.
const (
	Create Acquisition = iota
	// Adopt takes the object that was found.
	Adopt
	// Restore brings back the object that was found, which the record had replaced.
	Restore
	// Collide stalls, because the object that was found is not the record's to take.
	Collide
)

// AdoptIdentifier is the identifier to adopt, unless that has been done: an adopted
// object may since have been replaced, or deleted and made again.
func AdoptIdentifier(r *resource.Record, want *Wanted) string {
	identifier := cmp.Or(want.Policy.AdoptIdentifier, want.Adopt)
	if identifier == r.AdoptedAs {
		return ""
	}
	return identifier
}

// Query is what to look for before acquiring.
func Query(r *resource.Record, want *Wanted) driver.Query {
	identifier := AdoptIdentifier(r, want)
	return driver.Query{Desired: want.Desired, Identifier: identifier, Thorough: identifier != "" || want.Policy.AdoptNamed}
}

// Acquire takes the answer to the Query. An error is a *resource.Blocked.
func Acquire(r *resource.Record, want *Wanted, found driver.Found) (Acquisition, error) {
	identifier, byName := AdoptIdentifier(r, want), want.Policy.AdoptNamed
	exists := found.Identifier != ""
	switch {
	case exists && r.HasRetired(found.Identifier):
		return Restore, nil
	case exists && (identifier != "" || byName):
		return Adopt, nil
	case r.Failure.OutcomeUnknown():
		return 0, r.Failure.AsState()
	case exists:
		return Collide, nil
	case identifier != "" && found.Absent:
		return 0, resource.Block(resource.NotFound, "there is no %s %s to adopt in account %s, region %s; correct the identifier, or remove it to create one",
			r.TypeName, identifier, r.Target.AccountID, r.Target.Region).After(schedule.SlowRecheck)
	case identifier != "":
		return 0, r.Desired.InvalidField(adoptField, "%s cannot be read, so it cannot be adopted", r.TypeName)
	case byName && !found.Absent && !hasUnknowns(want.Model):
		return 0, r.Desired.InvalidField(adoptField, "this spec does not name one %s; give the identifier in place of \"true\"", r.TypeName)
	}
	return Create, nil
}

// hasUnknowns reports whether a model lacks values that AWS has yet to give, as it may in a plan.
func hasUnknowns(model resource.Fields) bool {
	return resource.AnyString(model, func(text string) bool { return strings.Contains(text, resource.Unknown) })
}

// ClaimedName is what a create claims while it runs, or "". A name stands in for an identifier
// that is not known, or else two creates of one name could each hold proof that it was absent.
func ClaimedName(want *Wanted, found driver.Found) string {
	if want.Identifier == "" && found.Absent {
		return "name:" + strings.Join(want.Names, "|")
	}
	return want.Identifier
}

// OwnedBy is the stall of a record that wants an object which another has claimed.
func OwnedBy(r *resource.Record, owner resource.Key, identifier string) *resource.Blocked {
	blocked := resource.Block(resource.AlreadyExists, "%s is managed by %s; choose another name", identifier, r.Mention(owner))
	if r.MayKnowOf(owner) {
		blocked = resource.Block(resource.AlreadyExists,
			"%s is managed by %s; if this is its new name, remove that one and add the annotation %srenamed-from: %s here, or else choose another name",
			identifier, r.NameOf(owner), resource.AnnotationPrefix, r.NameOf(owner))
	}
	return blocked.By(r.BlockedBy(resource.CodeOwnedElsewhere, owner)).After(schedule.SlowRecheck)
}

// Unowned is the stall of a record that wants an object which exists and which no record has.
func Unowned(identifier string) *resource.Blocked {
	return resource.Block(resource.AlreadyExists, "%s exists and konverge did not make it; to manage it, add the annotation %sadopt: %q, or else choose another name",
		identifier, resource.AnnotationPrefix, identifier).After(schedule.SlowRecheck)
}

// Mistyped is the stall of a record whose renamed-from names nothing, and resembles another resource.
func Mistyped(r *resource.Record, lineage gate.Lineage) error {
	err := r.Desired.InvalidField(renamedFromField, "there is no %s; did you mean %s? If not, remove the annotation",
		r.NameOf(lineage.Missing), r.NameOf(lineage.Meant))
	blocked, _ := resource.AsBlocked(err)
	return blocked.By(r.BlockedBy(resource.CodeRenameUnresolved, lineage.Meant)).After(time.Minute)
}

// CanInherit is why a record cannot take over from the one that it is renamed from, or nil.
// sameDriver is set if one driver serves both kinds.
func CanInherit(r, old *resource.Record, sameDriver bool) error {
	name := r.NameOf(old.Key)
	pending := r.BlockedBy(resource.CodeRenamePending, old.Key)
	unresolved := r.BlockedBy(resource.CodeRenameUnresolved, old.Key)
	switch {
	case old.Declared():
		return resource.Block(resource.ReferenceNotReady, "waiting for %s, which it is renamed from, to be no longer declared", name).By(pending).After(schedule.WakeBackstop)
	case old.Operation != nil:
		return resource.Block(resource.ReferenceNotReady, "waiting for the operation on %s, which it is renamed from, to end", name).By(pending).After(schedule.ShortRecheck)
	case old.TypeName != r.TypeName || !sameDriver:
		blocked, _ := resource.AsBlocked(r.Desired.InvalidField(renamedFromField, "%s is another kind of resource", name))
		return blocked.By(unresolved)
	case !old.Target.SamePlace(r.Target):
		return resource.Block(resource.TargetChanged, "%s is in account %s, region %s, and this manifest says account %s, region %s",
			name, old.Target.AccountID, old.Target.Region, r.Target.AccountID, r.Target.Region).By(unresolved)
	}
	return nil
}
