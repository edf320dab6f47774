package engine

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"konverge/internal/awserr"
	"konverge/internal/dispatch"
	"konverge/internal/driver"
	"konverge/internal/driver/redact"
	"konverge/internal/pace"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// maxTurns bounds one step. What is left is due at once.
const maxTurns = 16

// errNotRoutine restarts a drift check that has found work, without shared reads.
var errNotRoutine = errors.New("the check found something to do")

// step is one attempt at a step, on one copy of a record.
type step struct {
	*Batch
	trigger
	id     driver.StepID
	entry  *store.Entry
	record *resource.Record
	// routine is set while the step is a drift check of a Ready record.
	routine bool
	// preview is set when the step only plans, and saves nothing.
	preview *preview

	// saveErr is a failed save, after which the record in hand is of no use.
	saveErr error
	// synced is set once AWS has been read and found as wanted.
	synced    bool
	lookAgain time.Duration
	caller    *pace.Caller
	// refusals are those of a call that is being decided again, so that its backoff goes on growing.
	refusals int

	turnState
}

// turnState is what one turn has read. The next turn reads afresh.
type turnState struct {
	others map[resource.Key]*resource.Record
	// used are the links that this turn needs; linked is set if any is new.
	used   []resource.Key
	linked bool
	// usedAll is set once used is complete, so that other links may go.
	usedAll bool

	session  *redact.Session
	access   driver.Access
	prepared *wanted
}

func newStep(b *Batch, entry *store.Entry, why trigger, routine bool) *step {
	why.check = why.check || entry.CheckOwed
	s := &step{Batch: b, trigger: why, id: driver.NewStepID(), entry: entry, record: &entry.Record, routine: routine}
	s.caller = s.newCaller()
	s.newTurn()
	return s
}

func (s *step) newTurn() { s.turnState = turnState{others: map[resource.Key]*resource.Record{}} }

// outcome is how a turn ends when it is not Blocked. The zero outcome is rest.
type outcome struct {
	// again asks for another turn.
	again bool
	// poll is how long to wait on a call in flight.
	poll time.Duration
	// due is an exact time for the next step, and recheck a latest one.
	due     time.Time
	recheck time.Duration
	// putOff leaves the step at due to the background queue.
	putOff bool
}

var again = outcome{again: true}

// take runs turns until the record must wait, then saves and tells others.
func (s *step) take(ctx context.Context) (time.Duration, error) {
	out := outcome{due: s.Now()}
	for range maxTurns {
		turned, err := s.turn(ctx)
		if s.saveErr != nil {
			return 0, s.saveErr
		}
		if s.routine && errors.Is(err, awserr.ErrPutOff) && !s.entry.Changed() {
			s.backlog.Add(s.record.Key, dispatch.Ask{Depth: dispatch.Check, QueuedAt: s.ask.QueuedAt}, checkAgain)
			return 0, nil
		}
		turned = s.conclude(ctx, turned, err)
		if s.linked && !turned.putOff && turned.poll == 0 && !turned.again && s.record.Errors == 0 {
			// What was read before its link was saved may have changed unannounced.
			if err := s.save(ctx); err != nil {
				return 0, err
			}
			turned = again
		}
		if !turned.again {
			out = turned
			break
		}
		s.newTurn()
	}
	return s.settle(ctx, s.giveWay(out))
}

func (s *step) turn(ctx context.Context) (outcome, error) {
	switch r := s.record; {
	case !r.Exists():
		s.usedAll = true
		return outcome{}, nil
	case r.Operation != nil:
		return s.advance(ctx)
	case r.Deletion != nil:
		return s.remove(ctx)
	case r.Key.Global():
		return s.configure(ctx)
	default:
		return s.converge(ctx)
	}
}

// conclude turns an error into a state and a time to try again.
func (s *step) conclude(ctx context.Context, out outcome, err error) outcome {
	r := s.record
	if blocked, ok := resource.AsBlocked(err); ok {
		r.Errors, r.CheckOwed = 0, false
		r.SetBlocked(blocked.Reason, s.redact(ctx, blocked.Message), blocked.Blocker, s.Now())
		if blocked.Gradual {
			return outcome{recheck: min(max(s.Now().Sub(r.State.Since)/4, 2*time.Second), blocked.Recheck)}
		}
		return outcome{recheck: blocked.Recheck}
	}
	if err == nil {
		r.Errors, r.CheckOwed = 0, false
		return out
	}
	s.usedAll = false
	if errors.Is(err, awserr.ErrPutOff) {
		r.CheckOwed = s.check || s.look
		if r.Operation == nil && r.State.Reason == r.Moving() {
			r.State.Message = fmt.Sprintf("waiting its turn, since AWS throttles account %s in %s", r.Target.AccountID, r.Target.Region)
		}
		return outcome{due: s.Now(), putOff: true}
	}
	failure := classify(err)
	failure.Message = s.redact(ctx, failure.Message)
	s.Log.WarnContext(ctx, "step failed", "key", r.Key.String(), "error", failure.Message)
	passing := failure.Retry == resource.RetrySoon
	if op := r.Operation; passing && op != nil && op.Call.Handle != "" && r.Watch != "" {
		return outcome{poll: pollDelay(s.Now().Sub(op.Call.SavedAt), 0)}
	}
	r.Errors++
	r.CheckOwed = s.check || s.look
	// A passing fault is no evidence against what the last read showed.
	if !passing || !r.Ready() {
		r.SetState(failure.Reason, failure.Message, s.Now())
	}
	if passing {
		return outcome{due: s.Now().Add(s.backoff(r.Errors, time.Second, maxBackoff))}
	}
	return outcome{due: s.Now().Add(s.backoff(r.Errors, 10*time.Second, slowRecheck))}
}

func (s *step) setState(ctx context.Context, reason resource.Reason, message string) {
	s.record.SetState(reason, s.redact(ctx, message), s.Now())
}

// save writes the record if it has changed.
func (s *step) save(ctx context.Context) error {
	switch r := s.record; {
	case s.preview != nil:
	case s.routine && (!r.Ready() || r.Operation != nil):
		s.saveErr = errNotRoutine
	default:
		s.saveErr = s.Store.Save(ctx, s.entry)
	}
	return s.saveErr
}

// token is 128 random bits, in a form that every API takes as a token or a name.
func (e *Engine) token() string { return "konverge-" + hex.EncodeToString(e.random(16)) }

func (e *Engine) random(n int) []byte {
	bytes := make([]byte, n)
	if _, err := io.ReadFull(e.Rand, bytes); err != nil {
		panic("no randomness: " + err.Error())
	}
	return bytes
}
