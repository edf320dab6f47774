package engine

import (
	"context"
	"fmt"
	"slices"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// retireCause is the cause of deleting what a declared record has replaced.
const retireCause = "retire"

// replace starts the first half of a replacement. The second needs no memory of
// it: a record without an object creates one, and a Ready one deletes what it has retired.
func (s *step) replace(ctx context.Context, want *wanted, change driver.Change) (outcome, error) {
	r := s.record
	if err := s.mayReplace(change); err != nil {
		return outcome{}, err
	}
	var found driver.Found
	if change.Replace != driver.Rebuild {
		var err error
		if found, err = s.session.Find(ctx, driver.Query{Desired: want.Desired}); err != nil {
			return outcome{}, err
		}
	}
	switch {
	case found.Identifier == r.Object.Identifier:
		change.Replace = driver.DeleteFirst
	case found.Identifier != "" && s.retiredIndex(found.Identifier) < 0:
		return outcome{}, s.taken(ctx, found.Identifier)
	case found.Identifier != "":
		if err := s.authorize(ctx, change.Plan, want.cause(), ""); err != nil {
			return outcome{}, err
		}
		s.restore(found.Identifier)
		return again, nil
	}
	if change.Replace == driver.CreateFirst {
		creation, err := s.session.Create(ctx, want.Desired)
		if err != nil {
			return outcome{}, err
		}
		creation.Plan = change.Plan
		creation.Plan.Notes = append(creation.Plan.Notes, "the new one is created before the old one goes")
		return s.create(ctx, want, creation, found, resource.PurposeReplace)
	}
	if change.Replace == driver.DeleteFirst && r.Desired.Policy.Deletion == resource.DeletionAbandon {
		return outcome{}, resource.Block(resource.UpdateNotSupported, "replacing it means deleting %s first, which deletion-policy: abandon forbids", r.Object.Identifier)
	}
	if other, err := s.claimant(ctx, *r.Object); err != nil {
		return outcome{}, err
	} else if other != nil {
		return outcome{}, resource.Block(resource.DeletionHeld, "replacing it means deleting %s first, which %s names too", r.Object.Identifier, s.stranger(other.Key)).After(holdRecheck)
	}
	deletion, err := s.session.Delete(ctx, *r.Object)
	if err != nil {
		return outcome{}, err
	}
	if deletion == nil {
		r.Release()
		return again, nil
	}
	deletion.Plan = change.Plan
	deletion.Plan.Notes = append(deletion.Plan.Notes, "the old one is deleted before the new one is created")
	return s.start(ctx, resource.Operation{Verb: resource.VerbDelete, Purpose: resource.PurposeReplace, Cause: want.cause(), Object: *r.Object}, *deletion)
}

func (s *step) mayReplace(change driver.Change) error {
	r := s.record
	fields := fieldsOf(change.Plan, func(d resource.Difference) bool { return d.Recreation == "Always" })
	switch {
	case r.Object.Adopted && (r.Applied == nil || change.Replace == driver.Rebuild):
		return resource.Block(resource.UpdateNotSupported, "%s differs in %s, which cannot be updated, and adopting never replaces (%s); make the spec match",
			r.Object.Identifier, fields, resource.Summarize(change.Plan.Differences))
	case change.Replace != driver.Rebuild && r.Desired.Policy.Replace != resource.ReplaceAllow:
		return resource.Block(resource.UpdateNotSupported, "%s cannot be changed in place; change it back, or add the annotation %sreplace-policy: allow to replace the resource",
			fields, resource.AnnotationPrefix)
	}
	return nil
}

func (s *step) retiredIndex(identifier string) int {
	return slices.IndexFunc(s.record.Retired, func(object resource.Object) bool { return object.Identifier == identifier })
}

// restore brings a retired object back, when the spec names it again.
func (s *step) restore(identifier string) {
	r, i := s.record, s.retiredIndex(identifier)
	object := r.Retired[i]
	r.Retired = slices.Delete(r.Retired, i, i+1)
	s.succeed(object)
}

// succeed makes an object the record's own, and retires the one before it.
func (s *step) succeed(object resource.Object) {
	r := s.record
	if r.Object != nil {
		r.Retired = append(r.Retired, *r.Object)
	}
	r.Release()
	r.Object = &object
}

// retire deletes the oldest replaced object once nothing uses it. The record is
// Ready meanwhile, or its dependents could not move on; the note says what is left.
func (s *step) retire(ctx context.Context) (out outcome, note string, err error) {
	r := s.record
	if len(r.Retired) < r.Desired.Policy.KeepVersions || len(r.Retired) == 0 || s.preview != nil {
		return outcome{}, "", nil
	}
	surplus := r.Retired[:len(r.Retired)-max(r.Desired.Policy.KeepVersions, 1)+1]
	old := surplus[0]
	if r.Desired.Policy.Deletion == resource.DeletionAbandon {
		s.forgetRetired(old.Identifier, "Abandoned")
		return again, "", nil
	}
	user, err := s.findDependent(ctx, func(dependent *resource.Record) bool {
		uses := dependent.Applied != nil && slices.ContainsFunc(dependent.Applied.Inputs, func(in resource.Input) bool { return in.Target == r.Key })
		return dependent.Operation != nil || uses && (!inputsCurrent(dependent.Applied, r) || dependent.Written != nil && !dependent.Written.Repair)
	})
	if err != nil {
		return outcome{}, "", err
	}
	if user != nil {
		return outcome{recheck: wakeBackstop}, fmt.Sprintf("the replaced %s is kept until %s has moved on", old.Identifier, s.stranger(user.Key)), nil
	}
	if failure := r.Failure; failure.Blocks(retireCause, s.Now()) {
		return outcome{due: failure.RetryAt}, "what it replaced is not yet deleted: " + failure.Message, nil
	}
	old, change, err := s.nextToDelete(ctx, surplus)
	if _, blocked := resource.AsBlocked(err); blocked || err == nil && change.Last {
		return outcome{}, fmt.Sprintf("the replaced %s is kept, since it is still in use", old.Identifier), nil
	}
	if err != nil {
		return outcome{}, "", err
	}
	switch other, err := s.claimant(ctx, old); {
	case err != nil:
		return outcome{}, "", err
	case other != nil && other.Wants.Generation == other.Generation && (other.Desired.Policy.AdoptNamed || other.Desired.Policy.AdoptIdentifier != ""):
		s.forgetRetired(old.Identifier, "Abandoned")
		r.WakeOthers(other.Key)
		return again, "", nil
	case other != nil:
		return outcome{recheck: holdRecheck}, fmt.Sprintf("the replaced %s is kept, since %s names it; give that the annotation %sadopt to hand it over",
			old.Identifier, s.stranger(other.Key), resource.AnnotationPrefix), nil
	}
	// The replacement's approval covered this.
	out, err = s.begin(ctx, resource.Operation{Verb: resource.VerbDelete, Purpose: resource.PurposeRetire, Cause: retireCause, Object: old}, change)
	return out, "", err
}

// nextToDelete is the first object that can go now or, failing that, one that
// must go last or cannot go. A change with no request has nothing left to do.
func (s *step) nextToDelete(ctx context.Context, objects []resource.Object) (held resource.Object, last driver.Change, why error) {
	for _, object := range objects {
		if object.Lapsed {
			return object, driver.Change{Plan: resource.Plan{Action: resource.ActionDelete}}, nil
		}
		change, err := s.session.Delete(ctx, object)
		_, blocked := resource.AsBlocked(err)
		switch {
		case blocked:
			held, why = object, err
		case err != nil:
			return object, driver.Change{}, err
		case change == nil:
			return object, driver.Change{Plan: resource.Plan{Action: resource.ActionDelete}}, nil
		case !change.Last:
			return object, *change, nil
		case why == nil:
			held, last = object, *change
		}
	}
	return held, last, why
}

func (s *step) forgetRetired(identifier, how string) {
	r := s.record
	if i := s.retiredIndex(identifier); i >= 0 {
		r.Retired = slices.Delete(r.Retired, i, i+1)
		r.Remember("Retired"+how, identifier, s.Now())
	}
}

// wakeReplacedTargets tells the targets that keep an old object that this record has moved on.
func (s *step) wakeReplacedTargets() {
	for _, key := range s.used {
		if target := s.others[key]; target != nil && len(target.Retired) > 0 && len(target.Retired) >= target.Desired.Policy.KeepVersions {
			s.record.WakeOthers(key)
		}
	}
}

// findDependent is the first linked record that passes a test, or nil. A record
// that this one does not admit counts only for what it has already applied.
func (s *step) findDependent(ctx context.Context, test func(*resource.Record) bool) (*resource.Record, error) {
	r := s.record
	keys, err := s.Store.Dependents(ctx, r.Key)
	if err != nil {
		return nil, err
	}
	var found *resource.Record
	err = s.getAll(ctx, keys, func(dependent *resource.Record) bool {
		applied := dependent.Applied != nil && slices.Contains(dependent.Applied.Uses, r.Key)
		waiting := r.Admits(dependent.Key.Namespace) && dependent.Desired.Policy.RenamedFrom != r.Key
		if dependent.Exists() && (applied || waiting) && test(dependent) {
			found = dependent
		}
		return found == nil
	})
	return found, err
}
