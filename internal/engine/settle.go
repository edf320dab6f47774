package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"konverge/internal/dispatch"
	"konverge/internal/resource"
	"konverge/internal/store"
)

const (
	// lease is how long an execution is trusted to be alive without a write.
	lease = 3 * time.Minute
	// maxPolls keeps an execution well within Step Functions' 25,000 history events.
	maxPolls = 1000
	// syncTimeKept is how stale lastSyncTime may get, so that a clean check seldom writes.
	syncTimeKept = 6 * time.Hour
)

// settle saves the end of a step, arranges the next and empties the outbox.
func (s *step) settle(ctx context.Context, out outcome) (time.Duration, error) {
	r, now := s.record, s.Now()
	if r.Generation == 0 {
		return 0, nil
	}
	wasDue := r.Due
	s.schedule(out, now)
	if r.Exists() {
		r.Status.ObservedGeneration = r.Generation
	}
	if err := s.unlinkUnused(ctx); err != nil {
		return 0, err
	}
	if s.synced && (s.entry.Changed() || now.Sub(r.Status.LastSyncTime) >= syncTimeKept) {
		r.Status.LastSyncTime = now
	}
	if err := s.save(ctx); err != nil {
		return 0, err
	}
	var wait time.Duration
	var err error
	switch {
	case r.Watch != "" && s.poll != nil:
		wait = out.poll
	case r.Watch != "":
		err = s.Watcher.Start(ctx, r.Key, r.Watch)
	case !r.Due.IsZero() && (!r.Due.Equal(wasDue) || !r.Due.After(now)) && r.Due.Sub(now) <= dispatch.MaxDelay:
		// Only the step that set the time sends for it, or early steps would multiply the messages.
		err = s.Queue.StepAfter(ctx, r.Key, dispatch.Plain, r.Due.Sub(now))
	}
	if s.lookAgain > 0 {
		err = errors.Join(err, s.Queue.StepAfter(ctx, r.Key, dispatch.Look, s.lookAgain))
	}
	// The outbox keeps the record due, so sweep retries what fails here.
	if err := s.flush(ctx); err != nil && !errors.Is(err, store.ErrConflict) {
		s.Log.WarnContext(ctx, "outbox not emptied", "key", r.Key.String(), "error", err)
	}
	return wait, err
}

func (s *step) schedule(out outcome, now time.Time) {
	r := s.record
	if out.poll > 0 {
		s.watch(out.poll, now)
		return
	}
	watched := r.Watch != ""
	r.Watch = ""
	switch latest := now.Add(out.recheck); {
	case out.recheck == 0:
		r.Due = out.due
	case watched || !r.Due.After(now) || r.Due.After(latest):
		r.Due = latest
	}
}

// watch makes sure that one execution polls. Its lease is the record's due time.
func (s *step) watch(wait time.Duration, now time.Time) {
	r := s.record
	switch {
	case s.poll != nil && s.poll.Polls >= maxPolls:
		r.Watch, r.Due = "", now // The next step starts a new execution.
	case s.poll == nil && (r.Watch == "" || !r.Due.After(now)):
		r.Watch, r.Due = s.token(), now.Add(lease)
	case s.poll != nil && r.Due.Sub(now) < wait+lease/3:
		r.Due = now.Add(wait + lease)
	}
}

func (s *step) flush(ctx context.Context) error {
	r := s.record
	if r.Outbox.Empty() {
		return nil
	}
	for _, event := range r.Outbox.Events {
		s.Log.InfoContext(ctx, event.Type, "key", r.Key.String(), "generation", event.Generation, "reason", event.Reason, "message", event.Message)
	}
	wakeErr := s.wake(ctx)
	if wakeErr == nil {
		r.Outbox.Wake, r.Outbox.WakeDependents = nil, false
	}
	var publishErr error
	r.Outbox.Events, publishErr = s.Bus.Publish(ctx, r.Outbox.Events)
	return errors.Join(wakeErr, publishErr, s.save(ctx))
}

func (s *step) wake(ctx context.Context) error {
	r := s.record
	keys := slices.Clone(r.Outbox.Wake)
	var targets []resource.Key
	if r.Outbox.WakeDependents {
		targets = append(targets, r.Key)
		if r.Key.Kind == resource.KindProvider {
			targets = append(targets, anyProvider)
		}
	}
	for _, target := range targets {
		dependents, err := s.Store.Dependents(ctx, target)
		if err != nil {
			return err
		}
		keys = append(keys, dependents...)
	}
	slices.SortFunc(keys, resource.Key.Compare)
	return s.Queue.Step(ctx, slices.Compact(keys)...)
}
