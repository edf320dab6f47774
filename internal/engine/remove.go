package engine

import (
	"context"
	"fmt"
	"time"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

func deletionCause(r *resource.Record) string {
	return fmt.Sprintf("delete %d %d", r.Generation, r.Deletion.Since.UnixNano())
}

// remove takes a record that no file declares one move towards being gone.
func (s *step) remove(ctx context.Context) (outcome, error) {
	r := s.record
	if r.Deletion.Done && len(r.Retired) == 0 {
		return s.bury(ctx, resource.Deleted, "")
	}
	if err := s.linkNamespace(ctx); err != nil {
		return outcome{}, err
	}
	s.usedAll = true
	if err := s.countDeletion(ctx); err != nil {
		return outcome{}, err
	}
	if err := s.unlessPaused(ctx); err != nil {
		return outcome{}, err
	}
	abandon := r.Desired.Policy.Deletion == resource.DeletionAbandon
	if end := r.Deletion.Since.Add(s.Grace); s.Now().Before(end) {
		fate := "deleted"
		if abandon || !r.Pinned() {
			fate = "forgotten"
		}
		r.Outbox.WakeDependents = r.Outbox.WakeDependents || !r.Due.Equal(end) // One of them may be its new name.
		r.SetState(resource.Deleting, fmt.Sprintf("no file declares it; it will be %s at %s unless one does", fate, end.UTC().Format(time.RFC3339)), s.Now())
		return outcome{due: end}, nil
	}
	if failure := r.Failure; failure.Blocks(deletionCause(r), s.Now()) || failure.OutcomeUnknown() && !abandon {
		return s.standing(failure)
	}
	if err := s.holdForFiles(ctx); err != nil {
		return outcome{}, err
	}
	switch {
	case r.Key.Global():
		return s.release(ctx, resource.ActionDelete, resource.Deleted, "")
	case !r.Pinned():
		return s.bury(ctx, resource.Deleted, "it owned nothing in AWS")
	case abandon:
		return s.release(ctx, resource.ActionAbandon, resource.Abandoned, "it is left in AWS")
	}
	return s.delete(ctx)
}

// release lets go of a record with no call to AWS.
func (s *step) release(ctx context.Context, action resource.Action, reason resource.Reason, message string) (outcome, error) {
	if err := s.authorize(ctx, resource.Plan{Action: action}, deletionCause(s.record), ""); err != nil {
		return outcome{}, err
	}
	if err := s.holdForSuccessor(ctx, true); err != nil {
		return outcome{}, err
	}
	if err := s.holdForDependents(ctx); err != nil {
		return outcome{}, err
	}
	return s.bury(ctx, reason, message)
}

// delete deletes what the record has replaced, then its object.
func (s *step) delete(ctx context.Context) (outcome, error) {
	r := s.record
	if err := s.holdForSuccessor(ctx, false); err != nil {
		return outcome{}, err
	}
	if err := s.connectPinned(ctx); err != nil {
		return outcome{}, err
	}
	object, change, err := s.nextToDelete(ctx, r.Objects())
	if err != nil {
		return outcome{}, err
	}
	op := resource.Operation{Verb: resource.VerbDelete, Cause: deletionCause(r), Object: object}
	if s.retiredIndex(object.Identifier) >= 0 {
		op.Purpose = resource.PurposeRetire
	}
	s.deletionPlan(&change)
	// Approval comes before order, so that one list shows a whole chain.
	if err := s.authorize(ctx, change.Plan, op.Cause, ""); err != nil {
		return outcome{}, err
	}
	if err := s.holdForDependents(ctx); err != nil {
		return outcome{}, err
	}
	return s.begin(ctx, op, change)
}

func (s *step) deletionPlan(change *driver.Change) {
	r := s.record
	if change.Request.Action == "" && len(r.Retired) == 0 {
		return
	}
	for _, one := range r.Objects() {
		change.Plan.Notes = append(change.Plan.Notes, fmt.Sprintf("deletes %s %s in account %s, region %s", r.TypeName, one.Identifier, r.Target.AccountID, r.Target.Region))
	}
}

func (s *step) bury(ctx context.Context, reason resource.Reason, message string) (outcome, error) {
	r := s.record
	if r.Desired.TypeName != "" {
		// Those that wanted its name may have it now.
		err := s.eachPending(ctx, func(other *resource.Record) bool {
			if other.State.Reason == resource.AlreadyExists {
				r.WakeOthers(other.Key)
			}
			return true
		})
		if err != nil {
			return outcome{}, err
		}
	}
	r.Bury(reason, message, s.Now())
	return again, nil
}

// countDeletion applies the mass-deletion hold, which then lasts.
func (s *step) countDeletion(ctx context.Context) error {
	r := s.record
	if !r.AwaitsDeletion() || r.Deletion.Mass || r.Approval != nil && !r.Approval.Open() {
		return nil
	}
	recent, err := s.Store.RecentDeletions(ctx, s.Now(), s.MaxDeletions)
	r.Deletion.Mass = err == nil && recent > s.MaxDeletions
	return err
}
