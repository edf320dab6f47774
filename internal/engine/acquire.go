package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// claimRecheck is how soon to look again at a name that another create has claimed.
const claimRecheck = 15 * time.Second

// acquire gets an object for a record that has none: from the record that it
// was renamed from, by adoption, or by creating one.
func (s *step) acquire(ctx context.Context, want *wanted) (outcome, error) {
	r := s.record
	if inherited, err := s.inherit(ctx); inherited || err != nil {
		return again, err
	}
	adopt, named := s.adoption(want), r.Desired.Policy.AdoptNamed
	found, err := s.session.Find(ctx, driver.Query{Desired: want.Desired, Identifier: adopt, Thorough: adopt != "" || named})
	if err != nil {
		return outcome{}, err
	}
	switch {
	case found.Identifier != "" && s.retiredIndex(found.Identifier) >= 0:
		s.restore(found.Identifier)
		return again, nil
	case found.Identifier != "" && (adopt != "" || named):
		return s.adopt(ctx, want, found.Identifier, adopt)
	case r.Failure.OutcomeUnknown():
		return s.standing(r.Failure)
	case found.Identifier != "":
		return outcome{}, s.taken(ctx, found.Identifier)
	case adopt != "" && found.Absent:
		return outcome{}, resource.Block(resource.NotFound, "there is no %s %s to adopt in account %s, region %s; correct the identifier, or remove it to create one",
			r.TypeName, adopt, r.Target.AccountID, r.Target.Region).After(slowRecheck)
	case adopt != "":
		return outcome{}, r.Desired.InvalidField(adoptField, "%s cannot be read, so it cannot be adopted", r.TypeName)
	case named && !found.Absent && s.preview.knows(want):
		return outcome{}, r.Desired.InvalidField(adoptField, "this spec does not name one %s; give the identifier in place of \"true\"", r.TypeName)
	}
	change, err := s.session.Create(ctx, want.Desired)
	if err != nil {
		return outcome{}, err
	}
	return s.create(ctx, want, change, found, "")
}

const adoptField = "metadata.annotations." + resource.AnnotationPrefix + "adopt"

// adoption is the identifier to adopt, unless that has been done: an adopted
// object may since have been replaced, or deleted and made again.
func (s *step) adoption(want *wanted) string {
	r := s.record
	if identifier := cmp.Or(r.Desired.Policy.AdoptIdentifier, want.Adopt); identifier != r.AdoptedAs {
		return identifier
	}
	return ""
}

func (s *step) create(ctx context.Context, want *wanted, change driver.Change, found driver.Found, purpose resource.Purpose) (outcome, error) {
	r := s.record
	op := resource.Operation{
		Verb: resource.VerbCreate, Purpose: purpose, Cause: want.cause(), Applying: want.applied,
		Object: resource.Object{Names: want.Names}, Named: want.Identifier, Absent: found.Absent,
	}
	if op.Named == "" && found.Absent {
		// Else two creates of one name could each hold proof that it was absent.
		op.Named = "name:" + strings.Join(want.Names, "|")
	}
	if op.Named != "" {
		owner, claimed, err := s.owner(ctx, op.Named)
		if err != nil {
			return outcome{}, err
		}
		if claimed && want.Identifier == "" {
			return outcome{}, resource.Block(resource.Creating, "waiting for %s, which is creating a %s of the same name", s.stranger(owner), r.TypeName).After(claimRecheck)
		}
		if claimed {
			return outcome{}, s.ownedBy(owner, op.Named)
		}
	}
	return s.start(ctx, op, change)
}

// adopt takes an object, but keeps it only once its spec can be applied: a
// manifest that names the wrong one must be safe to remove.
func (s *step) adopt(ctx context.Context, want *wanted, identifier, as string) (outcome, error) {
	r := s.record
	owner, claimed, err := s.owner(ctx, identifier)
	if err != nil {
		return outcome{}, err
	}
	if claimed {
		return outcome{}, s.ownedBy(owner, identifier)
	}
	if r.Failure.OutcomeUnknown() {
		r.Failure = nil
	}
	adoptedAs := r.AdoptedAs
	r.Object, r.AdoptedAs = &resource.Object{Identifier: identifier, Names: want.Names, Adopted: true}, cmp.Or(as, adoptedAs)
	out, err := s.maintain(ctx, want)
	switch {
	case s.preview != nil && err == nil:
		s.preview.adopts(identifier)
	case r.Operation == nil && !r.Ready():
		r.Release()
		r.AdoptedAs = adoptedAs
	default:
		r.Remember("Adopted", identifier, s.Now())
	}
	return out, err
}

// refuseSecondAdoption stalls a record that owns one object and is told to adopt another.
func (s *step) refuseSecondAdoption(ctx context.Context, want *wanted) error {
	r, adopt := s.record, s.adoption(want)
	if adopt == "" {
		return nil
	}
	found, err := s.session.Find(ctx, driver.Query{Desired: want.Desired, Identifier: adopt, Thorough: true})
	if err != nil {
		return err
	}
	if adopt != r.Object.Identifier && found.Identifier != r.Object.Identifier {
		return resource.Block(resource.TargetChanged, "it manages %s and is now told to adopt %s; run `konverge forget %s` to leave the first in AWS and take the second",
			r.Object.Identifier, adopt, r.Key.Short())
	}
	r.AdoptedAs = adopt
	return nil
}

// owner is the other record that has claimed an identifier, if any has.
func (s *step) owner(ctx context.Context, identifier string) (resource.Key, bool, error) {
	r := s.record
	key, claimed, err := s.Store.Owner(ctx, resource.ClaimOn(r.Target, r.TypeName, identifier))
	return key, claimed && key != r.Key && !s.preview.inheritedFrom(key), err
}

// taken is the stall for an object that exists and is not this record's.
func (s *step) taken(ctx context.Context, identifier string) error {
	owner, claimed, err := s.owner(ctx, identifier)
	if err != nil {
		return err
	}
	if claimed {
		return s.ownedBy(owner, identifier)
	}
	return resource.Block(resource.AlreadyExists, "%s exists and konverge did not make it; to manage it, add the annotation %sadopt: %q, or else choose another name",
		identifier, resource.AnnotationPrefix, identifier).After(slowRecheck)
}

func (s *step) ownedBy(owner resource.Key, identifier string) *resource.Blocked {
	if who := s.stranger(owner); who != s.name(owner) {
		return resource.Block(resource.AlreadyExists, "%s is managed by %s; choose another name", identifier, who).After(slowRecheck)
	}
	return resource.Block(resource.AlreadyExists, "%s is managed by %s; if this is its new name, remove that one and add the annotation %srenamed-from: %s here, or else choose another name",
		identifier, s.name(owner), resource.AnnotationPrefix, s.name(owner)).After(slowRecheck)
}

// inherit moves the object of the record named by renamed-from to this one.
func (s *step) inherit(ctx context.Context) (bool, error) {
	r, from := s.record, s.record.Desired.Policy.RenamedFrom
	if from == (resource.Key{}) || from == r.Key || r.Pinned() || r.EverOwned {
		return false, nil
	}
	old, err := s.predecessor(ctx, from)
	if err != nil || !old.Pinned() {
		return false, err
	}
	if err := s.link(ctx, from); err != nil {
		return false, err
	}
	switch {
	case old.Declared():
		return false, resource.Block(resource.ReferenceNotReady, "waiting for %s, which it is renamed from, to be no longer declared", s.name(from)).After(wakeBackstop)
	case old.Operation != nil:
		return false, resource.Block(resource.ReferenceNotReady, "waiting for the operation on %s, which it is renamed from, to end", s.name(from)).After(claimRecheck)
	case old.TypeName != r.TypeName || s.DriverFor(from.Kind) != s.DriverFor(r.Key.Kind):
		return false, r.Desired.InvalidField("metadata.annotations."+resource.AnnotationPrefix+"renamed-from", "%s is another kind of resource", s.name(from))
	case !sameAccountAndRegion(old.Target, r.Target):
		return false, resource.Block(resource.TargetChanged, "%s is in account %s, region %s, and this manifest says account %s, region %s",
			s.name(from), old.Target.AccountID, old.Target.Region, r.Target.AccountID, r.Target.Region)
	}
	// Leaving a namespace must not be a way round its protection.
	namespace, err := s.Get(ctx, resource.NamespaceKey(from.Namespace))
	if err != nil {
		return false, err
	}
	if from.Namespace != r.Key.Namespace {
		r.Guard = r.Guard.With(namespace.Guard)
	}
	r.Object, r.Retired, r.AdoptedAs, r.Applied, r.Attempted = old.Object, old.Retired, old.AdoptedAs, old.Applied, old.Attempted
	r.Written, r.Memo, r.Status.Fields, r.Guard, r.Takeover = old.Written, old.Memo, old.Status.Fields, r.Guard.With(old.Guard), r.Takeover || old.Takeover
	r.SecretPaths, r.PausedBy = slices.Concat(r.SecretPaths, old.SecretPaths), cmp.Or(r.PausedBy, old.PausedBy)
	if old.Failure.OutcomeUnknown() {
		r.Failure = old.Failure
	}
	if r.Applied != nil {
		r.Applied.Generation, r.Applied.Uses = 0, nil
	}
	r.EverOwned = true
	r.Remember("Renamed", "took over from "+from.String(), s.Now())
	if s.preview != nil {
		s.preview.renames(from)
		return true, nil
	}
	old.Bury(resource.Renamed, "now "+r.Key.String(), s.Now())
	r.WakeOthers(from)
	s.saveErr = s.Store.Save(ctx, s.entry, old)
	return true, s.saveErr
}

func (s *step) predecessor(ctx context.Context, key resource.Key) (*store.Entry, error) {
	if s.preview != nil && s.preview.records[key] != nil {
		return &store.Entry{Record: *s.preview.records[key]}, nil
	}
	return s.Store.Get(ctx, key)
}
