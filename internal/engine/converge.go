package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// maxTries is how many writes of one model may leave a difference before konverge stops.
const maxTries = 3

// converge takes a declared resource with nothing in flight one move towards its spec.
func (s *step) converge(ctx context.Context) (outcome, error) {
	r := s.record
	if err := s.unlessPaused(ctx); err != nil {
		return outcome{}, err
	}
	want, err := s.prepare(ctx)
	if err != nil {
		return outcome{}, err
	}
	if r.Object == nil {
		return s.acquire(ctx, want)
	}
	if err := s.refuseSecondAdoption(ctx, want); err != nil {
		return outcome{}, err
	}
	unread := !s.check && !s.look || r.Desired.Policy.Drift == resource.DriftIgnore
	if s.unchanged(want) && r.Ready() && r.Written == nil && unread {
		return s.finish(ctx, want)
	}
	return s.maintain(ctx, want)
}

// unchanged reports whether what is wanted is what was last applied, so that
// any difference is drift.
func (s *step) unchanged(want *wanted) bool {
	r := s.record
	return r.Applied != nil && r.Applied.Digest == want.Digest && r.Attempted == nil
}

// maintain compares the record's object with what is wanted, and acts on the difference.
func (s *step) maintain(ctx context.Context, want *wanted) (outcome, error) {
	r := s.record
	if !s.unchanged(want) && r.Ready() {
		r.SetState(resource.Updating, "a referenced value or a default tag has changed", s.Now())
	}
	seen, err := s.observe(ctx, want)
	if err != nil {
		return outcome{}, err
	}
	switch failure := r.Failure; {
	case seen.Missing:
		return s.lost(want)
	case r.Object.Lapsed:
		r.Release()
		r.AdoptedAs, r.Drift = "", nil
		return again, nil
	case seen.Change == nil && failure.Blocks(want.cause(), s.Now()) && (failure.Verb == resource.VerbCreate || seen.Unready != nil):
		// A create that failed may have left out what no read shows.
		return s.standing(failure)
	case seen.Change == nil && seen.Unready != nil:
		return outcome{}, seen.Unready
	case seen.Change == nil:
		if !seen.DriftUnknown {
			r.SetDrift(nil, s.Now())
		}
		if out, err := s.offer(ctx, want, seen.Offer); err != nil || r.Operation != nil || out.again {
			return out, err
		}
		return s.confirm(ctx, want, seen.DriftUnknown)
	case !s.unchanged(want) || len(seen.Change.Plan.Differences) == 0: // With no difference, it is a remedy.
		return s.change(ctx, want, *seen.Change, "")
	}
	return s.drifted(ctx, want, *seen.Change)
}

func (s *step) observe(ctx context.Context, want *wanted) (driver.Observation, error) {
	r := s.record
	seen, err := s.session.Observe(ctx, want.Desired, *r.Object, s.check && r.Desired.Policy.Drift != resource.DriftIgnore)
	if err != nil {
		return seen, err
	}
	s.look, s.check, s.lookAgain = false, false, max(s.lookAgain, seen.LookAgain)
	if seen.IfLeft != nil && r.Desired.Policy.Drift != resource.DriftCorrect {
		seen.Change, seen.Unready = nil, seen.IfLeft
	}
	s.report(seen.Status, seen.Memo)
	return seen, nil
}

// confirm ends a turn whose read showed the spec applied.
func (s *step) confirm(ctx context.Context, want *wanted, keepRepair bool) (outcome, error) {
	r := s.record
	s.synced, r.Attempted, r.Remedy = true, nil, resource.Remedy{}
	if r.Failure != nil && r.Failure.Verb != resource.VerbDelete {
		r.Failure = nil
	}
	if r.Failure == nil {
		r.Status.Attempt = 0
	}
	// A repair is remembered until a read can say whether it worked.
	if r.Written != nil && (!r.Written.Repair || !keepRepair) {
		r.Written = nil
	}
	r.Object.Names = want.Names
	return s.finish(ctx, want)
}

// finish makes Ready a record whose object is as wanted.
func (s *step) finish(ctx context.Context, want *wanted) (outcome, error) {
	r := s.record
	if r.Applied == nil || resource.Digest(r.Applied.Inputs) != resource.Digest(want.applied.Inputs) || !r.Ready() {
		s.wakeReplacedTargets()
	}
	r.Applied, r.EverOwned = &want.applied, true
	if r.Desired.Policy.Drift == resource.DriftIgnore {
		r.Drift = nil
	}
	if err := s.authorizeSettings(ctx, want.cause()); err != nil {
		return outcome{}, err
	}
	out, note, err := s.retire(ctx)
	if err != nil || out.again {
		return out, err
	}
	reason := r.State.Reason
	if !r.Ready() {
		reason, r.Wrote = doneReasons[r.Wrote], ""
	}
	if warning, ok := r.Status.Fields["warning"].(string); ok && note == "" {
		note = "warning: " + warning
	}
	if r.Approval.Open() && r.Approval.Optional {
		note = fmt.Sprintf("`konverge approve %s` shows its changes and executes them", r.Key.Short())
	} else {
		r.Approval = nil
	}
	r.SetState(reason, note, s.Now())
	return out, nil
}

var doneReasons = map[resource.Verb]resource.Reason{
	"": resource.Synced, resource.VerbCreate: resource.Created, resource.VerbUpdate: resource.Updated,
}

// drifted handles a difference that no change of spec explains.
func (s *step) drifted(ctx context.Context, want *wanted, change driver.Change) (outcome, error) {
	r, differences := s.record, change.Plan.Differences
	if r.Written != nil && change.BestEffort && !r.Written.Repair {
		r.Written = nil // The write did not set out to fix this.
	}
	written, policy := r.Written, r.Desired.Policy.Drift
	// One write that seems to have done nothing may only have been undone before it was read.
	futile := written != nil && written.Fixes == resource.Digest(differences) && (written.Tries > 1 || change.BestEffort)
	stuck := written != nil && (futile || written.Tries >= maxTries || change.Replace != driver.InPlace)
	switch {
	case stuck && !change.BestEffort:
		r.SetDrift(differences, s.Now())
		return outcome{}, resource.Block(resource.NotConverging,
			"AWS accepted the change but still differs (%s); write the value as AWS gives it back, or list the field in %signore-fields",
			resource.Summarize(differences), resource.AnnotationPrefix)
	case written != nil && !written.Repair:
		// Our own write fell short, which is no drift.
		return s.change(ctx, want, change, "")
	case policy == resource.DriftIgnore:
		return s.confirm(ctx, want, false)
	}
	r.SetDrift(differences, s.Now())
	switch {
	case stuck || policy == resource.DriftReport:
		return s.confirm(ctx, want, stuck)
	case change.Replace != driver.InPlace:
		return outcome{}, resource.Block(resource.UpdateNotSupported,
			"it has drifted where it cannot be updated (%s), and drift is never a reason to replace; change the spec to match", resource.Summarize(differences))
	}
	return s.change(ctx, want, change, resource.PurposeRepair)
}

// lost handles an object that is no longer in AWS.
func (s *step) lost(want *wanted) (outcome, error) {
	r := s.record
	identifier := r.Object.Identifier
	if r.Written != nil && r.Written.Verb == resource.VerbCreate {
		// Making it again and again could leave a trail of objects that reads do not show.
		if r.Status.Attempt >= maxTries-1 {
			return outcome{}, resource.Block(resource.NotFound, "AWS reported %s created but cannot read it; run `konverge retry %s` to create it again", identifier, r.Key.Short())
		}
		r.Status.Attempt++
	} else if s.unchanged(want) {
		r.SetDrift([]resource.Difference{{Path: "identifier", Change: "Add", Wanted: identifier}}, s.Now())
		if r.Desired.Policy.Drift != resource.DriftCorrect {
			r.Object.Lapsed = identifier == want.Identifier || slices.ContainsFunc(want.Names, func(name string) bool { return strings.HasSuffix(identifier, name) })
			return outcome{}, resource.Block(resource.NotFound, "%s was deleted outside konverge; set %sdrift-policy: correct to have it made again, or remove the manifest",
				identifier, resource.AnnotationPrefix)
		}
	}
	if r.Release(); r.Failure != nil && r.Failure.Verb == resource.VerbUpdate {
		r.Failure = nil // That it was gone may be why the update failed, and is no reason not to create.
	}
	r.SetState(resource.Creating, fmt.Sprintf("%s no longer exists", identifier), s.Now())
	return again, nil
}

// change starts the operation that a Change calls for.
func (s *step) change(ctx context.Context, want *wanted, change driver.Change, purpose resource.Purpose) (outcome, error) {
	if change.Replace != driver.InPlace {
		return s.replace(ctx, want, change)
	}
	op := resource.Operation{
		Verb: resource.VerbUpdate, Purpose: purpose, Cause: want.cause(), Object: *s.record.Object,
		Applying: want.applied, Fixes: resource.Digest(change.Plan.Differences),
	}
	if change.Plan.Action == resource.ActionCreate {
		op.Verb = resource.VerbCreate // The object is an empty shell.
	}
	return s.start(ctx, op, change)
}

// fieldsOf names the differences that pass a test.
func fieldsOf(plan resource.Plan, test func(resource.Difference) bool) string {
	var paths []string
	for _, d := range plan.Differences {
		if test(d) && !slices.Contains(paths, d.Path) {
			paths = append(paths, d.Path)
		}
	}
	return resource.Truncate(strings.Join(paths, ", "), 300)
}
