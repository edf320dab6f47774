package engine

import (
	"context"
	"strings"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// start begins an operation, unless its last failure still stands or it needs approval.
func (s *step) start(ctx context.Context, op resource.Operation, change driver.Change) (outcome, error) {
	r := s.record
	// An update that AWS refused to make in place is no reason not to replace.
	if failure := r.Failure; failure.Blocks(op.Cause, s.Now()) && (failure.Verb != resource.VerbUpdate || op.Purpose != resource.PurposeReplace) {
		return s.standing(failure)
	}
	if s.preview != nil {
		return outcome{}, s.previewChange(ctx, op, change)
	}
	if !change.Provisional {
		if err := s.authorize(ctx, change.Plan, op.Cause, ""); err != nil {
			return outcome{}, err
		}
	}
	return s.begin(ctx, op, change)
}

// standing shows a failure until it is time to try again.
func (s *step) standing(failure *resource.Failure) (outcome, error) {
	s.record.SetBlocked(failure.Reason, failure.Message, failure.Blocker, s.Now())
	return outcome{due: failure.RetryAt}, nil
}

// begin saves the intent. Only then is the call made.
func (s *step) begin(ctx context.Context, op resource.Operation, change driver.Change) (outcome, error) {
	r := s.record
	if change.Request.Action == "" {
		r.Operation = &op
		return s.succeeded(true), nil
	}
	op.StartedAt, op.Proposing = s.Now(), change.Provisional
	r.Operation, r.Remedy = &op, resource.Remedy{}
	r.Status.Operation, r.Status.OperationStatus, r.Status.RequestToken = op.Verb, "PENDING", ""
	if r.Deletion != nil && !r.Deletion.Started {
		r.Deletion.Started = true
		r.Removed.Add(1, s.Now())
	}
	s.showOperation(ctx, describe(op, change.Plan))
	if change.Provisional {
		change.Plan = resource.Plan{}
	}
	return s.call(ctx, change.Request, change.Plan)
}

func describe(op resource.Operation, plan resource.Plan) string {
	fields := fieldsOf(plan, func(resource.Difference) bool { return true })
	switch {
	case op.Purpose == resource.PurposeReplace:
		return strings.TrimSuffix("replacing it, for "+fields, ", for ")
	case op.Verb == resource.VerbDelete:
		return "deleting " + op.Object.Identifier
	case op.Purpose == resource.PurposeRepair:
		return strings.TrimSuffix("correcting drift in "+fields, " in ")
	case op.Verb == resource.VerbUpdate && fields != "":
		return "changing " + fields
	}
	return ""
}

// showOperation sets the state of a record with an operation under way.
func (s *step) showOperation(ctx context.Context, message string) {
	r, op := s.record, s.record.Operation
	reason := resource.Updating
	switch {
	case op.Purpose == resource.PurposeRetire && r.Ready():
		return
	case r.Deletion != nil || op.Verb == resource.VerbDelete && op.Purpose == "":
		reason = resource.Deleting
	case op.Verb == resource.VerbCreate && op.Purpose == "":
		reason = resource.Creating
	}
	if message != "" || r.State.Reason != reason || op.Call.Token == "" {
		s.setState(ctx, reason, message)
	}
}

// advance takes a record with an operation one move further.
func (s *step) advance(ctx context.Context) (outcome, error) {
	op := s.record.Operation
	if op.Call.Handle == "" {
		if err := s.connectPinned(ctx); err != nil {
			return outcome{}, err
		}
		return s.resend(ctx)
	}
	recalled, err := s.connectToPoll(ctx)
	if err != nil {
		return outcome{}, err
	}
	progress, err := s.session.Poll(ctx, op)
	if err == nil && recalled && progress.Next != nil {
		s.session = nil // A write goes only by the route as it is now.
		err = s.connectPinned(ctx)
	}
	if err != nil {
		return outcome{}, err
	}
	return s.progress(ctx, progress)
}

// superseded reports whether what the operation is for is no longer asked.
func (s *step) superseded(ctx context.Context) (bool, error) {
	r, op := s.record, s.record.Operation
	switch {
	case op.Withdrawn:
		return false, nil
	case r.Deletion != nil:
		return op.Cause != deletionCause(r), nil
	case op.Purpose == resource.PurposeRetire && op.Cause == retireCause:
		return false, nil
	}
	want, err := s.prepare(ctx)
	if _, blocked := resource.AsBlocked(err); blocked {
		return true, nil
	}
	return err == nil && want.cause() != op.Cause, err
}

// progress takes in how the operation's call stands.
func (s *step) progress(ctx context.Context, p driver.Progress) (outcome, error) {
	r, op := s.record, s.record.Operation
	op.Reached = true
	earlier := op.Call.Handle
	if p.Handle != "" {
		op.Call.Handle, r.Status.RequestToken = p.Handle, p.Handle
	}
	if p.Status != "" {
		r.Status.OperationStatus = p.Status
	}
	if op.Verb == resource.VerbCreate && p.Identifier != "" {
		if err := s.identify(ctx, &p); err != nil {
			// A poll may not say whose the object is, so the call is sent again, as after a crash.
			op.Call.Handle = earlier
			return outcome{}, err
		}
	}
	if op.Purpose != resource.PurposeRetire {
		s.report(p.Fields, p.Memo)
	}
	if p.Vanished && r.Desired.Policy.Drift == resource.DriftCorrect {
		p.Failure.Reason, p.Failure.Retry = resource.Retrying, resource.RetrySoon // As if it had been deleted a moment later.
	}
	switch {
	case p.Failure != nil:
		return s.withdraw(ctx, p.Next, p.Failure)
	case p.Next != nil:
		return s.proceed(ctx, *p.Next, p.Plan)
	case p.Done && op.Withdrawn:
		return s.end(op.Failure)
	case p.Done:
		return s.succeeded(p.Unchanged), nil
	}
	s.showOperation(ctx, p.Message)
	return outcome{poll: pollDelay(s.Now().Sub(op.Call.SavedAt), p.Wait)}, nil
}

// identify takes the object that a create has made, unless another record has it.
func (s *step) identify(ctx context.Context, p *driver.Progress) error {
	r, op := s.record, s.record.Operation
	op.Object.Identifier = p.Identifier
	if !p.Owned || r.Object != nil && r.Object.Identifier == p.Identifier {
		return nil
	}
	owner, claimed, err := s.owner(ctx, p.Identifier)
	switch {
	case err != nil:
		return err
	case claimed:
		blocked := s.ownedBy(owner, p.Identifier)
		*p = driver.Progress{Failure: &resource.Failure{Reason: blocked.Reason, Message: blocked.Message, Retry: resource.RetryNever}}
	case s.retiredIndex(p.Identifier) >= 0 && p.Failure == nil:
		s.restore(p.Identifier)
	case s.retiredIndex(p.Identifier) >= 0:
	case p.Failure != nil && r.Object != nil:
		// The old object still works, and the half-made one is only to be cleared away.
		r.Retired = append([]resource.Object{op.Object}, r.Retired...)
	default:
		s.succeed(op.Object)
	}
	return nil
}

// proceed goes on to the operation's next call.
func (s *step) proceed(ctx context.Context, next resource.Request, plan *resource.Plan) (outcome, error) {
	op := s.record.Operation
	if err := s.unlessPaused(ctx); err != nil {
		return outcome{}, err
	}
	if plan == nil {
		return s.call(ctx, next, resource.Plan{})
	}
	stale, err := s.superseded(ctx)
	if err != nil {
		return outcome{}, err
	}
	if stale {
		return s.withdraw(ctx, next.Undo, nil)
	}
	if err := s.authorize(ctx, *plan, op.Cause, op.Call.Handle); err != nil {
		return outcome{}, err
	}
	op.Proposing = false
	s.showOperation(ctx, "")
	return s.call(ctx, next, *plan)
}
