package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// unlessPaused blocks a record that may not write to AWS.
func (s *step) unlessPaused(ctx context.Context) error {
	r := s.record
	if s.preview != nil || r.Key.Global() && r.Deletion == nil {
		return nil
	}
	namespace, err := s.namespace(ctx)
	if err != nil {
		return err
	}
	all, err := shared(s, &s.pauses, r.Key.Namespace, func() (string, error) { return s.Store.PausedBy(ctx, r.Key.Namespace) })
	switch {
	case err != nil:
		return err
	case r.Desired.Policy.Paused:
		return resource.Block(resource.Paused, "its manifest has %spaused: true; declare it without that to go on", resource.AnnotationPrefix)
	case r.PausedBy != "":
		return resource.Block(resource.Paused, "paused by %s; run `konverge resume %s` to go on", r.PausedBy, r.Key.Short())
	case all != "":
		return resource.Block(resource.Paused, "its namespace was paused by %s; run `konverge resume --all -n %s` to go on", all, r.Key.Namespace).After(wakeBackstop)
	case namespace.Desired.Policy.Paused || namespace.PausedBy != "":
		if err := s.link(ctx, namespace.Key); err != nil {
			return err
		}
		return resource.Block(resource.Paused, "%s is paused", namespace.Key)
	}
	return nil
}

// authorize lets a plan go ahead if no policy wants it approved, or if exactly
// it has been. basis is what else the plan was made from, such as a change set.
func (s *step) authorize(ctx context.Context, plan resource.Plan, cause, basis string) error {
	r := s.record
	reason, why, err := s.objection(ctx, plan)
	if err != nil {
		return err
	}
	if why == "" {
		if r.Approval.Open() {
			r.Approval = nil
		}
		return nil
	}
	if s.preview != nil {
		s.preview.needsApproval(why)
		return nil
	}
	digest := resource.Digest([]string{r.Key.String(), cause, basis, resource.Digest(plan)})
	if r.Deletion != nil {
		// One approval covers the object and all that it has replaced.
		digest = resource.Digest([]string{r.Key.String(), cause})
	}
	if s.approved(digest, plan, cause) {
		if r.Deletion == nil {
			r.Guard, r.Takeover = r.Desired.Policy.Guard(), false
		}
		return nil
	}
	blocked := resource.Block(reason, "%s; review it and run `konverge approve %s`", why, r.Key.Short())
	if r.Approval == nil || r.Approval.Digest != digest {
		plan.Notes = slices.Concat(plan.Notes, s.settingChanges())
		r.Approval = &resource.Approval{Digest: digest, Plan: plan, Cause: cause, Since: s.Now()}
		r.SetState(blocked.Reason, blocked.Message, s.Now())
		r.Announce(resource.Event{Type: resource.EventApproval, Approval: r.Approval}, s.Now())
	}
	return blocked
}

func (s *step) approved(digest string, plan resource.Plan, cause string) bool {
	approval := s.record.Approval
	if approval == nil || approval.Open() {
		return false
	}
	secondHalf := approval.Plan.Action == resource.ActionReplace && plan.Action == resource.ActionCreate && len(plan.Parts) == 0 && approval.Cause == cause
	return approval.Digest == digest || secondHalf
}

// authorizeSettings asks for approval of a new declaration that changes nothing in AWS.
func (s *step) authorizeSettings(ctx context.Context, cause string) error {
	if len(s.settingChanges()) == 0 {
		return nil
	}
	return s.authorize(ctx, resource.Plan{Action: resource.ActionNone}, cause, "")
}

// settingChanges are the changes to konverge's own handling of the record that need approval.
func (s *step) settingChanges() []string {
	r := s.record
	var changes []string
	if r.Deletion == nil {
		changes = r.Guard.Loosening(r.Desired.Policy.Guard())
	}
	if r.Takeover {
		changes = append(changes, fmt.Sprintf("the declaration in %s, which had differed from the one in force, takes over", r.Desired.File))
	}
	return changes
}

// objection is why a plan needs approval, or "".
func (s *step) objection(ctx context.Context, plan resource.Plan) (resource.Reason, string, error) {
	r := s.record
	namespace, err := s.namespace(ctx)
	if err != nil {
		return "", "", err
	}
	guard := r.Guard.With(namespace.Guard)
	mass := r.Deletion != nil && r.Deletion.Mass
	if plan.Removals > 0 && (r.Deletion == nil || !r.Deletion.Started) {
		recent, err := s.Store.RecentDeletions(ctx, s.Now(), s.MaxDeletions)
		if err != nil {
			return "", "", err
		}
		// Once held, it stays held: an hour's wait is no approval.
		mass = mass || recent+plan.Removals > s.MaxDeletions || r.Deletion == nil && r.Approval != nil && r.State.Reason == resource.DeletionHeld
		if r.Deletion != nil {
			r.Deletion.Mass = mass
		}
	}
	deletes := r.Deletion != nil || plan.Action == resource.ActionReplace || plan.Removals > 0
	switch {
	case mass:
		return resource.DeletionHeld, fmt.Sprintf("more than %d deletions were waiting or started within an hour", s.MaxDeletions), nil
	case guard.Protect && deletes && r.Deletion != nil:
		return resource.DeletionHeld, "it is protected (deletion-policy: protect)", nil
	case guard.Protect && deletes:
		return resource.AwaitingApproval, "the change deletes something, and it is protected (deletion-policy: protect)", nil
	case r.Deletion != nil && r.Key.Global() && guard.Approval != "":
		return resource.DeletionHeld, "removing it lifts approval: " + string(guard.Approval), nil
	case plan.Action != resource.ActionNone && (guard.Approval == resource.ApprovalAlways || guard.Approval == resource.ApprovalDestructive && plan.Destructive):
		return resource.AwaitingApproval, fmt.Sprintf("this %s is held by approval: %s", cmp.Or(string(plan.Action), "change"), guard.Approval), nil
	case r.Takeover || plan.Action == resource.ActionNone:
		return resource.AwaitingApproval, strings.Join(s.settingChanges(), ", and "), nil
	}
	return "", "", nil
}

// offer shows an optional operation, and begins it once exactly it is approved.
func (s *step) offer(ctx context.Context, want *wanted, change *driver.Change) (outcome, error) {
	r := s.record
	if change == nil || s.preview != nil || len(s.settingChanges()) > 0 {
		if r.Approval != nil && r.Approval.Optional {
			r.Approval = nil
		}
		return outcome{}, nil
	}
	digest := resource.Digest([]string{r.Key.String(), want.cause(), r.Object.Identifier, resource.Digest(change.Plan)})
	switch {
	case r.Approval == nil || r.Approval.Digest != digest:
		r.Approval = &resource.Approval{Digest: digest, Plan: change.Plan, Since: s.Now(), Optional: true}
		r.Announce(resource.Event{Type: resource.EventApproval, Approval: r.Approval}, s.Now())
	case !r.Approval.Open():
		r.Approval = nil
		return s.begin(ctx, resource.Operation{Verb: resource.VerbUpdate, Cause: want.cause(), Object: *r.Object, Applying: want.applied}, *change)
	}
	return outcome{}, nil
}
