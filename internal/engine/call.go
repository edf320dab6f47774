package engine

import (
	"context"
	"time"

	"konverge/internal/resource"
)

// call makes a request the operation's next call: it saves it, then sends it.
func (s *step) call(ctx context.Context, request resource.Request, plan resource.Plan) (outcome, error) {
	r := s.record
	if plan.Removals > 0 && r.Deletion == nil && s.refusals == 0 {
		r.Removed.Add(plan.Removals, s.Now())
	}
	r.Operation.Call = resource.Call{Request: request, Token: s.token(), SavedAt: s.Now(), Sends: s.refusals}
	s.refusals = 0
	if r.Due.IsZero() {
		r.Due = s.Now().Add(stepTimeout) // A check has no due time, and this step may not live to set one.
	}
	if err := s.save(ctx); err != nil {
		return outcome{}, err
	}
	return s.send(ctx)
}

// send names one sender's turn at a call.
type send struct {
	token   string
	takenAt int64
}

func sendOf(call *resource.Call) send { return send{call.Token, call.Taken().UnixNano()} }

// resend decides about a call that was saved and is not known to be accepted.
func (s *step) resend(ctx context.Context) (outcome, error) {
	op, now := s.record.Operation, s.Now()
	call, setback := &op.Call, op.Call.Setback
	if free := call.Taken().Add(stepTimeout); call.Alone && setback == nil && now.Before(free) && *s.sent != sendOf(call) {
		return outcome{due: free}, nil
	}
	// Whoever saved it may have sent it, or may be about to.
	call.Doubt = call.Doubt || setback == nil
	op.Reached = op.Reached || call.Doubt
	if now.Sub(call.SavedAt) >= tokenLife {
		return s.expire(ctx)
	}
	// No worker that held the token before the setback can still be running.
	quiet := setback != nil && (!call.Doubt || now.Sub(setback.At) >= stepTimeout)
	// Dropping a create that may have been taken would orphan its object.
	if quiet && (!call.Doubt || op.Verb != resource.VerbCreate || setback.Retry == resource.RetryNever) {
		if setback.Retry != resource.RetrySoon {
			return s.withdraw(ctx, call.Undo, setback)
		}
		stale, err := s.superseded(ctx)
		if err != nil {
			return outcome{}, err
		}
		if stale {
			return s.withdraw(ctx, call.Undo, nil)
		}
	}
	if err := s.unlessPaused(ctx); err != nil {
		return outcome{}, err
	}
	if setback != nil && now.Before(setback.RetryAt) {
		return s.standing(setback)
	}
	if !op.Reached && !op.Withdrawn && now.Sub(call.SavedAt) > decisionLife {
		// AWS has only refused it. The proof of absence, the diff and the holds are taken again.
		s.refusals = call.Sends
		return s.withdraw(ctx, call.Undo, nil)
	}
	call.Setback, call.TakenAt = nil, now
	if err := s.save(ctx); err != nil {
		return outcome{}, err
	}
	return s.send(ctx)
}

// expire gives up a token that AWS would now take for a new request.
func (s *step) expire(ctx context.Context) (outcome, error) {
	op := s.record.Operation
	if op.Verb == resource.VerbCreate && op.Call.Doubt && (s.record.Object == nil || op.Purpose == resource.PurposeReplace) {
		return s.end(&resource.Failure{Reason: resource.CreateOutcomeUnknown, Retry: resource.RetryNever,
			Message: "a create was sent and AWS's answer was lost for longer than its token lasts"})
	}
	return s.withdraw(ctx, op.Call.Undo, nil)
}

func (s *step) send(ctx context.Context) (outcome, error) {
	op := s.record.Operation
	call := &op.Call
	call.Sends++
	*s.sent = sendOf(call)
	progress, err := s.session.Send(ctx, op)
	if err == nil {
		return s.progress(ctx, progress)
	}
	setback := classify(err)
	setback.At = s.Now()
	call.Doubt = call.Doubt || setback.Ambiguous
	switch {
	case setback.Retry == resource.RetrySoon:
		setback.RetryAt = s.Now().Add(s.backoff(call.Sends, time.Second, maxBackoff))
	case !call.Doubt:
		return s.withdraw(ctx, call.Undo, setback)
	default:
		setback.RetryAt = s.Now().Add(max(s.backoff(call.Sends, stepTimeout/2, slowRecheck), stepTimeout))
	}
	call.Setback = setback
	if op.Purpose == resource.PurposeRetire && s.record.Ready() {
		return outcome{due: setback.RetryAt}, nil
	}
	return s.standing(setback)
}
